package web

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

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
	// answeredAt is when it was last given a reply, since processStart, or 0 before its first.
	answeredAt time.Duration
	// presence is nil before its first waiting receive, and polling is set during each.
	presence atomic.Pointer[presence]
	polling  atomic.Bool
	// replies is its server's, and wroteAt is when a large reply last made progress, since processStart.
	replies *replies
	wroteAt atomic.Int64
	// upload is set during a request whose body may be large.
	upload atomic.Pointer[upload]
	// replyIn is set while a large reply of its own is counted there.
	replyIn atomic.Pointer[replies]
	// fromPeer is set if another node passes requests on over it.
	fromPeer bool
	// misdirected is why the front end has left the request unanswered.
	misdirected *fault.Error
}

var processStart = time.Now()

func (c *conn) await() { c.waitingSince.Store(1 + int64(time.Since(processStart))) }

func (c *conn) answered() {
	c.await()
	c.answeredAt = time.Duration(c.waitingSince.Load())
}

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

func (c *conn) Read(into []byte) (int, error) {
	if u := c.upload.Load(); u != nil {
		return u.read(into)
	}
	return c.Conn.Read(into)
}

// Write refuses to speak first over TLS. fasthttp turns a surplus connection away
// from its accept loop, which the handshake would hold for as long as the client liked.
func (c *conn) Write(data []byte) (int, error) {
	if _, secure := c.Conn.(*tls.Conn); secure && c.readDeadline.IsZero() {
		return 0, net.ErrClosed
	}
	if c.upload.Load() != nil && string(data) == continueReply { // The upload has sent its own, if its client asked.
		return len(data), nil
	}
	return c.writeInSteps(data)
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
	c.endUpload()
	if p := c.presence.Load(); p != nil {
		p.end()
	}
	c.replied()
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.linger.Swap(false) {
		if half.CloseWrite() == nil && c.Conn.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
			_, _ = io.CopyN(io.Discard, c.Conn, lingerBytes) // However it ends, the client has had its chance.
		}
	}
	return c.Conn.Close()
}
