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
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/console"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
	"github.com/bobbin-queue/bobbin/server/internal/web"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// Options configure a Server. The zero value is ready to use.
type Options struct {
	// Logger hears of the server's own faults, never of a client's (default: silent).
	Logger zerolog.Logger

	// PublicURL is where clients reach the server, such as a load balancer's. It
	// starts the URLs of SQS queues (default: the request's scheme and Host). If it
	// has a path, every route is served both with that prefix and without.
	PublicURL string
	// AllowedHosts are the names that the server answers to, or "*" for any,
	// beside addresses, localhost and that of PublicURL. With none, a node that
	// has keys answers to any, and one that has not to names without a dot or
	// under .localhost, .internal or .test.
	AllowedHosts []string
	// TrustedProxies are the addresses and networks whose X-Forwarded-For and
	// X-Forwarded-Proto are believed. A node that has no keys refuses what any
	// other proxy has forwarded from another machine.
	TrustedProxies []string
	// Insecure has a node that has no keys take requests from any proxy, and
	// answer to names under .local and .svc as well.
	Insecure bool
	// MaxConnections is from 2 to 20,000, which is the default, and is lowered to
	// half the limit on open files. Half of them may wait in a receive.
	MaxConnections int
	// Held has the server answer 503 to all but /healthz until Release, as a node
	// of a cluster must until it has joined.
	Held bool

	SQS   SQSOptions
	Zaqar ZaqarLimits
}

// SQSOptions configure the SQS API.
type SQSOptions struct {
	// Region goes into ARNs (default us-east-1).
	Region string
	// NoCoolDowns lets a queue be purged twice, or deleted and created, within a minute.
	NoCoolDowns bool
}

// Validate reports the first option that New would refuse.
func (o Options) Validate() error {
	_, err := o.site()
	return cmp.Or(err, web.CheckConnections(o.MaxConnections), sqs.Options(o.SQS).Check(), zaqar.Limits(o.Zaqar).Check())
}

func (o Options) site() (access.Site, error) {
	return access.NewSite(o.PublicURL, o.AllowedHosts, o.TrustedProxies, o.Insecure)
}

// Server is an HTTP server over one node. It asks for a key once the node has any,
// and passes on the requests for spools that another node serves.
type Server struct {
	http *web.Server
	held atomic.Bool
	// released starts taking requests from other nodes.
	released func()
}

// New returns a server, unless an option is invalid. The caller still owns the
// node, and closes it after Shutdown.
func New(node *engine.Node, options Options) (*Server, error) {
	site, err := options.site()
	if err := cmp.Or(err, options.Validate()); err != nil {
		return nil, err
	}
	gate := access.NewGate(node, site, sqs.Options(options.SQS).RegionOrDefault(), options.Logger)
	polls := web.NewPolls(web.ConnectionsWithin(node.Memory(), options.MaxConnections))
	nativeAPI := native.New(node, gate, polls, options.Logger)
	sqsAPI := sqs.New(node, gate, polls, options.Logger, sqs.Options(options.SQS))
	zaqarAPI := zaqar.New(node, gate, options.Logger, zaqar.Limits(options.Zaqar))
	healthAPI := health{FrontEnd: nativeAPI, node: node, gate: gate}
	metricsAPI := newMetrics(nativeAPI, node, gate)
	choose := func(request web.Head) web.FrontEnd {
		switch {
		case strings.HasPrefix(request.Path, "/v1/spools") || strings.HasPrefix(request.Path, "/admin/") || request.Path == native.WhoAmIPath:
			return nativeAPI
		case request.Path == "/healthz":
			return healthAPI
		case request.Path == "/readyz":
			return ready{nativeAPI, node}
		case request.Path == "/metrics":
			return metricsAPI
		case request.Path == openAPIPath:
			return openAPI{nativeAPI}
		case console.Serves(request):
			return console.Files{FrontEnd: nativeAPI}
		case zaqar.Serves(request.Path):
			return zaqarAPI
		case request.Path == "/": // Without an action it is Zaqar's list of versions.
			return cmp.Or[web.FrontEnd](sqsAPI.FrontEnd(request), zaqarAPI)
		}
		return cmp.Or[web.FrontEnd](sqsAPI.FrontEnd(request), nativeAPI)
	}
	s := new(Server)
	s.held.Store(options.Held)
	s.http = web.NewServer(polls, node.Relay(), options.Logger, func(request web.Head) web.FrontEnd {
		if s.held.Load() && request.Path != "/healthz" {
			return starting{choose(request)}
		}
		return choose(request)
	})
	s.http.LimitMemory(node.Memory())
	s.http.PathPrefix = site.PathPrefix()
	s.http.Payer = func(header *fasthttp.RequestHeader) string { return payerOf(node, header) }
	metricsAPI.registry.MustRegister(s.http)
	s.released = sync.OnceFunc(func() {
		if node.Relay() == nil {
			return
		}
		go func() {
			if err := s.http.ServePeers(); err != nil {
				options.Logger.Error().Err(err).Msg("no longer taking requests from other nodes")
			}
		}()
	})
	if !options.Held {
		s.Release()
	}
	return s, nil
}

// Release ends Options.Held.
func (s *Server) Release() {
	s.held.Store(false)
	s.released()
}

// Serve takes connections from listener until Shutdown, and then returns nil.
// For HTTPS, give it one from tls.NewListener that does not offer HTTP/2.
func (s *Server) Serve(listener net.Listener) error { return s.http.Serve(listener) }

// Shutdown closes the listeners, answers waiting receives with nothing, and
// waits until the requests under way have their replies or ctx ends.
func (s *Server) Shutdown(ctx context.Context) error { return s.http.Shutdown(ctx) }

// ShowEvent returns an event as the native API shows it.
func ShowEvent(e engine.Event) client.Event { return native.EventShape(e) }
