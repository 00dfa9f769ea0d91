package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func (r *rig) hold(queue string, hold engine.Visibility) []engine.Delivery {
	r.t.Helper()
	deliveries, err := r.Receive(ctx, queue, engine.ReceiveOptions{Max: 10, Visibility: &hold})
	require.NoError(r.t, err)
	return deliveries
}

func TestADeadLetterWaitsForItsFIFOGroup(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) {
		s.FIFO, s.DeadLetter = true, engine.DeadLetter{Queue: "dead", MaxAttempts: 1}
	})
	r.create("dead", func(s *engine.Settings) { s.FIFO = true })
	r.put(text("older"))
	require.NoError(t, errOf(r.Send(ctx, "dead", text("in flight"))))
	inFlight := r.hold("dead", engine.Visibility{Timeout: time.Hour})
	require.Len(t, r.hold("q", engine.Visibility{}), 1)
	require.Empty(t, r.hold("q", engine.Visibility{}))

	require.Empty(t, r.hold("dead", engine.Visibility{}))
	r.checkpoint(1)
	r.crash()
	require.Empty(t, r.hold("dead", engine.Visibility{}))
	require.NoError(t, errOf(r.SettleReceiptHandles(ctx, "dead", engine.Settlement{Lease: inFlight[0].Lease, Ack: true})))
	require.Equal(t, []string{"older"}, payloads(r.hold("dead", engine.Visibility{})))
}

func TestAnAttemptOutlivesItsHoldUntilAnotherReceiverComes(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.FIFO = true })
	r.put(text("one"), text("two"))
	attempt := engine.Visibility{Timeout: time.Second, RequestID: "a"}
	first := leases(r.hold("q", attempt))
	r.clock.Advance(time.Minute)
	require.Equal(t, first, leases(r.hold("q", attempt)))
	require.EqualValues(t, 2, r.stats().Pending)

	r.clock.Advance(time.Minute)
	require.Len(t, r.hold("q", engine.Visibility{}), 2)
	require.NotEqual(t, first, leases(r.hold("q", attempt)))
}

func TestAnUnreadablePayloadDoesNotSpinAHoldOfNoLength(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("rotted"), text("sound"))
	r.flip(r.locate(".seg", "rotted"))
	require.Equal(t, []string{"sound"}, payloads(r.hold("q", engine.Visibility{})))
	require.EqualValues(t, 1, r.stats().Unavailable)
}
