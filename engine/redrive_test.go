package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

// redriveRig has the queue "q", to be redriven into the queue "out".
func redriveRig(t *testing.T, fifo bool) *rig {
	r := withQueue(t, func(s *engine.Settings) { s.FIFO = fifo })
	r.create("out", func(s *engine.Settings) { s.FIFO = fifo })
	return r
}

// requireRedrive first gives the task the time for all that it can do.
func (r *rig) requireRedrive(status engine.RedriveStatus, moved int64) {
	r.t.Helper()
	r.pass(2 * time.Second)
	task := must(r.Redrives(ctx, "q"))[0]
	require.Equal(r.t, status, task.Status)
	require.Equal(r.t, moved, task.Moved)
}

func (r *rig) redriven() []string {
	r.t.Helper()
	return payloads(must(r.Receive(ctx, "out", engine.ReceiveOptions{Max: 100})))
}

func TestARedriveWaitsForAFIFOGroupInFlight(t *testing.T) {
	start := func(t *testing.T) (*rig, engine.Lease) {
		r := redriveRig(t, true)
		r.put(inGroup("a", "a1"), inGroup("a", "a2"), inGroup("a", "a3"), inGroup("b", "b1"))
		inFlight := r.takeOne()
		must(r.StartRedrive(ctx, "q", "out", 0))
		r.requireRedrive(engine.RedriveRunning, 1)

		// Later messages neither move, nor take the place of those that the task waits for.
		r.put(inGroup("a", "a4"), inGroup("c", "c1"), inGroup("c", "c2"), inGroup("c", "c3"))
		r.checkpoint(1)
		r.crash()
		r.requireRedrive(engine.RedriveRunning, 1)
		return r, inFlight.Lease
	}
	runInBubble(t, "which times out", func(t *testing.T) {
		r, _ := start(t)
		r.pass(5 * time.Minute)
		r.requireRedrive(engine.RedriveCompleted, 4)
		require.Equal(t, []string{"b1", "a1", "a2", "a3"}, r.redriven())
	})
	runInBubble(t, "which is acked", func(t *testing.T) {
		r, lease := start(t)
		require.NoError(t, r.Ack(ctx, lease))
		r.requireRedrive(engine.RedriveCompleted, 3)
		require.Equal(t, []string{"b1", "a2", "a3"}, r.redriven())
	})
}

func TestARedriveWaitsForMessagesInFlightOrDelayed(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := redriveRig(t, false)
		r.put(text("in flight"), text("visible"), engine.Message{Payload: []byte("delayed"), Delay: time.Hour})
		r.takeOne()
		require.EqualValues(t, 3, must(r.StartRedrive(ctx, "q", "out", 0)).Total)
		r.requireRedrive(engine.RedriveRunning, 1)
		r.pass(5 * time.Minute)
		r.requireRedrive(engine.RedriveRunning, 2)
		r.pass(time.Hour)
		r.requireRedrive(engine.RedriveCompleted, 3)
	})
}

func TestARedriveSaysWhatItLeft(t *testing.T) {
	runInBubble(t, "failed", func(t *testing.T) {
		r := redriveRig(t, true)
		r.put(text("fails"), text("moves"))
		lease := r.takeOne().Lease
		must(r.StartRedrive(ctx, "q", "out", 0))
		require.NoError(t, r.Fail(ctx, lease))
		r.requireRedrive("left failed messages", 1)
	})
	runInBubble(t, "unreadable", func(t *testing.T) {
		r := redriveRig(t, true)
		r.put(inGroup("a", "rotted"), inGroup("a", "behind it"), inGroup("b", "moves"))
		r.flip(r.locate(".seg", "rotted"))
		must(r.StartRedrive(ctx, "q", "out", 0))
		r.requireRedrive("left unreadable messages", 1)
		require.Equal(t, []string{"moves"}, r.redriven())
	})
}
