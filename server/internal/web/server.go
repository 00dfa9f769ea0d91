// Package web is the HTTP listener that all front ends share: its limits, its
// timeouts, and the guards that fasthttp leaves to its user.
//
// fasthttp reuses a request's bytes once its handler returns, so a front end
// copies whatever must outlive the call.
package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

const (
	maxConnections = 20_000
	// evictionSlack is room for connections that are closed, and yet to notice.
	evictionSlack = 256
	// relayingPeers is how many nodes can each pass on a request from every one of their clients at once.
	relayingPeers  = 16
	maxHeaderBytes = 16 << 10
	// readTimeout bounds the wait for a request, and then the time it takes to
	// arrive. It outlasts the 90 s for which Go's clients keep a connection.
	readTimeout = 100 * time.Second
	// maxKeptBody is the largest buffer that a connection keeps between requests.
	maxKeptBody = 256 << 10
)

// FrontEnd is one API.
type FrontEnd interface {
	// BodyLimit says how large a body the request may bring, at least SmallBody.
	BodyLimit(Head) BodyLimit
	Serve(*fasthttp.RequestCtx, Head)
	// Refuse answers, in the API's own form, a request that it will not see.
	Refuse(ctx *fasthttp.RequestCtx, status int, message string)
}

// Server routes requests to front ends.
type Server struct {
	// PathPrefix, such as /mq, may come before any route. Set it before Serve.
	PathPrefix string
	// Payer, if set before Serve, names whose share of memory a large body takes.
	Payer func(*fasthttp.RequestHeader) string

	http    *fasthttp.Server
	choose  func(Head) FrontEnd
	uploads uploadRoom
	replies *replies
	refused refusals
	polls   *Polls
	crowd   *crowd
	log     zerolog.Logger

	// relay is nil on a lone node.
	relay     *engine.Relay
	fromPeers *fasthttp.Server
	upstreams upstreams
}

// NewServer returns a server that has choose pick each request's front end. One
// that cannot be parsed has the zero Head.
func NewServer(polls *Polls, relay *engine.Relay, log zerolog.Logger, choose func(Head) FrontEnd) *Server {
	s := &Server{relay: relay, choose: choose, polls: polls, log: log, crowd: &crowd{limit: polls.connections, open: map[*conn]struct{}{}}}
	s.LimitMemory(nil)
	s.http, s.fromPeers = s.newHTTP(), s.newHTTP()
	s.fromPeers.ReadBufferSize += 1 << 10 // A relay adds a header or two.
	s.fromPeers.Concurrency *= relayingPeers
	return s
}

// LimitMemory gives the server's buffers their shares of a limit. Call it before Serve.
func (s *Server) LimitMemory(limit *memory.Limit) {
	s.replies = newReplies(limit)
	s.uploads.budget = limit.UploadBytes()
}

func (s *Server) newHTTP() *fasthttp.Server {
	return &fasthttp.Server{
		Handler:        s.serve,
		HeaderReceived: s.admit,
		ExpectHandler:  s.expect,
		ErrorHandler:   s.refuseUnread,
		Logger:         debugLog{s.log},

		Concurrency:        s.polls.connections + evictionSlack,
		ReadBufferSize:     maxHeaderBytes,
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

func init() { fasthttp.SetBodySizePoolLimit(maxKeptBody, maxKeptBody) }

// CheckConnections refuses a limit that NewPolls cannot take.
func CheckConnections(limit int) error {
	if limit != 0 && (limit < 2 || limit > maxConnections) {
		return fmt.Errorf("the limit on connections must be from 2 to %d, not %d", maxConnections, limit)
	}
	return nil
}

// connectionLimit leaves half of the process's files to the log.
func connectionLimit() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return maxConnections
	}
	return int(min(maxConnections, files.Cur/2))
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

// Serve returns nil after Shutdown.
func (s *Server) Serve(ln net.Listener) error {
	// fasthttp ignores a Shutdown that comes before it has the listener.
	defer context.AfterFunc(s.polls.open, func() { _ = ln.Close() })()
	serving, stop := context.WithCancel(s.polls.open)
	defer stop()
	go s.crowd.watchForHangUps(serving)
	return s.http.Serve(listener{ln, s.crowd})
}

// ServePeers takes the requests that other nodes pass on, until Shutdown.
func (s *Server) ServePeers() error {
	defer context.AfterFunc(s.polls.open, func() { _ = s.relay.Close() })()
	return s.fromPeers.Serve(peerListener{s.relay})
}

// Shutdown ends parked polls, and waits for all requests to have their replies.
func (s *Server) Shutdown(ctx context.Context) error {
	s.polls.end()
	defer s.upstreams.close()
	err := s.http.ShutdownWithContext(ctx)
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	return errors.Join(err, s.fromPeers.ShutdownWithContext(ctx))
}

func (s *Server) serve(ctx *fasthttp.RequestCtx) {
	client := ctx.Conn().(*conn)
	client.replies = s.replies
	defer client.endUpload()
	if u := client.upload.Load(); u != nil && !u.finishReading() {
		ctx.SetConnectionClose() // Its reads have been made to fail.
		s.refuseUnread(ctx, errNoRoom)
		return
	}
	client.waitingSince.Store(0)
	defer client.answered()
	defer s.refused.take(client)
	head := s.headOf(&ctx.Request.Header)
	front := s.choose(head)
	defer s.recoverAs500(ctx, front)
	s.serveAnywhere(ctx, client, front, head)
	s.limitMemory(ctx, client)
	// This has the reply flushed, which a pipelined poll would otherwise hold back.
	_ = ctx.SetWriteDeadline(time.Time{})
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
	s.log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", debug.Stack()).Msg("a request handler panicked")
}

// refuseUnread answers a request that could not be read.
func (s *Server) refuseUnread(ctx *fasthttp.RequestCtx, cause error) {
	ctx.SetStatusCode(fasthttp.StatusBadRequest)
	u := ctx.Conn().(*conn).endUpload()
	if u == nil || u.front == nil {
		u = &upload{front: s.choose(Head{})}
	}
	defer s.refused.take(ctx.Conn().(*conn))
	defer s.recoverAs500(ctx, u.front)
	lingerOnClose(ctx)
	timeout, isTimeout := errors.AsType[net.Error](cause)
	_, headerTooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](cause)
	switch {
	case u.crowdedOut.Load():
		u.refuseForRoom(ctx)
	case errors.Is(cause, fasthttp.ErrBodyTooLarge):
		u.refuseAsTooLarge(ctx)
	case headerTooLarge:
		u.front.Refuse(ctx, fasthttp.StatusRequestHeaderFieldsTooLarge,
			fmt.Sprintf("the request line and headers are limited to %d bytes (fixed bound, scope: request)", maxHeaderBytes))
	case isTimeout && timeout.Timeout():
		u.front.Refuse(ctx, fasthttp.StatusRequestTimeout, fmt.Sprintf("the request did not arrive within %s (fixed bound, scope: request)", readTimeout))
	default:
		u.front.Refuse(ctx, fasthttp.StatusBadRequest, "the request is not well-formed HTTP/1.1, or it was cut short")
	}
}
