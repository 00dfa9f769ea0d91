package web

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// Any node takes any request, but only a spool's primary can serve it. A node
// first tries the request itself, as only a front end can tell which spool it is
// for. If that fails with fault.NotPrimary, the node relays the request:
//
//  1. It sends the request to the node that it takes for the primary, as it came,
//     so that the primary can check the key or the signature itself.
//  2. If that node is not the primary after all, it answers 421 and does not relay
//     further. The first node then looks for the primary again.
//  3. The reply goes back to the client as it came.
//
// A request is sent again only if it cannot have taken effect: it was never sent
// whole, it got 421, or it only reads. If any other is sent and gets no reply, its
// outcome is unknown, and the client gets 500.
//
// The relaying node can cancel a long poll, in one of two ways. If its client has
// left, it closes its sending half, and the primary leases nothing. If it is
// stopping or has too many polls, it sends a blank line, and the primary answers
// with whatever is ready.
const (
	// These headers are believed only on a connection from a peer. relayHeader has
	// the client's scheme and address. clientLeftHeader says that the client hung
	// up before its request was relayed.
	relayHeader      = "Bobbin-Relayed-For"
	clientLeftHeader = "Relayed-Client-Left"

	// relayCheckEvery is how often a node that waits for a reply checks that it is still wanted.
	relayCheckEvery = 250 * time.Millisecond
)

// RelayIfNotPrimary has the request relayed if err is of kind fault.NotPrimary,
// and reports whether it is. The front end must then write no reply.
func RelayIfNotPrimary(ctx *fasthttp.RequestCtx, err error) (relayed bool) {
	refusal, _ := errors.AsType[*fault.Error](err)
	if refusal == nil || refusal.Kind != fault.NotPrimary {
		return false
	}
	ctx.Response.Reset()
	connOf(ctx).notPrimary = refusal
	return true
}

func (s *Server) serveOrRelay(ctx *fasthttp.RequestCtx, client *conn, front FrontEnd, head Head) {
	serveHere := func() (notPrimary *fault.Error) {
		client.notPrimary = nil
		front.Serve(ctx, head)
		return client.notPrimary
	}
	notPrimary := serveHere()
	if notPrimary == nil {
		return
	}
	if client.fromPeer {
		ctx.SetStatusCode(fasthttp.StatusMisdirectedRequest)
		return
	}
	client.Leave()
	if client.held.failed { // It must not be stored without the requests that were before it.
		return
	}
	err := s.Relay.Forward(context.Background(), notPrimary, func(route admin.Route) (done bool) {
		if route.Gone == nil { // This node has become the primary.
			return serveHere() == nil
		}
		result := s.relayTo(route, ctx)
		if result == outcomeUnknown && !onlyReads(head) {
			front.Refuse(ctx, fasthttp.StatusInternalServerError, "the spool's primary was lost before it answered; the request may or may not have taken effect")
			return true
		}
		return result == answered
	})
	if err != nil {
		front.Refuse(ctx, fasthttp.StatusServiceUnavailable, err.Error())
	}
}

// restRoots start the paths of the native and Zaqar APIs, in which a GET changes
// nothing. Every other path may be SQS's, which takes any action by GET.
var restRoots = []string{"/v1/", "/v1.1/", "/v2/", "/admin/"}

func onlyReads(head Head) bool {
	isUnder := func(root string) bool { return strings.HasPrefix(head.Path, root) }
	return (head.Header.IsGet() || head.Header.IsHead()) && slices.ContainsFunc(restRoots, isUnder)
}

// relayResult is how one attempt to relay a request ended.
type relayResult int

const (
	answered relayResult = iota
	notServed
	outcomeUnknown
)

// relayTo sends the request along a route, and makes the peer's reply its own.
func (s *Server) relayTo(route admin.Route, ctx *fasthttp.RequestCtx) relayResult {
	up, err := s.upstreams.get(route)
	if err != nil {
		return notServed
	}
	if err := up.send(ctx); err != nil { // A peer serves no request that is cut short.
		up.close()
		return notServed
	}
	reply := &ctx.Response
	if err := s.readReply(up, route, ctx); err != nil {
		up.close()
		reply.Reset()
		return outcomeUnknown
	}
	if reply.StatusCode() == fasthttp.StatusMisdirectedRequest {
		reply.Reset()
		return notServed
	}
	reply.Header.ResetConnectionClose()
	reply.Header.SetNoDefaultContentType(true)
	return answered
}

// readReply, unless it fails, returns the upstream to the pool or hands it to the reply's stream.
func (s *Server) readReply(up *upstream, route admin.Route, ctx *fasthttp.RequestCtx) error {
	if err := up.awaitReply(route, s.Polls); err != nil {
		return err
	}
	reply := &ctx.Response
	reply.Header.DisableNormalizing()
	if err := reply.Header.Read(up.reader); err != nil {
		return err
	}
	status, length := reply.StatusCode(), reply.Header.ContentLength()
	up.lastUse = up.lastUse || reply.ConnectionClose()
	switch {
	case ctx.IsHead() || status == fasthttp.StatusNoContent || status == fasthttp.StatusNotModified:
	case length == chunked:
		s.Polls.relayStream(ctx, up, route)
		return nil
	default:
		connOf(ctx).Reserve(length)
		GrowBody(ctx, length)
		if err := reply.ReadBody(up.reader, 0); err != nil {
			return err
		}
	}
	s.upstreams.put(up)
	return nil
}
