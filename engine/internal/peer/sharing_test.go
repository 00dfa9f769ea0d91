package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

// host is a node that counts its connections, hands over its streams, and stops reading at a large packet.
type host struct {
	address     string
	connections atomic.Int64
	streams     chan net.Conn
	packets     chan string
	stuck       chan struct{}
}

func newHost(t *testing.T) *host {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	h := &host{address: listener.Addr().String(), streams: make(chan net.Conn, 1000), packets: make(chan string, 1000), stuck: make(chan struct{}, 1000)}
	network := NewTCP(countingListener{listener, &h.connections}, []string{secret}, Upgrade{}, zerolog.Nop())
	network.Start(hostReceiver{h, t})
	t.Cleanup(network.Close)
	return h
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return conn, err
}

type hostReceiver struct {
	*host
	t *testing.T
}

func (r hostReceiver) Accept(stream net.Conn) { r.streams <- stream }
func (hostReceiver) Lost(string)              {}

func (r hostReceiver) Deliver(packet []byte) {
	if len(packet) < 1<<20 {
		r.packets <- string(packet)
		return
	}
	r.stuck <- struct{}{}
	<-r.t.Context().Done()
}

func dialHost(t *testing.T, from *end, to *host) (near, far net.Conn) {
	near, err := from.Dial(t.Context(), to.address)
	require.NoError(t, err)
	return near, <-to.streams
}

func TestASmallPacketDoesNotWaitBehindBulkOnes(t *testing.T) {
	a := newEnd(t, secret, Upgrade{})
	b := newHost(t)
	for range 3 {
		a.SendBulk(b.address, 1, make([]byte, 6<<20))
	}
	<-b.stuck
	a.Send(b.address, []byte("ping"))
	require.Equal(t, "ping", next(t, b.packets))
}

func TestFlowsTakeTurnsAndAFullQueueStillTakesAQuietOne(t *testing.T) {
	q := newFairQueue()
	for _, size := range []int{1, maxQueuedBytes, 2} {
		q.push(1, make([]byte, size))
	}
	q.push(2, make([]byte, 3))
	var sizes []int
	for packet := range q.drain {
		sizes = append(sizes, len(packet))
	}
	require.Equal(t, []int{1, 3, maxQueuedBytes}, sizes)
	require.Zero(t, q.bytes)
}

func TestStreamsShareOneConnectionAndAStuckOneHoldsUpNoOther(t *testing.T) {
	a := newEnd(t, secret, Upgrade{})
	b := newHost(t)
	unread, reader := dialHost(t, a, b)
	wrote := make(chan error)
	go func() {
		_, err := unread.Write(make([]byte, 16<<20))
		wrote <- err
	}()
	for range 600 {
		near, far := dialHost(t, a, b)
		_, err := near.Write([]byte("?"))
		require.NoError(t, err)
		_, err = io.ReadFull(far, make([]byte, 1))
		require.NoError(t, err)
	}
	require.EqualValues(t, 1, b.connections.Load())

	require.NoError(t, reader.Close())
	require.Error(t, <-wrote, "a writer learns that its reader has gone")
}

func TestAStreamBehavesAsAConnection(t *testing.T) {
	a := newEnd(t, secret, Upgrade{})
	b := newHost(t)
	near, far := dialHost(t, a, b)
	peerClosed := far.(*stream).PeerClosed

	require.False(t, peerClosed())
	require.NoError(t, far.SetReadDeadline(time.Now()))
	_, err := far.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, far.SetReadDeadline(time.Time{}))

	require.NoError(t, near.(*stream).CloseWrite())
	require.Eventually(t, peerClosed, 20*time.Second, time.Millisecond)
	reply := slices.Repeat([]byte("reply"), 1<<20)
	go func() {
		_, _ = far.Write(reply) // The reader checks it.
		_ = far.Close()
	}()
	got, err := io.ReadAll(near)
	require.NoError(t, err)
	require.True(t, bytes.Equal(reply, got), "what is written before a close arrives")

	near, _ = dialHost(t, a, b)
	a.HangUp(b.address)
	_, err = near.Read(make([]byte, 1))
	require.Error(t, err)
	dialHost(t, a, b)
	require.EqualValues(t, 2, b.connections.Load())
}

// slowReceiver holds each packet until it is told to go on.
type slowReceiver struct {
	hostReceiver
	delivering chan struct{}
}

func (r slowReceiver) Deliver([]byte) {
	r.delivering <- struct{}{}
	<-r.delivering
}

func TestCloseWaitsForAPacketThatIsBeingDelivered(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	network, receiver := NewTCP(listener, []string{secret}, Upgrade{}, zerolog.Nop()), slowReceiver{delivering: make(chan struct{})}
	network.Start(receiver)
	newEnd(t, secret, Upgrade{}).Send(listener.Addr().String(), []byte("ping"))
	<-receiver.delivering

	closed := make(chan string, 1)
	go func() {
		network.Close()
		closed <- "closed"
	}()
	require.Never(t, func() bool { return len(closed) > 0 }, 100*time.Millisecond, 5*time.Millisecond)
	close(receiver.delivering)
	next(t, closed)
}

func TestAConnectionForStreamsLeavesItsSocketWithinReach(t *testing.T) {
	a, b := newEnd(t, secret, Upgrade{}), newEnd(t, secret, Upgrade{})
	conn, err := a.dial(t.Context(), b.address, forStreams)
	require.NoError(t, err)
	defer conn.Close()
	require.IsType(t, new(net.TCPConn), conn.Conn.(*tls.Conn).NetConn())
}

func TestALinkEndsWhileItsPeerReadsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		socket := &bufferedConn{Conn: near}
		client, server := tls.Client(socket, clientConfig), tls.Server(far, newCredentials(nil, Upgrade{}).server)
		go func() { _ = server.Handshake() }() // The client has the error too.
		require.NoError(t, client.Handshake())

		ctx, end := context.WithCancel(t.Context())
		l := &link{end: end, waiting: newFairQueue()}
		l.waiting.push(0, []byte("unread"))
		time.AfterFunc(time.Second, end)
		began := time.Now()
		l.writeLoop(ctx, authConn{Conn: client, socket: socket})
		require.Equal(t, time.Second, time.Since(began))
	})
}
