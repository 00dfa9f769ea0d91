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

// tapPeers puts a proxy at each node's peer address, and moves the node behind it.
func tapPeers(c *cluster) *wiretap {
	tap, behind := new(wiretap), map[string]string{}
	for _, m := range c.nodes {
		behind[m.name] = spareAddress(c.t)
		listener, err := net.Listen("tcp", m.peerAddress)
		require.NoError(c.t, err)
		c.t.Cleanup(func() { _ = listener.Close() })
		go tap.serve(listener, behind[m.name])
	}
	c.dress = func(command *exec.Cmd) *exec.Cmd {
		name := command.Args[slices.Index(command.Args, "--node")+1]
		command.Args = append(command.Args, "--peer-listen", behind[name])
		return command
	}
	return tap
}

func (w *wiretap) serve(listener net.Listener, target string) {
	pass := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, io.TeeReader(from, w))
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
		go pass(near, far)
		go pass(far, near)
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
