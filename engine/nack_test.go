package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestANacksOwnDelayOverridesTheBackoff(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) {
		s.Backoff, s.MaxRetries = engine.Backoff{Initial: time.Hour, Max: time.Hour}, 2
	})
	r.put(text("job"))
	lease := r.takeOne().Lease
	requireKind(t, fault.Invalid, r.NackAfter(ctx, lease, 169*time.Hour))
	require.NoError(t, r.NackAfter(ctx, lease, time.Minute))
	requireKind(t, fault.StaleToken, r.NackAfter(ctx, lease, time.Minute))

	r.clock.Advance(time.Minute - time.Millisecond)
	require.Empty(t, r.take(1))
	r.clock.Advance(time.Millisecond)
	require.NoError(t, r.NackAfter(ctx, r.takeOne().Lease, 0))

	last := r.takeOne()
	require.Equal(t, 2, last.Retries)
	require.NoError(t, r.NackAfter(ctx, last.Lease, time.Minute))
	require.EqualValues(t, 1, r.stats().Failed, "a delay spares no attempt")
}
