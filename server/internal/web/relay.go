package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// A request for a spool that another node serves is passed on as it came, so
// that node checks its key and signature itself. It goes at most one hop: a node
// that is not the primary after all answers 421, and the first looks again.
const (
	// relayHeader has the client's address and scheme. It counts only on a connection from a peer.
	relayHeader = "Bobbin-Relayed-For"
	// relayCheckEvery is how often a wait for a reply looks to its client and its peer.
	relayCheckEvery = 250 * time.Millisecond
)

// Misdirected reports whether a front end should leave a failed request
// unanswered, for the spool's primary to answer.
func Misdirected(ctx *fasthttp.RequestCtx, err error) bool {
	refusal, _ := errors.AsType[*fault.Error](err)
	if refusal == nil || refusal.Kind != fault.NotPrimary {
		return false
	}
	ctx.Response.Reset()
	ctx.Conn().(*conn).misdirected = refusal
	return true
}

// serveAnywhere tries this node first, since only a front end can tell which spool a request is for.
func (s *Server) serveAnywhere(ctx *fasthttp.RequestCtx, client *conn, front FrontEnd, head Head) {
	here := func() (notPrimary *fault.Error) {
		front.Serve(ctx, head)
		notPrimary, client.misdirected = client.misdirected, nil
		return notPrimary
	}
	notPrimary := here()
	if notPrimary == nil {
		return
	} else if client.fromPeer {
		ctx.SetStatusCode(fasthttp.StatusMisdirectedRequest)
		return
	}
	err := s.relay.Follow(context.Background(), notPrimary, func(route engine.Route) bool {
		if route.Gone == nil {
			return here() == nil
		}
		answered, inDoubt := s.pass(ctx, client, route)
		if inDoubt && !onlyReads(ctx) {
			front.Refuse(ctx, fasthttp.StatusInternalServerError, "the spool's primary was lost before it answered; the request may or may not have taken effect")
			return true
		}
		return answered
	})
	if err != nil {
		front.Refuse(ctx, fasthttp.StatusServiceUnavailable, err.Error())
	}
}

// onlyReads leaves out SQS, whose actions can come by GET. Its paths alone have no version in them.
func onlyReads(ctx *fasthttp.RequestCtx) bool {
	path := ctx.Request.Header.RequestURI()
	return (ctx.IsGet() || ctx.IsHead()) && (bytes.HasPrefix(path, []byte("/v1/spools/")) || bytes.HasPrefix(path, []byte("/v2/queues")))
}

// pass reports neither if the request is known not to have been served.
func (s *Server) pass(ctx *fasthttp.RequestCtx, client *conn, route engine.Route) (answered, inDoubt bool) {
	up, err := s.upstreams.get(route)
	if err != nil {
		return false, false
	}
	if err := up.send(ctx); err != nil { // A request that is cut short is never served.
		up.close()
		return false, false
	}
	reply := &ctx.Response
	reply.SkipBody = ctx.IsHead()
	reply.Header.DisableNormalizing()
	if err = up.await(func() bool { return s.polls.open.Err() == nil && client.connected() }); err == nil {
		err = reply.Header.Read(up.reader)
	}
	if err == nil && !ctx.IsHead() && reply.Header.ContentLength() == chunked {
		answered = s.passStream(ctx, up)
		return answered, !answered
	}
	if status := reply.StatusCode(); err == nil && !ctx.IsHead() && status != fasthttp.StatusNoContent && status != fasthttp.StatusNotModified {
		err = reply.ReadBody(up.reader, 0)
	}
	if err != nil || reply.ConnectionClose() {
		up.close()
	} else {
		s.upstreams.put(up)
	}
	if err != nil || reply.StatusCode() == fasthttp.StatusMisdirectedRequest {
		reply.Reset()
		return false, err != nil
	}
	reply.Header.ResetConnectionClose()
	reply.Header.SetNoDefaultContentType(true)
	return true, false
}

// send keeps the target and the headers as they came, as a signature covers them.
func (up *upstream) send(ctx *fasthttp.RequestCtx) error {
	header, body, scheme := &ctx.Request.Header, ctx.Request.Body(), "http"
	if OverTLS(ctx) {
		scheme = "https"
	}
	head := fmt.Appendf(up.head[:0], "%s %s HTTP/1.1\r\n%s: %s %s\r\nContent-Length: %d\r\n", header.Method(), header.RequestURI(), relayHeader, Peer(ctx), scheme, len(body))
	for name, value := range header.All() {
		switch string(name) {
		case fasthttp.HeaderContentLength, fasthttp.HeaderTransferEncoding, fasthttp.HeaderTrailer, fasthttp.HeaderConnection, fasthttp.HeaderExpect:
		default:
			head = append(append(append(append(head, name...), ": "...), value...), "\r\n"...)
		}
	}
	if len(header.Host()) == 0 { // HTTP/1.0 needs none.
		head = append(head, "Host: localhost\r\n"...)
	}
	up.head = append(head, "\r\n"...)
	if err := up.SetWriteDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	_, err := (&net.Buffers{up.head, body}).WriteTo(up.Conn)
	return err
}

// await returns once a reply has begun. When the client has gone, or this node
// is stopping, it closes its own half: that ends a poll, and nothing else.
func (up *upstream) await(wanted func() bool) error {
	for start := time.Now(); ; {
		_ = up.SetReadDeadline(time.Now().Add(relayCheckEvery)) // The read fails if this does.
		_, err := up.reader.Peek(1)
		switch {
		case err == nil:
			return up.SetReadDeadline(time.Now().Add(replyTimeout))
		case !errors.Is(err, os.ErrDeadlineExceeded) || up.isGone() || time.Since(start) > replyTimeout:
			return err
		case !up.spent && !wanted():
			up.spent = true
			if half, ok := up.Conn.(interface{ CloseWrite() error }); ok {
				_ = half.CloseWrite() // If it fails, so does the next read.
			}
		}
	}
}

// untilHangUp returns a context that ends when a peer closes its half of the
// connection. A peer sends nothing more before it has its reply, so it is safe to read.
func (c *conn) untilHangUp(parent context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	watched := make(chan struct{})
	watcher := time.AfterFunc(relayCheckEvery/2, func() {
		defer close(watched)
		_, _ = c.Conn.Read(make([]byte, 1)) // However it returns, the wait is over.
		cancel()
	})
	return ctx, func() {
		if !watcher.Stop() {
			_ = c.Conn.SetReadDeadline(time.Unix(1, 0)) // These fail only on a closed connection.
			<-watched
			_ = c.Conn.SetReadDeadline(c.readDeadline)
		}
		cancel()
	}
}

// Peer returns the address that a request came from, to this node or to the one that passed it on.
func Peer(ctx *fasthttp.RequestCtx) netip.Addr {
	if address, _, relayed := relayedFor(ctx); relayed {
		parsed, _ := netip.ParseAddr(address)
		return parsed
	}
	peer, _ := ctx.RemoteAddr().(*net.TCPAddr)
	return peer.AddrPort().Addr().Unmap()
}

func relayedFor(ctx *fasthttp.RequestCtx) (address, scheme string, relayed bool) {
	if !ctx.Conn().(*conn).fromPeer {
		return "", "", false
	}
	address, scheme, _ = strings.Cut(string(ctx.Request.Header.Peek(relayHeader)), " ")
	return address, scheme, true
}

// peerListener spares its connections from eviction, which would leave a request in doubt.
type peerListener struct{ net.Listener }

func (l peerListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: accepted, crowd: new(crowd), fromPeer: true}, nil
}
