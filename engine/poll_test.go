package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestASendSharesOneSyncWithTheReceivesThatItWakes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		first, second := r.park(engine.ReceiveOptions{}), r.park(engine.ReceiveOptions{})
		syncs := r.count(syncsLog)
		r.put(text("a"), text("b"))
		require.Equal(t, []string{"a"}, r.delivered(first))
		require.Equal(t, []string{"b"}, r.delivered(second))
		require.EqualValues(t, 1, syncs.Load())
		r.crash()
		require.EqualValues(t, 2, r.stats().Pending)
	})
}

func TestAReceiverThatHasGoneIsLeasedNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, func(s *engine.Settings) { s.RateLimit = engine.RateLimit{Interval: time.Hour, Burst: 1} })
		gone := r.park(engine.ReceiveOptions{Alive: func() bool { return false }})
		present := r.park(engine.ReceiveOptions{Alive: func() bool { return true }})
		r.put(text("only"))
		require.Empty(t, r.delivered(gone))
		require.Equal(t, []string{"only"}, r.delivered(present))
	})
}

func TestACancelledReceiveIsLeasedNothing(t *testing.T) {
	r := withQueue(t, nil)
	cancellable, cancel := context.WithCancel(ctx)
	outcome := make(chan error)
	go func() { outcome <- errOf(r.Receive(cancellable, "q", engine.ReceiveOptions{Wait: longPoll})) }()
	r.clock.AwaitTimers(1, longPoll)
	cancel()
	require.ErrorIs(t, <-outcome, context.Canceled)
	r.put(text("stays"))
	require.ErrorIs(t, errOf(r.Receive(cancellable, "q", engine.ReceiveOptions{})), context.Canceled)
	require.EqualValues(t, 1, r.stats().Visible)
}

func TestAParkedReceiveEnds(t *testing.T) {
	runInBubble(t, "with nothing when its wait is over", func(t *testing.T) {
		r := withQueue(t, nil)
		answer := r.park(engine.ReceiveOptions{})
		r.pass(longPoll - time.Millisecond)
		require.Empty(t, answer)
		r.pass(time.Millisecond)
		require.Empty(t, r.delivered(answer))
	})
	runInBubble(t, "with nothing when the node closes", func(t *testing.T) {
		r := withQueue(t, nil)
		first, second := r.park(engine.ReceiveOptions{}), r.park(engine.ReceiveOptions{})
		r.shutDown()
		require.Empty(t, r.delivered(first))
		require.Empty(t, r.delivered(second))
		requireKind(t, fault.Unavailable, errOf(r.Send(ctx, "q", text("late"))))
		requireKind(t, fault.Unavailable, r.Checkpoint(ctx))
		requireKind(t, fault.Unavailable, errOf(r.node.CreateSpool("late")))
	})
	runInBubble(t, "with an error when its queue goes", func(t *testing.T) {
		r := withQueue(t, nil)
		answer := r.park(engine.ReceiveOptions{})
		require.NoError(t, r.DeleteQueue(ctx, "q", ""))
		requireKind(t, fault.QueueNotFound, (<-answer).err)
	})
}
