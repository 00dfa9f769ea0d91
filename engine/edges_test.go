package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestABatchAcksARepeatedLeaseOnce(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("a"), text("b"), text("c"))
	held := leases(r.take(3))
	require.Equal(t, []int{2, 3}, must(r.AckBatch(ctx, []engine.Lease{held[1], held[0], held[1], held[0]})))
	require.Equal(t, []int{1}, must(r.AckBatch(ctx, []engine.Lease{held[2], held[2]})))
	r.crash()
	require.Zero(t, r.stats().Total)
}

func TestTheShorterOfAQueuesRetentionAndItsPlansHolds(t *testing.T) {
	r := newRig(t, engine.Plan{Retention: time.Hour})
	r.create("q", func(s *engine.Settings) { s.Retention = time.Minute })
	r.put(text("brief"))
	r.clock.Advance(time.Minute)
	require.Zero(t, r.stats().Total)
}

func TestAnEndedHoldOnAFIFOQueueAcksNothing(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.FIFO = true })
	r.put(text("first"))
	ended := r.hold("q", engine.Hold{For: time.Second})[0].Lease
	r.clock.Advance(time.Second)
	requireKind(t, fault.StaleToken, ackHold(r.Spool, "q", ended))
	require.EqualValues(t, 1, r.stats().Total)
}

// drainWithMessage leaves a queue draining, which it does until its message is gone.
func (r *rig) drainWithMessage(name string) {
	r.create(name, nil)
	must(r.Send(ctx, name, text("keeps it")))
	require.False(r.t, must(r.DrainQueue(ctx, name, "")))
}

func TestNoDeadLetterGoesToADrainingQueue(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.DeadLetter = engine.DeadLetter{Queue: "dead", MaxHolds: 1} })
	r.drainWithMessage("dead")
	r.put(text("stays"))
	for range 3 {
		require.Equal(t, []string{"stays"}, payloads(r.hold("q", engine.Hold{})))
	}
}

func TestARedriveMovesNothingToADrainingOrDeletedQueue(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"draining": func(r *rig) { must(r.DrainQueue(ctx, "target", "")) },
		"deleted":  func(r *rig) { require.NoError(r.t, r.DeleteQueue(ctx, "target", "")) },
	} {
		runInBubble(t, name, func(t *testing.T) {
			r := withQueue(t, nil)
			r.create("target", nil)
			r.put(text("moves"), text("stays"))
			must(r.StartRedrive(ctx, "q", "target", 1))
			r.pass(0)
			end(r)
			r.pass(time.Second)
			require.Equal(t, engine.RedriveLostDestination, must(r.Redrives(ctx, "q"))[0].Status)
			require.Equal(t, []string{"stays"}, r.storedIn("q"))
		})
	}
}
