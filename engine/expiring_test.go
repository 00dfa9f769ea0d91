package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestWouldExpireCountsWhatARetentionThenExpires(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.LeaseTimeout = 0 })
	r.create("other", nil)
	// Enough for a backlog's packed leaves, one of which spans both sends.
	r.put(make([]engine.Message, 5000)...)
	r.put(engine.Message{Delay: 30 * time.Minute})
	must(r.Send(ctx, "other", text("old")))
	r.take(3)
	r.clock.Advance(20 * time.Minute)
	r.put(make([]engine.Message, 300)...)
	r.clock.Advance(20 * time.Minute)

	for retention, want := range map[time.Duration]int64{
		0: 0, 40*time.Minute + time.Second: 0, 40 * time.Minute: 5000, 21 * time.Minute: 5000, 11 * time.Minute: 5300, 10 * time.Minute: 5301,
	} {
		require.Equal(t, want, must(r.WouldExpire(ctx, "q", retention)), "retention %s", retention)
	}
	require.EqualValues(t, 5001, must(r.WouldExpire(ctx, "", 30*time.Minute)))
	requireKind(t, fault.QueueNotFound, errOf(r.WouldExpire(ctx, "missing", time.Hour)))
	requireKind(t, fault.Invalid, errOf(r.WouldExpire(ctx, "q", -time.Hour)))
	require.Zero(t, r.stats().ExpiredTotal)

	require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = 11 * time.Minute }))
	require.EqualValues(t, 5300, r.stats().ExpiredTotal)
}

func TestEveryNodeCanSayWhatWouldExpire(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.put(spool, "one", "two")
		c.sleep(time.Second)
		for _, node := range status.Nodes {
			require.EqualValues(t, 2, must(c.spool(node, "s").WouldExpire(ctx, "", time.Millisecond)))
		}
	})
}
