package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestMetricsShowALostPeerWhileASpoolOfTwoReplicasKeepsTwoCopies(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	home := c.primary.Node.Spools()[0]
	require.NoError(t, home.Replicas().SetReplication(func(r *engine.Replication) { r.Replicas = 2 }))
	require.Eventually(t, func() bool {
		status := home.Replicas().Status(t.Context())
		return status.Settled && status.Primary == "n1"
	}, longestWait, 5*time.Millisecond)
	const up, lag = `bobbin_peer_up{peer="n3"}`, `bobbin_peer_lag_entries{peer="n3"}`
	c.primary.requireMetrics(map[string]float64{up: 1, "bobbin_degraded_spools": 0, "bobbin_primary_spools": 1})
	c.relay.requireMetrics(map[string]float64{"bobbin_spools": 1, "bobbin_primary_spools": 0})

	require.NoError(t, c.other.Node.Close())
	c.primary.send("stored twice")
	require.Eventually(t, func() bool {
		now := c.primary.scrape()
		return now[up] == 0 && now[lag] > 0 && now["bobbin_degraded_spools"] == 0
	}, longestWait, 10*time.Millisecond)
}
