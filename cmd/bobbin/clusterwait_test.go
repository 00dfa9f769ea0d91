package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestStatusWaitsForARestartedNodeToCatchUp(t *testing.T) {
	c := startCluster(t)
	staying, restarting := c.nodes[0], c.nodes[2]
	c.settle(staying)
	restarting.kill(t)
	staying.run(t, "queue create missed")

	throughAnother := spawn(t, staying.admin(t, "cluster", "status", "--wait"))
	throughItself := spawn(t, restarting.admin(t, "cluster", "status", "--wait"))
	require.NotEmpty(t, throughAnother.log.await(t, "waiting: node n3 is down"))
	require.NotEmpty(t, throughItself.log.await(t, "connection refused"))
	c.start(restarting)
	require.NoError(t, throughAnother.Wait())
	require.NoError(t, throughItself.Wait())

	status := decode[client.Cluster](t, staying.run(t, "cluster status --json"))
	require.True(t, status.Nodes[2].Up && status.Catalog.Settled && status.Spools[0].Settled, "%+v", status)
}

func TestStatusStopsWaiting(t *testing.T) {
	t.Parallel()
	server := startKeyedTLSServer(t, t.TempDir())
	wait := []string{"cluster", "status", "--wait"}
	requireExit(t, 1, "unauthenticated", withEnv(server.admin(t, wait...), "BOBBIN_KEY=wrong"))
	requireExit(t, 1, "--ca-file", withEnv(server.admin(t, wait...), "BOBBIN_CA_FILE="))
	requireExit(t, 1, "gave up after 100ms", server.admin(t, append(wait, "--timeout", "100ms")...))
	requireExit(t, 2, "--timeout is for --wait", server.admin(t, "cluster", "status", "--timeout", "1m"))
	requireExit(t, 2, "above 0", server.admin(t, append(wait, "--timeout", "0")...))
}
