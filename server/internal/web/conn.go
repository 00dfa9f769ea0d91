package web

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sys/unix"
)

const (
	// replyTimeout follows readTimeout, and covers the longest poll and its reply.
	replyTimeout = 60 * time.Second

	lingerFor   = 2 * time.Second
	lingerBytes = 64 << 20
)

type listener struct{ net.Listener }

// Accept outlasts a shortage of files, which would end fasthttp's loop.
func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if err != nil {
			return nil, err
		}
		return &conn{Conn: accepted}, nil
	}
}

type conn struct {
	net.Conn
	linger       atomic.Bool
	readDeadline time.Time
}

// SetReadDeadline moves both deadlines, at most once a second. Moving them four
// times a request, as fasthttp does, cost 4% of the server's time.
func (c *conn) SetReadDeadline(deadline time.Time) error {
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
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.linger.Swap(false) {
		if half.CloseWrite() == nil && c.Conn.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
			_, _ = io.CopyN(io.Discard, c.Conn, lingerBytes) // However it ends, the client has had its chance.
		}
	}
	return c.Conn.Close()
}

// connected asks the socket, since fasthttp does not notice a client leaving.
// When it cannot tell it says yes, and a wasted lease simply times out.
func (c *conn) connected() bool {
	socket, ok := c.Conn.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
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
