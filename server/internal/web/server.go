// Package web is the HTTP server that all front ends share. It adds to fasthttp
// what a queue needs to stay up whatever its clients do:
//
//   - Connections, long polls and streams are bounded (listener.go, polls.go).
//   - Large bodies and large replies each have a budget of memory (uploads.go,
//     replybudget.go). One of up to SmallBody takes no lock and never waits.
//   - Connections share an event loop (caller.go), and pipelined requests a sync (pipelining.go).
//   - A client that has hung up is leased nothing (hangups.go).
//   - A request for a spool that another node serves is relayed there (relay.go).
//
// fasthttp reuses a request's bytes once its handler returns, so a front end
// copies whatever must outlive the call.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/server/internal/epoll"
)

const (
	maxConnections = 20_000
	// evictionSlack lets fasthttp serve new connections while the goroutines of evicted ones wind down.
	evictionSlack = 256
	// relayingPeers is how many nodes can each relay a request from every one of their clients at once.
	relayingPeers  = 16
	maxHeaderBytes = 16 << 10
	// readTimeout bounds the wait for a request, and then the time it takes to
	// arrive. It outlasts the 90 s for which Go's clients keep a connection.
	readTimeout = 100 * time.Second
)

// FrontEnd is one API.
type FrontEnd interface {
	// BodyLimit says how large a body the request may bring, at least SmallBody.
	BodyLimit(Head) BodyLimit
	Serve(*fasthttp.RequestCtx, Head)
	// Refuse answers, in the API's own form, a request that it will not see.
	Refuse(ctx *fasthttp.RequestCtx, status int, message string)
}

// Options are what a Server is made of.
type Options struct {
	// Route picks a request's front end. One that cannot be parsed has the zero Head.
	Route func(Head) FrontEnd
	// Tenant names the share of the upload budget that a request's body counts towards.
	Tenant func(*fasthttp.RequestHeader) string
	// PathPrefix, such as /mq, may come before any route.
	PathPrefix string
	Polls      *Polls
	// Memory sets the budgets for uploads and replies. If it is nil they have their full size.
	Memory *memory.Limit
	// Relay is nil on a lone node.
	Relay *admin.Relay
	Log   zerolog.Logger
}

// Server routes requests to front ends.
type Server struct {
	Options
	forClients, forPeers *fasthttp.Server

	clients   connSet
	uploads   uploadBudget
	replies   replyBudget
	upstreams upstreamPool
	requests  *requests
	refused   refusals
	// held counts the commands whose replies are held back.
	held atomic.Int64
}

// NewServer returns a server that is ready to Serve.
func NewServer(options Options) *Server {
	s := &Server{
		Options:   options,
		clients:   connSet{limit: options.Polls.connections, open: map[*conn]struct{}{}},
		uploads:   uploadBudget{limit: options.Memory.UploadBytes(), holders: map[*upload]struct{}{}, byTenant: map[string]int{}},
		replies:   replyBudget{limit: options.Memory.ReplyBytes(), granted: map[*conn]*reservation{}},
		upstreams: upstreamPool{idle: map[<-chan struct{}][]*upstream{}},
		requests:  newRequests(),
	}
	s.forClients, s.forPeers = s.newHTTP(), s.newHTTP()
	s.forPeers.ReadBufferSize += 1 << 10 // A relay adds a header or two.
	s.forPeers.Concurrency *= relayingPeers
	return s
}

func (s *Server) newHTTP() *fasthttp.Server {
	return &fasthttp.Server{
		Handler:        s.serve,
		HeaderReceived: s.onHeader,
		ExpectHandler:  s.onExpect,
		ErrorHandler:   s.refuseUnread,
		Logger:         debugLog{s.Log},

		Concurrency:        s.clients.limit + evictionSlack,
		ReadBufferSize:     maxHeaderBytes,
		WriteBufferSize:    writeBufferBytes,
		MaxRequestBodySize: SmallBody,
		ReadTimeout:        readTimeout,

		DisablePreParseMultipartForm: true, // A payload is opaque, whatever its type.
		SecureErrorLogMessage:        true, // Headers hold tokens.
		CloseOnShutdown:              true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		LazyRequestTime:              true,
	}
}

func init() { fasthttp.SetBodySizePoolLimit(keptBuffer, keptBuffer) }

// CheckConnections refuses a limit that NewPolls cannot take.
func CheckConnections(limit int) error {
	if limit != 0 && (limit < 2 || limit > maxConnections) {
		return fmt.Errorf("the limit on connections must be from 2 to %d, not %d", maxConnections, limit)
	}
	return nil
}

type debugLog struct{ log zerolog.Logger }

// Printf cuts errors at their first quotation. Even with SecureErrorLogMessage,
// fasthttp quotes a malformed header, and that may hold a token.
func (l debugLog) Printf(format string, args ...any) {
	for i, arg := range args {
		if err, ok := arg.(error); ok {
			unquoted, _, _ := strings.Cut(err.Error(), `"`)
			args[i] = strings.TrimRight(unquoted, ": ")
		}
	}
	l.log.Debug().Msgf(format, args...)
}

