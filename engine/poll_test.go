package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestWhateverMakesAMessageReadyWakesAParkedReceive(t *testing.T) {
	wanted := text("wanted")
	leased := func(r *rig, messages ...engine.Message) engine.Lease {
		r.put(messages...)
		return r.takeOne().Lease
	}
	after := func(r *rig, d time.Duration) func() error {
		return func() error {
			r.pass(d)
			return nil
		}
	}
	fifo := func(s *engine.Settings) { s.FIFO = true }
	limited := func(s *engine.Settings) { s.RateLimit = engine.RateLimit{Interval: time.Second, Burst: 1} }
	for name, test := range map[string]struct {
		settings func(*engine.Settings)
		// arrange leaves nothing deliverable, and returns the cause.
		arrange func(*rig) func() error
	}{
		"send": {nil, func(r *rig) func() error {
			return func() error { return errOf(r.Send(ctx, "q", wanted)) }
		}},
		"ack and send": {nil, func(r *rig) func() error {
			lease := leased(r, text("input"))
			return func() error { return errOf(r.AckAndSend(ctx, lease, "q", wanted)) }
		}},
		"delay": {nil, func(r *rig) func() error {
			r.put(engine.Message{Payload: wanted.Payload, Delay: time.Second})
			return after(r, time.Second)
		}},
		"nack": {nil, func(r *rig) func() error {
			lease := leased(r, wanted)
			return func() error { return r.Nack(ctx, lease) }
		}},
		"backoff": {func(s *engine.Settings) { s.Backoff = engine.Backoff{Initial: time.Second, Max: time.Second} }, func(r *rig) func() error {
			require.NoError(r.t, r.Nack(ctx, leased(r, wanted)))
			return after(r, time.Second)
		}},
		"release": {nil, func(r *rig) func() error {
			lease := leased(r, wanted)
			return func() error { return r.Release(ctx, lease, 0) }
		}},
		"lease timeout": {func(s *engine.Settings) { s.LeaseTimeout = time.Second }, func(r *rig) func() error {
			leased(r, wanted)
			return after(r, time.Second)
		}},
		"lease shortened by a renew": {nil, func(r *rig) func() error {
			lease := leased(r, wanted)
			require.NoError(r.t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.LeaseTimeout = time.Second }))
			return func() error {
				defer r.pass(time.Second)
				return errOf(r.Renew(ctx, lease))
			}
		}},
		"recover": {nil, func(r *rig) func() error {
			require.NoError(r.t, r.Fail(ctx, leased(r, wanted)))
			return func() error { return r.Recover(ctx, r.list("q")[0].Handle, 0) }
		}},
		"head of the group acked": {fifo, func(r *rig) func() error {
			lease := leased(r, text("head"), wanted)
			return func() error { return r.Ack(ctx, lease) }
		}},
		"head of the group discarded": {fifo, func(r *rig) func() error {
			leased(r, text("head"), wanted)
			return func() error { return r.DiscardByHandle(ctx, r.list("q")[0].Handle) }
		}},
		"head of the group expired": {func(s *engine.Settings) { s.FIFO, s.Retention = true, time.Minute }, func(r *rig) func() error {
			leased(r, text("head"))
			r.pass(59 * time.Second)
			r.put(wanted)
			return after(r, time.Second)
		}},
		"rate limit refilled": {limited, func(r *rig) func() error {
			leased(r, text("first"), wanted)
			return after(r, time.Second)
		}},
		"rate limit lifted": {limited, func(r *rig) func() error {
			leased(r, text("first"), wanted)
			return func() error {
				return r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.RateLimit = engine.RateLimit{} })
			}
		}},
	} {
		runInBubble(t, name, func(t *testing.T) {
			r := withQueue(t, test.settings)
			cause := test.arrange(r)
			answer := r.park(engine.ReceiveOptions{})
			require.NoError(t, cause())
			require.Equal(t, []string{"wanted"}, r.delivered(answer))
		})
	}
}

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
