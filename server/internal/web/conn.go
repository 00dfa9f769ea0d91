package web

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/epoll"
)

const (
	// replyTimeout is how far the write deadline lies beyond the read deadline.
	// It covers the longest poll and the writing of its reply.
	replyTimeout = 60 * time.Second

	// A lingering close discards input for at most lingerFor and lingerBytes.
	lingerFor   = 2 * time.Second
	lingerBytes = 64 << 20
)

// conn wraps an accepted connection, and holds the state of the request on it.
// fasthttp serves each connection on one goroutine or coroutine, which owns the plain fields.
// The atomic ones are read by other goroutines too.
type conn struct {
	net.Conn
	server *Server
	// fromPeer is set if another node relays its clients' requests over this connection.
	fromPeer bool
	// onLoop is Conn's socket if that is served on an event loop. Otherwise it is nil, and woken ends a Park.
	onLoop epoll.Conn
	woken  chan struct{}
	// pendingTLS is nil unless the connection is on a loop, and its handshake is still to come.
	pendingTLS *tls.Conn

	context   context.Context
	held      heldReplies
	gathering gathering

	readDeadline time.Time
	// answeredAt is the uptime at which the last reply was ready, or 0 before the first.
	answeredAt time.Duration
	// closeAfterReply is kept here, as a front end may reset its reply.
	closeAfterReply bool
	// linger is set if the next reply is the last, and the client may still be sending.
	linger bool
	// A front end sets these for the metrics: operation once it knows it, and refused if it answers with an error.
	operation Operation
	refused   refusal
	// notPrimary is set by a front end that leaves the request for another node to answer.
	notPrimary *fault.Error

	// idleSince is the uptime at which the server began to wait for a request, or 0 while it serves one.
	idleSince atomic.Int64
	// watch is nil until the first long poll, and polling is set during each.
	watch   atomic.Pointer[hangUpWatch]
	polling atomic.Bool
	// upload is set during a request whose body may be large.
	upload atomic.Pointer[upload]
	// reserved is set while the connection may hold part of the reply budget.
	reserved atomic.Bool
	// wroteAt is the uptime at which the client last took a step of a large reply.
	wroteAt atomic.Int64
}

func (s *Server) newConn(accepted net.Conn, fromPeer bool) *conn {
	c := &conn{Conn: accepted, server: s, fromPeer: fromPeer}
	c.context = c.callsUnder(context.Background())
	c.onLoop, _ = socket(accepted).(epoll.Conn)
	if c.onLoop == nil {
		c.woken = make(chan struct{}, 1)
	} else {
		c.pendingTLS, _ = accepted.(*tls.Conn)
	}
	return c
}

func connOf(ctx *fasthttp.RequestCtx) *conn { return ctx.Conn().(*conn) }

var processStart = time.Now()

// uptime is a monotonic time that fits in an atomic. It is never 0, so 0 can mean "unset".
func uptime() time.Duration { return 1 + time.Since(processStart) }

func (c *conn) markAnswered() {
	c.answeredAt = uptime()
	c.idleSince.Store(int64(c.answeredAt))
}

// CloseAfterReply ends a request's connection once it has been answered.
func CloseAfterReply(ctx *fasthttp.RequestCtx) { connOf(ctx).closeAfterReply = true }

// Sleep holds a request back, unless the server is stopping.
func Sleep(ctx *fasthttp.RequestCtx, d time.Duration) {
	Leave(ctx)
	select {
	case <-time.After(d):
	case <-connOf(ctx).server.Polls.running.Done():
	}
}

// disconnect drops a client from any goroutine. The connection's own goroutine
// then fails in its read or write, and calls Close, which releases what it holds.
func (c *conn) disconnect() { _ = socket(c.Conn).Close() }

func (c *conn) Read(into []byte) (int, error) {
	c.shakeHands()
	if c.isHolding() {
		c.idleSince.Store(0) // It is not to be evicted while it owes replies.
		c.sendHeld()
		c.idleSince.Store(int64(uptime()))
	}
	c.held.hasRead = true
	if u := c.upload.Load(); u != nil {
		return u.read(into)
	}
	n, err := c.Conn.Read(into)
	if n > 0 {
		// TLS can give the end of the input with its last bytes. fasthttp would then make
		// no further read, and that is what sends the replies to those bytes.
		return n, nil
	}
	return 0, err
}

func (c *conn) Write(data []byte) (int, error) {
	// Past its limit on connections, fasthttp writes a 503 from the accept loop,
	// before any read. Over TLS that write would start a handshake, and a silent
	// client could block the loop for as long as it liked. So the write fails.
	if _, secure := c.Conn.(*tls.Conn); secure && c.readDeadline.IsZero() {
		return 0, net.ErrClosed
	}
	// fasthttp sends this for every upload; see uploads.go. A client that asked for it has had it.
	if c.upload.Load() != nil && string(data) == continueReply {
		return len(data), nil
	}
	if c.held.holdsReply {
		c.held.replies = append(c.held.replies, data...)
		return len(data), nil
	}
	c.sendHeld()
	if c.gathering.bodyBytes > 0 {
		return c.gather(data)
	}
	if c.linger {
		defer c.discardInput()
	}
	return c.writeInSteps(data)
}

// SetReadDeadline moves both deadlines, at most once a second. Moving them four
// times a request, as fasthttp does, cost 4% of the server's time.
func (c *conn) SetReadDeadline(deadline time.Time) error {
	// fasthttp has no hook for "the reply is written", but this is its next call. So
	// the request's room ends here, and its absence from the loop.
	c.releaseReply()
	if c.onLoop != nil {
		c.onLoop.Rejoin()
	}
	if deadline.Sub(c.readDeadline).Abs() < time.Second {
		return nil
	}
	c.readDeadline = deadline
	return errors.Join(c.Conn.SetReadDeadline(deadline), c.Conn.SetWriteDeadline(deadline.Add(replyTimeout)))
}

// SetWriteDeadline does nothing, as SetReadDeadline sets the write deadline too.
func (*conn) SetWriteDeadline(time.Time) error { return nil }

// Close releases all that the connection holds.
func (c *conn) Close() error {
	defer c.server.clients.remove(c)
	c.endUpload()
	c.releaseReply()
	if watch := c.watch.Load(); watch != nil {
		watch.cancel()
	}
	if c.onLoop != nil {
		c.onLoop.BeginClose() // TLS writes as it closes, and Shutdown calls this from its own goroutine.
	}
	return c.Conn.Close()
}

// discardInput follows a refusal to a client that may still be sending. To close at once
// would reset the connection, and the client could lose the refusal unread.
func (c *conn) discardInput() {
	if half, ok := c.Conn.(halfCloser); ok {
		c.Leave()
		// If any of these fails, the client has gone, and the close is all that is left to do.
		_ = half.CloseWrite()
		_ = c.Conn.SetReadDeadline(time.Now().Add(lingerFor))
		_, _ = io.CopyN(io.Discard, c.Conn, lingerBytes)
	}
}

type halfCloser interface{ CloseWrite() error }

// longAgo, as a deadline, interrupts a read that is in progress.
var longAgo = time.Unix(1, 0)