// Serve speaks TLS unless secure is nil. It returns nil after Shutdown.
func (s *Server) Serve(ln net.Listener, secure *tls.Config) error {
	// fasthttp ignores a Shutdown that comes before it has the listener.
	defer context.AfterFunc(s.Polls.running, func() { _ = ln.Close() })()
	serving, stop := context.WithCancel(s.Polls.running)
	defer stop()
	go s.clients.watchForHangUps(serving)
	loops := new(epoll.Loops)
	defer loops.Close()
	return s.forClients.Serve(listener{Listener: ln, server: s, loops: loops, secure: secure})
}

func (s *Server) serveOnLoop(c *conn) {
	if s.Polls.running.Err() != nil { // Shutdown may not have counted it.
		_ = c.Close()
		return
	}
	if err := s.forClients.ServeConn(c); err != nil {
		s.forClients.Logger.Printf("error when serving connection %q: %v", c.RemoteAddr(), err)
	}
}

// ServePeers takes the requests that other nodes relay, until Shutdown.
func (s *Server) ServePeers() error {
	defer context.AfterFunc(s.Polls.running, func() { _ = s.Relay.Close() })()
	return s.forPeers.Serve(listener{Listener: s.Relay, server: s, fromPeers: true})
}

// Shutdown ends long polls, and waits for all requests to have their replies.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Polls.stop()
	defer s.upstreams.close()
	s.awaitHeld(ctx)
	err := s.forClients.ShutdownWithContext(ctx)
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	return errors.Join(err, s.forPeers.ShutdownWithContext(ctx))
}

func (s *Server) serve(ctx *fasthttp.RequestCtx) {
	client := connOf(ctx)
	client.held.beginRequest()
	if u := client.upload.Load(); u != nil {
		defer client.endUpload()
		u.finishReading()
		if u.evicted.Load() { // It was evicted as its last bytes came, so further reads would fail.
			ctx.SetConnectionClose()
			s.refuseUnread(ctx, errNoRoom)
			return
		}
	}
	client.idleSince.Store(0)
	defer s.finish(ctx, client, uptime())
	head := s.headOf(&ctx.Request.Header)
	front := s.Route(head)
	defer s.recoverAs500(ctx, front)
	s.serveOrRelay(ctx, client, front, head)
	if client.closeAfterReply && !client.fromPeer {
		ctx.SetConnectionClose()
	}
	if client.held.holdsReply && (ctx.Request.ConnectionClose() || ctx.Response.ConnectionClose()) { // No read will follow.
		client.sendHeld()
	}
	client.prepareWrite(ctx)
	client.prepareGather(ctx)
	// fasthttp holds a reply back while the next request is in its buffer, and that
	// may be a long poll. Setting a deadline has it flush the reply at once.
	_ = ctx.SetWriteDeadline(time.Time{})
}

// finish ends a request whose handling began at that uptime.
func (s *Server) finish(ctx *fasthttp.RequestCtx, client *conn, began time.Duration) {
	client.markAnswered()
	s.count(ctx, client, client.answeredAt-began)
}

// recoverAs500 must set a status: the default, 200, reads as an acknowledgement.
func (s *Server) recoverAs500(ctx *fasthttp.RequestCtx, front FrontEnd) {
	if cause := recover(); cause != nil {
		s.logPanic(cause)
		ctx.Response.Reset()
		front.Refuse(ctx, fasthttp.StatusInternalServerError, "the server met a fault of its own; the request may or may not have taken effect")
	}
}

func (s *Server) logPanic(cause any) {
	s.Log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("a request handler panicked")
}

// refuseUnread answers a request that could not be read whole. The connection then closes.
func (s *Server) refuseUnread(ctx *fasthttp.RequestCtx, cause error) {
	client := connOf(ctx)
	client.sendHeld()
	client.linger = true
	u := client.upload.Load()
	client.endUpload()
	if u == nil || u.front == nil { // Its API is not known.
		u = &upload{front: s.Route(Head{})}
	}
	status, message := fasthttp.StatusBadRequest, "the request is not well-formed HTTP/1.1, or it was cut short"
	network, isNetwork := errors.AsType[net.Error](cause)
	_, headerTooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](cause)
	switch {
	case errors.Is(cause, errNoRoom) || u.evicted.Load():
		status = fasthttp.StatusServiceUnavailable
		message = fmt.Sprintf("the server is taking in its maximum of %d MiB of large bodies (fixed bound, scope: node); try again", s.uploads.limit>>20)
	case errors.Is(cause, fasthttp.ErrBodyTooLarge):
		status = cmp.Or(u.limit.Status, fasthttp.StatusRequestEntityTooLarge)
		message = u.limit.Refusal
	case headerTooLarge:
		status = fasthttp.StatusRequestHeaderFieldsTooLarge
		message = fmt.Sprintf("the request line and headers are limited to %d bytes (fixed bound, scope: request)", maxHeaderBytes)
	case isNetwork && network.Timeout():
		status = fasthttp.StatusRequestTimeout
		message = fmt.Sprintf("the request did not arrive within %s (fixed bound, scope: request)", readTimeout)
	}
	defer s.count(ctx, client, 0)
	defer s.recoverAs500(ctx, u.front)
	u.front.Refuse(ctx, status, message)
}
