package bench_test

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/bench"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
)

func startServer(t testing.TB) (url string, node *engine.Node) {
	node, err := engine.Open(t.TempDir(), engine.Options{})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s, err := server.New(node, server.Options{})
	require.NoError(t, err)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(func() {
		require.NoError(t, s.Shutdown(context.Background()))
		require.NoError(t, node.Close())
	})
	return "http://" + listener.Addr().String(), node
}

func TestARunAgainstAURLLeavesNoQueueBehind(t *testing.T) {
	url, node := startServer(t)
	var report, progress strings.Builder
	options := bench.Options{URL: url, Workloads: []string{"cycle100"}, Duration: 50 * time.Millisecond, Progress: &progress}
	require.NoError(t, bench.Run(t.Context(), &report, options))
	require.Contains(t, report.String(), "send p99")
	require.Contains(t, progress.String(), "none lost")

	spool, err := node.Spools()[0].Describe(t.Context())
	require.NoError(t, err)
	require.Zero(t, spool.Queues)
	require.Positive(t, spool.Stats.AckedTotal)
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	url, _ := startServer(t)
	for want, options := range map[string]bench.Options{
		"either the URL":         {},
		"no workload \"send2\"":  {URL: url, Workloads: []string{"send2"}},
		"a server of its own":    {URL: url, Workloads: []string{"backlog"}},
		"at most 10m":            {URL: url, Duration: time.Hour},
		"must look like http://": {URL: "127.0.0.1"},
	} {
		require.ErrorContains(t, bench.Run(t.Context(), io.Discard, options), want)
	}
}
