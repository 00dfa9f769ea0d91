package main

import (
	"bytes"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// wiretap records what the nodes of a cluster say to each other.
type wiretap struct {
	mu    sync.Mutex
	heard []byte
}

func (w *wiretap) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = append(w.heard, data...)
	return len(data), nil
}

// take returns what has been heard since the last call.
func (w *wiretap) take() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	heard := w.heard
	w.heard = nil
	return heard
}

func tapPeers(c *cluster) *wiretap {
	tap := new(wiretap)
	proxyPeers(c, func() io.Writer { return tap })
	return tap
}

// proxyPeers puts a proxy at each node's peer address, and moves the node behind it.
// Each direction of each proxy first writes what it carries to a tap.
func proxyPeers(c *cluster, newTap func() io.Writer) {
	behind := map[string]string{}
	for _, m := range c.nodes {
		behind[m.name] = spareAddress(c.t)
		listener, err := net.Listen("tcp", m.peerAddress)
		require.NoError(c.t, err)
		c.t.Cleanup(func() { _ = listener.Close() })
		go serveProxy(listener, behind[m.name], newTap(), newTap())
	}
	c.dress = func(command *exec.Cmd) *exec.Cmd {
		name := command.Args[slices.Index(command.Args, "--node")+1]
		command.Args = append(command.Args, "--peer-listen", behind[name])
		return command
	}
}

func serveProxy(listener net.Listener, target string, inward, outward io.Writer) {
	pass := func(to, from net.Conn, tap io.Writer) {
		defer to.Close()
		_, _ = io.Copy(to, io.TeeReader(from, tap))
	}
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", target)
		if err != nil {
			_ = near.Close()
			continue
		}
		go pass(far, near, inward)
		go pass(near, far, outward)
	}
}

// overheard sends a message through each node, and reports whether its text crossed in the clear.
func (w *wiretap) overheard(c *cluster, queue string) bool {
	text := strings.Repeat("private-", 100)
	w.take()
	for _, m := range c.nodes {
		require.Equal(c.t, 201, m.statusOf(c.t, "POST /v1/spools/default/queues/"+queue+"/send", text))
	}
	heard := w.take()
	require.Greater(c.t, len(heard), len(text), "the messages did not pass the tap")
	return bytes.Contains(heard, []byte("private-private-"))
}

func TestNothingCrossesBetweenNodesInTheClear(t *testing.T) {
	c := planCluster(t, 3)
	tap := tapPeers(c)
	c.start(c.nodes...)
	c.nodes[0].run(t, "queue create a-private-name")
	require.NotContains(t, string(tap.take()), "a-private-name")
	require.False(t, tap.overheard(c, "a-private-name"))
}
