package web

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sys/unix"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

const (
	// replyTimeout follows readTimeout, and covers the longest poll and its reply.
	replyTimeout = 60 * time.Second

	lingerFor   = 2 * time.Second
	lingerBytes = 64 << 20
)

type conn struct {
	net.Conn
	linger       atomic.Bool
	readDeadline time.Time
	refused      refusal
	crowd        *crowd
	// waitingSince is when the server began to wait for the client, or 0 while it serves it.
	waitingSince atomic.Int64
	// replyIn is set while a large reply of its own is counted there.
	replyIn atomic.Pointer[replies]
	// fromPeer is set if another node passes requests on over it.
	fromPeer bool
	// misdirected is why the front end has left the request unanswered.
	misdirected *fault.Error
}

var processStart = time.Now()

func (c *conn) await() { c.waitingSince.Store(1 + int64(time.Since(processStart))) }

// socket is what lies under TLS.
func socket(c net.Conn) net.Conn {
	if secure, ok := c.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return c
}

// OverTLS reports whether a request came from its client encrypted.
func OverTLS(ctx *fasthttp.RequestCtx) bool {
	if _, scheme, relayed := relayedFor(ctx); relayed {
		return scheme == "https"
	}
	_, secure := ctx.Conn().(*conn).Conn.(*tls.Conn)
	return secure
}

// Write refuses to speak first over TLS. fasthttp turns a surplus connection away
// from its accept loop, which the handshake would hold for as long as the client liked.
func (c *conn) Write(data []byte) (int, error) {
	if _, secure := c.Conn.(*tls.Conn); secure && c.readDeadline.IsZero() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(data)
}

// SetReadDeadline moves both deadlines, at most once a second. Moving them four
// times a request, as fasthttp does, cost 4% of the server's time.
func (c *conn) SetReadDeadline(deadline time.Time) error {
	c.replied() // fasthttp calls this next after a reply.
	if deadline.Sub(c.readDeadline).Abs() < time.Second {
		return nil
	}
	c.readDeadline = deadline
	return errors.Join(c.Conn.SetReadDeadline(deadline), c.Conn.SetWriteDeadline(deadline.Add(replyTimeout)))
}

// SetWriteDeadline leaves it to SetReadDeadline.
func (*conn) SetWriteDeadline(time.Time) error { return nil }

// lingerOnClose is for a reply that leaves while the client is still sending.
// A plain close would reset the connection, and the reply could be lost.
func lingerOnClose(ctx *fasthttp.RequestCtx) { ctx.Conn().(*conn).linger.Store(true) }

func (c *conn) Close() error {
	defer c.crowd.leave(c)
	c.replied()
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.linger.Swap(false) {
		if half.CloseWrite() == nil && c.Conn.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
			_, _ = io.CopyN(io.Discard, c.Conn, lingerBytes) // However it ends, the client has had its chance.
		}
	}
	return c.Conn.Close()
}

// connected asks the socket, since fasthttp does not notice a client leaving.
// When it cannot tell it says yes, and a wasted lease simply times out.
func connected(c net.Conn) bool {
	plain, ok := socket(c).(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return true
	}
	gone := false
	err = raw.Control(func(fd uintptr) {
		watched := []unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}
		ready, _ := unix.Poll(watched, 0)
		gone = ready > 0
	})
	return err == nil && !gone
}
