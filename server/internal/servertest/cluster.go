package servertest

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
)

// StartCluster returns the nodes n1, n2 and n3, with n1 as the default spool's
// primary. They go by the machine's clock and disk, so their Clock only tells
// when they started, and Crash does not apply.
func StartCluster(t testing.TB, options Options) []*Server {
	t.Helper()
	peers, nodes := map[string]string{}, make([]*Server, 3)
	for i := range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		name := fmt.Sprint("n", i+1)
		peers[name] = listener.Addr().String()
		if !options.MemoryDisks {
			options.Dir = t.TempDir()
		}
		nodes[i] = listen(t, options)
		nodes[i].Clock, nodes[i].polls = clock.NewManual(time.Now()), &pollCounter{Clock: clock.System()}
		nodes[i].cluster = &engine.ClusterOptions{Node: name, Peers: peers, Secret: "the-secret-of-the-cluster", Listener: listener}
	}
	for _, s := range nodes {
		s.start()
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, s := range nodes {
		require.NoError(t, s.Node.Join(ctx))
	}
	Lead(t, nodes[0].Node.Spools()[0], "n1")
	return nodes
}

// Lead returns once a node is the spool's primary.
func Lead(t testing.TB, spool *engine.Spool, node string) {
	t.Helper()
	done, err := spool.Replicas().MovePrimary(t.Context(), node)
	require.NoError(t, err)
	require.True(t, done)
	require.Eventually(t, func() bool { return spool.Replicas().Status(t.Context()).Settled }, patience, 5*time.Millisecond)
}

// pollCounter knows a receive that waits for 20 seconds by its timer.
type pollCounter struct {
	clock.Clock
	parked atomic.Int64
}

func (c *pollCounter) At(when time.Duration, run func()) func() {
	cancel := c.Clock.At(when, run)
	if wait := when - c.Elapsed(); wait < 16*time.Second || wait > 20*time.Second {
		return cancel
	}
	c.parked.Add(1)
	return sync.OnceFunc(func() {
		cancel()
		c.parked.Add(-1)
	})
}

// Polls counts the receives that wait for 20 seconds on a node of a cluster.
func (s *Server) Polls() int64 { return s.polls.parked.Load() }

// AwaitPolls fails before any of them would end by itself.
func (s *Server) AwaitPolls(count int64) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return s.Polls() == count }, 10*time.Second, time.Millisecond)
}
