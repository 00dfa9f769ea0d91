package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func (r *rig) hide(queue string, visibility engine.Visibility) []engine.Delivery {
	r.t.Helper()
	deliveries, err := r.Receive(ctx, queue, engine.ReceiveOptions{Max: 10, Visibility: &visibility})
	require.NoError(r.t, err)
	return deliveries
}

func TestAnUnreadablePayloadDoesNotSpinAVisibilityTimeoutOfZero(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("rotted"), text("sound"))
	r.flip(r.locate(".seg", "rotted"))
	require.Equal(t, []string{"sound"}, payloads(r.hide("q", engine.Visibility{})))
	require.EqualValues(t, 1, r.stats().Unavailable)
}

// withDeadLetters returns a rig whose queue "q" moves a message to "dead" after two attempts.
func withDeadLetters(t *testing.T, edit func(*engine.Settings)) *rig {
	r := newRig(t, engine.Plan{})
	r.create("dead", nil)
	r.create("q", func(s *engine.Settings) {
		s.DeadLetter = engine.DeadLetter{Queue: "dead", MaxAttempts: 2}
		edit(s)
	})
	return r
}

func TestADeadLetterThatWasOnlyLeasedKeepsItsOriginInACheckpoint(t *testing.T) {
	r := withDeadLetters(t, func(s *engine.Settings) { s.MaxRetries = 0 })
	r.put(text("poison"))
	require.NoError(t, r.Release(ctx, r.takeOne().Lease, 0))
	for attempt := 1; attempt <= 2; attempt++ {
		delivery := r.takeOne()
		require.Equal(t, attempt, delivery.Attempt)
		require.NoError(t, r.Nack(ctx, delivery.Lease))
	}
	r.checkpoint(1)
	r.crash()

	dead := must(r.Receive(ctx, "dead", engine.ReceiveOptions{}))
	require.Equal(t, []string{"poison"}, payloads(dead))
	require.Equal(t, []any{"q", 3}, []any{dead[0].Details.Origin, dead[0].Attempt})
}

func TestLeasesThatTimeOutTogetherCreateOneDeadLetterQueue(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) {
		s.DeadLetter = engine.DeadLetter{Queue: "dead", MaxAttempts: 1, Create: true, TTL: time.Hour}
	})
	r.put(text("one"), text("two"))
	require.Len(t, r.take(2), 2)
	r.clock.Advance(5 * time.Minute)
	require.Equal(t, []string{"one", "two"}, r.storedIn("dead"))
	r.clock.Advance(time.Hour)
	require.Zero(t, r.stats().Total)
}

func TestALeaseFailsInPlaceIfItsDeadLetterQueueCannotBeCreated(t *testing.T) {
	r := newRig(t, engine.Plan{Queues: 1})
	r.create("q", func(s *engine.Settings) {
		s.MaxRetries, s.DeadLetter = 1, engine.DeadLetter{Queue: "dead", MaxAttempts: 1, Create: true}
	})
	r.put(text("stays"))
	for range 2 {
		require.NoError(t, r.Nack(ctx, r.takeOne().Lease))
	}
	require.EqualValues(t, 1, r.stats().Failed)
}

func TestARuleThatIsNoLongerValidBlocksNoOtherChange(t *testing.T) {
	r := withDeadLetters(t, func(*engine.Settings) {})
	require.NoError(t, r.DeleteQueue(ctx, "dead", ""))
	require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.MaxRetries = 1 }))
	requireKind(t, fault.Invalid, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.DeadLetter.MaxAttempts = 3 }))
}

func TestUndoRestoresARuleWhoseDeadLetterQueueIsGone(t *testing.T) {
	r := newPastRig(t, withPayloads)
	r.create("dead", nil)
	rule := engine.DeadLetter{Queue: "dead", MaxAttempts: 2}
	require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.DeadLetter = rule }))
	r.put(text("kept"))
	require.NoError(t, r.DeleteQueue(ctx, "q", ""))
	require.NoError(t, r.DeleteQueue(ctx, "dead", ""))

	undo := must(r.PlanReplay(ctx, "q", engine.ReplayOptions{Undo: true}))
	defer undo.Close()
	must(undo.Run(ctx, func(engine.ReplayProgress) error { return nil }))
	require.Equal(t, rule, must(r.Config(ctx, "q")).DeadLetter)
}
