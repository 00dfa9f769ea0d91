package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

const day = 24 * time.Hour

func TestAWallClockJumpMovesNoTimer(t *testing.T) {
	for name, jump := range map[string]time.Duration{"forward": 365 * day, "back": -365 * day} {
		t.Run(name, func(t *testing.T) {
			r := withQueue(t, func(s *engine.Settings) { s.LeaseTimeout, s.Retention = time.Minute, day })
			r.put(text("leased"), engine.Message{Payload: []byte("delayed"), Delay: time.Minute})
			r.takeOne()
			r.clock.Jump(jump)
			r.clock.Advance(time.Minute - time.Millisecond)
			require.Empty(t, r.take(10))
			require.WithinDuration(t, r.clock.Wall(), r.stats().SampledAt, time.Millisecond)
			r.clock.Advance(time.Millisecond)
			require.ElementsMatch(t, []string{"leased", "delayed"}, payloads(r.take(10)))
		})
	}
}

func TestAClockSetBackAcrossARestartFreezesNothing(t *testing.T) {
	r := withQueue(t, nil)
	r.put(engine.Message{Delay: time.Minute})
	r.clock.Jump(-365 * day)
	r.crash()
	r.put(text("later"))
	require.WithinDuration(t, epoch, r.takeOne().CreatedAt, 0)
	r.clock.Advance(time.Minute)
	require.Len(t, r.take(10), 1)
	require.NotEmpty(t, r.node.Health().Problems)
}

func TestALeapAcrossARestartHoldsRetentionBack(t *testing.T) {
	leap := func(t *testing.T) *rig {
		r := withQueue(t, func(s *engine.Settings) { s.Retention = day })
		r.put(text("backlog"))
		r.clock.Jump(7 * day)
		r.crash()
		require.NotEmpty(t, r.node.Health().Problems)
		r.checkpoint(2)
		r.crash()
		r.clock.Advance(time.Hour - time.Second)
		require.EqualValues(t, 1, r.stats().Total)
		return r
	}
	t.Run("for an hour", func(t *testing.T) {
		r := leap(t)
		r.clock.Advance(time.Second)
		require.EqualValues(t, 1, r.stats().ExpiredTotal)
		require.Empty(t, r.node.Health().Problems)
	})
	t.Run("so that an operator can lift it", func(t *testing.T) {
		r := leap(t)
		require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = 0 }))
		r.clock.Advance(day)
		require.Equal(t, []string{"backlog"}, payloads(r.take(10)))
	})
}

func TestAPlanCapsRetention(t *testing.T) {
	r := newRig(t, engine.Plan{Retention: time.Hour})
	tooLong := engine.DefaultSettings()
	tooLong.Retention = time.Hour + time.Second
	requireLimit(t, fault.RetentionLimit, 3600, errOf(r.CreateQueue(ctx, "q", tooLong)))
	r.create("q", nil)
	requireLimit(t, fault.RetentionLimit, 3600, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { *s = tooLong }))

	r.put(engine.Message{Delay: time.Minute})
	r.clock.Advance(time.Hour)
	require.EqualValues(t, 1, r.stats().Total, "a delay does not count against retention")
	r.clock.Advance(time.Minute)
	require.EqualValues(t, 1, r.stats().ExpiredTotal)
}
