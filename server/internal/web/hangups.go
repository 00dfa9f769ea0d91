package web

import (
	"context"
	"net"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sys/unix"
)

// fasthttp does not notice a client leaving, so these ask the socket.

const (
	// freshFor is how long after a reply its client is taken to be there still.
	// No client gives up so soon, and it spares busy ones a system call.
	freshFor = 100 * time.Millisecond
	// hangUpCheckEvery is how often the clients of waiting receives are looked at.
	hangUpCheckEvery = 250 * time.Millisecond
)

// ClientLeft reports whether a request's client has hung up, as it may have
// while the server was stalled. Such a client must not be given a message.
func ClientLeft(ctx *fasthttp.RequestCtx) bool {
	client := ctx.Conn().(*conn)
	if client.fromPeer && len(ctx.Request.Header.Peek(clientLeftHeader)) > 0 {
		return true
	}
	fresh := client.answeredAt != 0 && time.Since(processStart)-client.answeredAt < freshFor
	return !fresh && !connected(client.Conn)
}

// connected says yes when it cannot tell, and a wasted lease simply times out.
func connected(c net.Conn) bool {
	if stream, ok := c.(interface{ PeerClosed() bool }); ok { // It shares its socket with a peer's other streams.
		return !stream.PeerClosed()
	}
	gone := false
	err := withDescriptor(c, func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}, 0)
		gone = ready > 0
	})
	return err == nil && !gone
}

// withDescriptor does nothing for a connection that is no socket, and fails for one that is closed.
func withDescriptor(c net.Conn, use func(fd uintptr)) error {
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

// presence lasts from a connection's first waiting receive until its client is seen to have left.
type presence struct {
	context.Context
	end context.CancelFunc
	// descriptor is -1, which poll skips, if the connection is no socket.
	descriptor int32
}

// untilClientLeaves returns a context that ends if the client leaves while c.polling is set.
func (c *conn) untilClientLeaves(parent context.Context) context.Context {
	if p := c.presence.Load(); p != nil {
		return p.Context
	}
	p := &presence{descriptor: -1}
	p.Context, p.end = context.WithCancel(parent)
	if err := withDescriptor(c.Conn, func(fd uintptr) { p.descriptor = int32(fd) }); err != nil {
		p.end()
	}
	c.presence.Store(p)
	return p.Context
}

// watchForHangUps runs until ctx ends.
func (cr *crowd) watchForHangUps(ctx context.Context) {
	ticker := time.NewTicker(hangUpCheckEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			cr.endAbandonedWaits()
		}
	}
}

// endAbandonedWaits asks about all the sockets in one system call. A descriptor
// that has been closed and reused meanwhile can only end a wait that is over.
func (cr *crowd) endAbandonedWaits() {
	var waiters []*presence
	var sockets []unix.PollFd
	cr.mu.Lock()
	for c := range cr.open {
		if waiter := c.presence.Load(); waiter != nil && c.polling.Load() {
			waiters = append(waiters, waiter)
			sockets = append(sockets, unix.PollFd{Fd: waiter.descriptor, Events: pollHangUp})
		}
	}
	cr.mu.Unlock()
	if len(sockets) == 0 {
		return
	}
	_, _ = unix.Poll(sockets, 0) // If it fails, it reports nothing, and the next tick asks again.
	for i, waiter := range waiters {
		if sockets[i].Revents != 0 {
			waiter.end()
		}
	}
}
