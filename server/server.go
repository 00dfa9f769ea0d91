// Package server serves a node's queues over HTTP.
//
// Each API is a front end that only translates: the rules of queues live in
// package engine.
package server

import (
	"context"
	"net"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// Options configure a Server. The zero value is ready to use.
type Options struct {
	// Logger hears of the server's own faults, never of a client's (default: silent).
	Logger zerolog.Logger
}

// Server is an HTTP server over one node.
type Server struct{ http *web.Server }

// New returns a server. The caller still owns the node, and closes it after Shutdown.
func New(node *engine.Node, options Options) *Server {
	polls := web.NewPolls()
	nativeAPI := native.New(node, polls, options.Logger)
	healthAPI := health{FrontEnd: nativeAPI, node: node}
	return &Server{http: web.NewServer(polls, options.Logger, func(request web.Head) web.FrontEnd {
		if request.Path == "/healthz" {
			return healthAPI
		}
		return nativeAPI
	})}
}

// Serve takes connections from listener until Shutdown, and then returns nil.
func (s *Server) Serve(listener net.Listener) error { return s.http.Serve(listener) }

// Shutdown closes the listeners, answers waiting receives with nothing, and
// waits until the requests under way have their replies or ctx ends.
func (s *Server) Shutdown(ctx context.Context) error { return s.http.Shutdown(ctx) }
