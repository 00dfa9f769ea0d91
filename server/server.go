// Package server serves a node's queues over HTTP.
//
// Each API is a front end that only translates: the rules of queues live in
// package engine.
package server

import (
	"cmp"
	"context"
	"net"
	"strings"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
	"github.com/bobbin-queue/bobbin/server/internal/web"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// Options configure a Server. The zero value is ready to use.
type Options struct {
	// Logger hears of the server's own faults, never of a client's (default: silent).
	Logger zerolog.Logger
	SQS    SQSOptions
	Zaqar  ZaqarLimits
}

// SQSOptions configure the SQS API.
type SQSOptions struct {
	// Region and Account go into ARNs (default us-east-1 and 000000000000).
	Region, Account string
	// BaseURL starts each queue's URL (default: http:// and the request's Host).
	BaseURL string
	// NoCoolDowns lets a queue be purged twice, or deleted and created, within a minute.
	NoCoolDowns bool
}

// Server is an HTTP server over one node.
type Server struct{ http *web.Server }

// New returns a server, unless an option is invalid. The caller still owns the
// node, and closes it after Shutdown.
func New(node *engine.Node, options Options) (*Server, error) {
	polls := web.NewPolls()
	nativeAPI := native.New(node, polls, options.Logger)
	healthAPI := health{FrontEnd: nativeAPI, node: node}
	sqsAPI, err := sqs.New(node, polls, options.Logger, sqs.Options(options.SQS))
	if err != nil {
		return nil, err
	}
	zaqarAPI, err := zaqar.New(node, options.Logger, zaqar.Limits(options.Zaqar))
	if err != nil {
		return nil, err
	}
	return &Server{http: web.NewServer(polls, options.Logger, func(request web.Head) web.FrontEnd {
		switch {
		case strings.HasPrefix(request.Path, "/v1/spools"):
			return nativeAPI
		case request.Path == "/healthz":
			return healthAPI
		case zaqar.Serves(request.Path):
			return zaqarAPI
		case request.Path == "/": // Without an action it is Zaqar's list of versions.
			return cmp.Or[web.FrontEnd](sqsAPI.FrontEnd(request), zaqarAPI)
		}
		return cmp.Or[web.FrontEnd](sqsAPI.FrontEnd(request), nativeAPI)
	})}, nil
}

// Serve takes connections from listener until Shutdown, and then returns nil.
func (s *Server) Serve(listener net.Listener) error { return s.http.Serve(listener) }

// Shutdown closes the listeners, answers waiting receives with nothing, and
// waits until the requests under way have their replies or ctx ends.
func (s *Server) Shutdown(ctx context.Context) error { return s.http.Shutdown(ctx) }
