package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestANacksOwnDelay(t *testing.T) {
	overriding, byDefault := (*engine.Spool).NackAfter, (*engine.Spool).NackWithDefaultDelay
	hour := engine.Backoff{Initial: time.Hour, Max: time.Hour}
	for name, c := range map[string]struct {
		nack             func(*engine.Spool, context.Context, engine.Lease, time.Duration) error
		backoff          engine.Backoff
		delay            time.Duration
		earliest, latest time.Duration
	}{
		"overrides the backoff":         {overriding, hour, time.Minute, time.Minute, time.Minute},
		"of 0 overrides the backoff":    {overriding, hour, 0, 0, 0},
		"by default, with no backoff":   {byDefault, engine.Backoff{}, time.Minute, time.Minute, time.Minute},
		"by default, yields to backoff": {byDefault, hour, time.Minute, 45 * time.Minute, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			r := withQueue(t, func(s *engine.Settings) { s.Backoff, s.MaxRetries = c.backoff, 1 })
			r.put(text("job"))
			lease := r.takeOne().Lease
			requireKind(t, fault.Invalid, c.nack(r.Spool, ctx, lease, 169*time.Hour))
			require.NoError(t, c.nack(r.Spool, ctx, lease, c.delay))
			requireKind(t, fault.StaleToken, c.nack(r.Spool, ctx, lease, c.delay))

			if c.earliest > 0 {
				r.clock.Advance(c.earliest - time.Millisecond)
				require.Empty(t, r.take(1))
				r.clock.Advance(c.latest - c.earliest + time.Millisecond)
			}
			again := r.takeOne()
			require.Equal(t, 1, again.Retries)
			require.NoError(t, c.nack(r.Spool, ctx, again.Lease, c.delay))
			require.EqualValues(t, 1, r.stats().Failed, "a delay spares no attempt")
		})
	}
}
