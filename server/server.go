// Package server serves a node's queues over HTTP.
//
// Each API is a front end that only translates: the rules of queues live in
// package engine.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/native"
	"github.com/bobbin-queue/bobbin/server/internal/push"
	"github.com/bobbin-queue/bobbin/server/internal/sns"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
	"github.com/bobbin-queue/bobbin/server/internal/web"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// Options configure a Server. The zero value is ready to use.
type Options struct {
	// Logger gets the server's own errors, and never a client's (default: silent).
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

	// PushAllow are the loopback and private addresses and networks that the server may
	// push to. A node that has no keys and listens only on loopback needs none.
	PushAllow []string
	// PushTLS, unless it is nil, configures the server's calls to https URLs.
	PushTLS *tls.Config

	SQS SQSOptions
	// SignEnvelopes signs what an SNS topic delivers to a queue, as is always done for a URL.
	SignEnvelopes bool
	Zaqar         ZaqarLimits
	// ZaqarConfirmation has a new Zaqar subscription get nothing until it is confirmed.
	ZaqarConfirmation bool
}

// SQSOptions configure the SQS API.
type SQSOptions struct {
	// Region goes into ARNs (default us-east-1).
	Region string
	// NoCoolDowns lets a queue be purged twice, or deleted and created, within a minute.
	NoCoolDowns bool
}

// Validate reports every option that New would refuse.
func (o Options) Validate() error {
	_, siteErr := o.site()
	_, pushErr := o.pushNetworks()
	return errors.Join(siteErr, pushErr, web.CheckConnections(o.MaxConnections), sqs.Options(o.SQS).Check(), zaqar.Limits(o.Zaqar).Check())
}

func (o Options) site() (access.Site, error) {
	return access.NewSite(o.PublicURL, o.AllowedHosts, o.TrustedProxies, o.Insecure)
}

func (o Options) pushNetworks() ([]netip.Prefix, error) {
	return web.ParseNetworks("a network to push to", o.PushAllow)
}

// Server is an HTTP server over one node. It asks for a key once the node has any,
// and relays the requests for spools that another node serves.
type Server struct {
	node *engine.Node
	gate *access.Gate
	http *web.Server
	held atomic.Bool

	native    *native.API
	sqs       *sqs.API
	sns       *sns.API
	zaqar     *zaqar.API
	endpoints map[string]web.FrontEnd

	pusher *push.Pusher
	// listening is set by the first Serve. Until then the pusher's guard does not know who can reach the server.
	listening   atomic.Bool
	startPusher sync.Once

	metrics *prometheus.Registry
	// scraping keeps many scrapes at once from taking more than one core.
	scraping sync.Mutex
}

// connectionsPerPush keeps the calls that the server makes to a small part of its open files.
const connectionsPerPush = 4

// New returns a server, unless an option is invalid. The caller still owns the
// node, and closes it after Shutdown.
func New(node *engine.Node, options Options) (*Server, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	site, _ := options.site() // Validate has checked it.
	log := options.Logger
	gate := access.NewGate(node, site, sqs.Options(options.SQS).RegionOrDefault(), log)
	polls := web.NewPolls(options.MaxConnections, node.Memory())
	allowed, _ := options.pushNetworks() // Validate has checked them.
	destinations := &push.Guard{Network: push.SystemNetwork{}, Allowed: allowed, HasKeys: node.HasKeys}
	door := aws.NewDoor(node, gate)
	s := &Server{
		node:    node,
		gate:    gate,
		sns:     sns.New(node, gate, door, destinations, log),
		zaqar:   zaqar.New(node, gate, destinations, log, zaqar.Limits(options.Zaqar), options.ZaqarConfirmation),
		metrics: prometheus.NewRegistry(),
	}
	var sign sqs.Signer
	if options.SignEnvelopes {
		sign = s.sns.Sign
	}
	s.sqs = sqs.New(node, gate, door, polls, log, sqs.Options(options.SQS), sign)
	s.pusher = push.New(node, push.Options{
		Guard: destinations, Forms: map[string]push.Form{sns.FormName: s.sns.Form(), zaqar.FormName: s.zaqar.Form()},
		MaxCalls: polls.Connections() / connectionsPerPush, TLS: options.PushTLS, Log: log,
	})
	s.native = native.New(node, gate, polls, s.pusher, log, zaqar.Limits(options.Zaqar))
	s.endpoints = map[string]web.FrontEnd{
		healthPath:          endpoint{s.native, s.serveHealth},
		"/readyz":           endpoint{s.native, s.serveReady},
		"/metrics":          endpoint{s.native, s.serveMetrics},
		"/openapi.yaml":     endpoint{s.native, serveOpenAPI},
		sns.CertificatePath: endpoint{s.native, s.serveCertificate},
	}
	s.http = web.NewServer(web.Options{
		Route: s.route, Tenant: s.tenantOf, PathPrefix: site.PathPrefix(),
		Polls: polls, Memory: node.Memory(), Relay: node.Cluster().Relay(), Log: log,
	})
	s.metrics.MustRegister(s.http, s.pusher, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if relay := node.Cluster().Relay(); relay != nil {
		destinations.NoteListener(relay.Addr(), false)
	}
	s.held.Store(true)
	if !options.Held {
		s.Release()
	}
	return s, nil
}

// Release ends Options.Held, so that the server takes requests from clients and from other nodes.
func (s *Server) Release() {
	wasHeld := s.held.Swap(false)
	s.pushIfReady()
	if !wasHeld || s.http.Relay == nil {
		return
	}
	go func() {
		if err := s.http.ServePeers(); err != nil {
			s.http.Log.Error().Err(err).Msg("no longer taking requests from other nodes")
		}
	}()
}

// Serve takes connections from listener until Shutdown, and then returns nil.
func (s *Server) Serve(listener net.Listener) error { return s.ServeTLS(listener, nil) }

// ServeTLS is Serve for HTTPS, or for HTTP if config is nil. The config must not offer
// HTTP/2. It is faster than Serve with a listener from tls.NewListener.
func (s *Server) ServeTLS(listener net.Listener, config *tls.Config) error {
	s.pusher.Guard.NoteListener(listener.Addr(), true)
	s.listening.Store(true)
	s.pushIfReady()
	return s.http.Serve(listener, config)
}

func (s *Server) pushIfReady() {
	if s.listening.Load() && !s.held.Load() {
		s.startPusher.Do(s.pusher.Start)
	}
}

// Shutdown closes the listeners, answers waiting receives with nothing, and
// waits until the requests under way have their replies or ctx ends. Pushes
// under way have two seconds to finish.
func (s *Server) Shutdown(ctx context.Context) error {
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(s.pusher.Stop)
	return s.http.Shutdown(ctx)
}

// ShowEvent returns an event as the native API shows it.
func ShowEvent(e engine.Event) client.Event { return native.EventShape(e) }
