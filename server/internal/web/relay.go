package web

import (
	"context"
	"errors"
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
	// relayHeader has the client's scheme and address. It counts only on a connection from a peer.
	relayHeader = "Bobbin-Relayed-For"
	// clientLeftHeader says that the client hung up before its request was passed on. It counts only there, too.
	clientLeftHeader = "Relayed-Client-Left"
	// relayCheckEvery is how often a wait for a reply looks to its client.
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
	err := s.relay.Forward(context.Background(), notPrimary, func(route engine.Route) bool {
		if route.Gone == nil {
			return here() == nil
		}
		answered, inDoubt := s.pass(ctx, client, route)
		if inDoubt && !onlyReads(ctx, head.Path) {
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
func onlyReads(ctx *fasthttp.RequestCtx, path string) bool {
	return (ctx.IsGet() || ctx.IsHead()) && (strings.HasPrefix(path, "/v1/spools/") || strings.HasPrefix(path, "/v2/queues"))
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
	reply.Header.DisableNormalizing()
	if err = s.awaitReply(up, client, route); err == nil {
		err = reply.Header.Read(up.reader)
	}
	switch status, closing := reply.StatusCode(), reply.ConnectionClose(); {
	case err == nil && !ctx.IsHead() && reply.Header.ContentLength() == chunked:
		s.polls.passStream(ctx, up, route)
	case err == nil && !ctx.IsHead() && status != fasthttp.StatusNoContent && status != fasthttp.StatusNotModified:
		client.Reserve(reply.Header.ContentLength())
		GrowBody(ctx, reply.Header.ContentLength())
		err = reply.ReadBody(up.reader, 0)
		fallthrough
	default:
		up.spent = up.spent || closing || err != nil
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

// awaitReply counts a request that lasts among this node's polls. Each primary
// bounds only its own, and together they could take all its connections.
func (s *Server) awaitReply(up *upstream, client *conn, route engine.Route) error {
	var counted, crowded bool
	err := up.await(route, func() bool {
		if !counted {
			counted, crowded = true, s.polls.waiting.Add(1) > s.polls.limit
		}
		return !crowded && s.polls.open.Err() == nil && connected(client.Conn)
	})
	if counted {
		s.polls.waiting.Add(-1)
	}
	return err
}
