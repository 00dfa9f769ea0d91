//go:build !noepoll

package epoll

import (
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig has all its connections on one loop.
type rig struct {
	t        *testing.T
	loop     *loop
	listener *net.TCPListener
}

func newRig(t *testing.T) rig {
	t.Parallel()
	l, err := startLoop()
	require.NoError(t, err)
	t.Cleanup(l.close)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return rig{t, l, listener}
}

func (r rig) connect(serve func(Conn)) (client *net.TCPConn, server Conn) {
	client, err := net.DialTCP("tcp", nil, r.listener.Addr().(*net.TCPAddr))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = client.Close() })
	require.NoError(r.t, client.SetDeadline(time.Now().Add(time.Minute)))
	accepted, err := r.listener.AcceptTCP()
	require.NoError(r.t, err)
	server, err = r.loop.adopt(accepted)
	require.NoError(r.t, err)
	server.Start(func() { serve(server) })
	return client, server
}

func echo(c Conn) { _, _ = io.Copy(c, c) }

func (r rig) requireEcho(serve func(Conn), size int) {
	client, _ := r.connect(serve)
	sent := make([]byte, size)
	for i := range sent {
		sent[i] = byte(i % 251)
	}
	go func() {
		_, err := client.Write(sent)
		assert.NoError(r.t, err)
		assert.NoError(r.t, client.CloseWrite())
	}()
	got, err := io.ReadAll(client)
	assert.NoError(r.t, err)
	assert.True(r.t, string(sent) == string(got))
}

func TestBytesPassWholeOnTheLoopAndOffIt(t *testing.T) {
	r := newRig(t)
	var clients sync.WaitGroup
	for _, size := range []int{0, 1, 32 << 10, 12 << 20} {
		clients.Go(func() { r.requireEcho(echo, size) })
		clients.Go(func() { r.requireEcho(func(c Conn) { c.Leave(); echo(c) }, size) })
	}
	clients.Wait()
}

func TestAConnectionThatBlocksHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	for range 3 {
		blocked, release := make(chan struct{}), make(chan struct{})
		client, _ := r.connect(func(c Conn) {
			close(blocked)
			<-release
			echo(c)
		})
		<-blocked
		r.requireEcho(echo, 100)
		close(release)
		_, err := client.Write([]byte("x"))
		require.NoError(t, err)
		_, err = client.Read(make([]byte, 1))
		require.NoError(t, err, "it goes on under the new goroutine")
	}
}

func TestAnotherGoroutineCanEndARead(t *testing.T) {
	r := newRig(t)
	for want, end := range map[error]func(Conn) error{
		net.ErrClosed:          Conn.Close,
		os.ErrDeadlineExceeded: func(c Conn) error { return c.SetReadDeadline(time.Now().Add(time.Millisecond)) },
	} {
		failed := make(chan error)
		_, server := r.connect(func(c Conn) {
			_, err := c.Read(make([]byte, 1))
			failed <- err
		})
		require.NoError(t, end(server))
		require.ErrorIs(t, <-failed, want)
	}
}

func TestOnceACloseHasBegunNoWriteWaits(t *testing.T) {
	r := newRig(t)
	failed := make(chan error)
	client, server := r.connect(func(c Conn) {
		_, err := c.Write(make([]byte, 64<<20))
		failed <- err
	})
	_, err := client.Read(make([]byte, 1)) // The write has begun, and the rest is never read.
	require.NoError(t, err)
	server.BeginClose()
	_, err = server.Write(make([]byte, 64<<20))
	require.Error(t, err)
	require.Error(t, <-failed)
}

func TestAWakeBeforeAParkIsNotLost(t *testing.T) {
	r := newRig(t)
	r.requireEcho(func(c Conn) {
		for range 1000 {
			c.Wake()
			c.Park()
		}
		echo(c)
	}, 0)
}

// log says how it was asked to commit.
type log chan string

func (l log) Commit() { l <- "on the loop" }
func (l log) Wake()   { l <- "by itself" }

func TestALoopCommitsOneLogOnceAndWakesTheOthers(t *testing.T) {
	r := newRig(t)
	r.loop.watchdog.watching.Store(true) // So none starts: a takeover would commit early.
	first, second := make(log, 9), make(log, 9)
	r.requireEcho(func(c Conn) {
		for _, l := range []log{first, second, first} {
			assert.True(t, c.Drive(l))
		}
		c.Leave()
		assert.False(t, c.Drive(first))
		echo(c)
	}, 0)
	require.Equal(t, "on the loop", <-first)
	require.Equal(t, "by itself", <-second)
	require.Empty(t, first)
}
