package web

import (
	"context"
	"net"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sys/unix"
)

// A message that is leased to a client which has hung up loses an attempt, and
// is hidden until its lease times out. fasthttp does not read from a connection
// while its handler runs, so it never notices a hang-up. This file asks the
// socket instead, at three moments:
//
//   - Before a receive, and after its lease is committed, by ClientLeft. The
//     client may have given up while the server or its disk was stalled.
//   - When a long poll is about to be given a message, by connected.
//   - Four times a second for all long polls together, so that an abandoned one
//     frees its place among the waiting requests.

const (
	// assumeConnectedFor is how long after a reply ClientLeft does not ask. No
	// client times out so soon, and it spares a busy one a system call per request.
	assumeConnectedFor = 100 * time.Millisecond
	hangUpCheckEvery   = 250 * time.Millisecond
)

// ClientLeft reports whether a request's client has hung up. Such a client must not be given a message.
func ClientLeft(ctx *fasthttp.RequestCtx) bool {
	client := connOf(ctx)
	if client.fromPeer && len(ctx.Request.Header.Peek(clientLeftHeader)) > 0 {
		return true
	}
	justAnswered := client.answeredAt != 0 && uptime()-client.answeredAt < assumeConnectedFor
	return !justAnswered && !connected(client.Conn)
}

// connected reports whether the other side has kept its sending half open. When
// it cannot tell it says yes, as the worst outcome is a lease that times out.
func connected(c net.Conn) bool {
	// A stream from a peer shares its socket with other streams, so the socket cannot answer for it.
	if stream, ok := c.(interface{ PeerClosed() bool }); ok {
		return !stream.PeerClosed()
	}
	hungUp := false
	err := withDescriptor(c, func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}, 0)
		hungUp = ready > 0
	})
	return err == nil && !hungUp
}

// withDescriptor does nothing for a connection that is no socket, and fails for one that is closed.
func withDescriptor(c net.Conn, use func(fd uintptr)) error {
	if onLoop, ok := socket(c).(interface{ Control(func(uintptr)) error }); ok {
		return onLoop.Control(use)
	}
	plain, ok := socket(c).(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(use)
}

// hangUpWatch is the context that all of one connection's long polls share, so
// that a poll allocates none. It is cancelled once the client is seen to have left.
type hangUpWatch struct {
	context.Context
	cancel context.CancelFunc
	// descriptor is -1, which poll(2) skips, if the connection is no socket.
	descriptor int32
}

// untilClientLeaves returns a context that ends if the client leaves while c.polling is set.
func (c *conn) untilClientLeaves(parent context.Context) context.Context {
	if watch := c.watch.Load(); watch != nil {
		return watch.Context
	}
	watch := &hangUpWatch{descriptor: -1}
	watch.Context, watch.cancel = context.WithCancel(c.callsUnder(parent))
	err := withDescriptor(c.Conn, func(fd uintptr) { watch.descriptor = int32(fd) })
	if err != nil {
		watch.cancel()
	}
	c.watch.Store(watch)
	return watch.Context
}

// watchForHangUps runs until ctx ends.
func (set *connSet) watchForHangUps(ctx context.Context) {
	for ticks := time.Tick(hangUpCheckEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			set.cancelAbandonedPolls()
		}
	}
}

// cancelAbandonedPolls asks about every polling socket in one system call, outside
// the mutex. A descriptor may be closed and reused meanwhile. That is harmless: the
// answer can then only cancel the watch of a connection that has closed already.
func (set *connSet) cancelAbandonedPolls() {
	var watches []*hangUpWatch
	var sockets []unix.PollFd
	set.mu.Lock()
	for c := range set.open {
		if watch := c.watch.Load(); watch != nil && c.polling.Load() {
			watches = append(watches, watch)
			sockets = append(sockets, unix.PollFd{Fd: watch.descriptor, Events: pollHangUp})
		}
	}
	set.mu.Unlock()
	if len(sockets) == 0 {
		return
	}
	_, _ = unix.Poll(sockets, 0) // If it fails, it reports nothing, and the next tick asks again.
	for i, watch := range watches {
		if sockets[i].Revents != 0 {
			watch.cancel()
		}
	}
}
