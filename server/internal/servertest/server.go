// Package servertest runs a real server on a loopback port, over a clock and a
// disk that the test controls.
package servertest

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// patience turns a reply that never comes into a failure.
const patience = 20 * time.Second

// Epoch is where every Clock starts.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Options configure a Server. The zero value is ready to use.
type Options struct {
	Plan   engine.Plan
	Server server.Options
	// DiskCapacity is in bytes (default 256 MiB).
	DiskCapacity int64
	// Dir is a real directory to use in place of Disk. Crash does not apply to it.
	Dir string
	// Memory sizes the buffers (default: no limit).
	Memory *memory.Limit
	// MasterKey has the data encrypted.
	MasterKey string
	// MemoryDisks has the nodes of a cluster use their Disk in place of real directories.
	MemoryDisks bool
}

// Server is a running server. Crash replaces its Disk and Node.
type Server struct {
	// URL is "http://" and Addr.
	URL, Addr string
	Clock     *clock.Manual
	Disk      *disktest.Disk
	Node      *engine.Node

	t       testing.TB
	options Options
	client  *http.Client
	// socket holds the port across a crash, so that no other test can take it.
	socket *os.File
	stop   func()

	cluster *engine.ClusterOptions
	polls   *pollCounter
}

// Start returns a server that stops when the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := listen(t, options)
	s.start()
	return s
}

func listen(t testing.TB, options Options) *Server {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer func() { _ = listener.Close() }() // The socket outlives it.
	s := &Server{
		URL: "http://" + listener.Addr().String(), Addr: listener.Addr().String(),
		Clock: clock.NewManual(Epoch), Disk: disktest.New(), t: t, options: options,
		client: &http.Client{Transport: &http.Transport{}, Timeout: patience},
	}
	s.socket, err = listener.File()
	require.NoError(t, err)
	s.Disk.SetCapacity(cmp.Or(options.DiskCapacity, 256<<20))
	return s
}

func (s *Server) start() {
	s.t.Helper()
	s.boot()
	s.t.Cleanup(func() {
		s.Shutdown()
		_ = s.Node.Close() // The test may have broken the disk.
	})
}

func (s *Server) boot() {
	s.t.Helper()
	options := engine.Options{Clock: s.Clock, Plan: s.options.Plan, Memory: s.options.Memory, Logger: s.options.Server.Logger, MasterKey: s.options.MasterKey}
	if s.options.Dir == "" {
		options.FS = s.Disk
	}
	if s.cluster != nil {
		options.Cluster, options.Clock = s.cluster, s.polls
	}
	node, err := engine.Open(cmp.Or(s.options.Dir, "/data"), options)
	require.NoError(s.t, err)
	listener, err := net.FileListener(s.socket)
	require.NoError(s.t, err)
	running, err := server.New(node, s.options.Server)
	require.NoError(s.t, err)
	served := make(chan error, 1)
	go func() { served <- running.Serve(listener) }()
	s.Node, s.stop = node, func() {
		s.stop = func() {}
		s.client.CloseIdleConnections()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		require.NoError(s.t, running.Shutdown(ctx))
		require.NoError(s.t, <-served)
	}
}

// Shutdown stops the server gracefully and for good, and leaves the Node open.
func (s *Server) Shutdown() {
	_ = s.socket.Close() // A second call finds it closed.
	s.stop()
}

// Crash loses every byte that was not synced, and serves again on the same address.
func (s *Server) Crash() {
	s.t.Helper()
	s.Disk = s.Disk.PowerCut(nil)
	s.stop()
	_ = s.Node.Close() // Its disk has no power.
	s.boot()
}

// Restart stops the server and its Node gracefully, and serves again on the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.stop()
	require.NoError(s.t, s.Node.Close())
	s.boot()
}
