package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/server"
)

// shutdownGrace is how long a client that has stalled can hold up a stop.
const shutdownGrace = 5 * time.Second

func serveCommand() *cobra.Command {
	var acceptLoss bool
	command := configured(&cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server until SIGTERM or SIGINT. It logs to standard error.

Each flag but --yes is also a variable and a key of the file: --public-url,
BOBBIN_PUBLIC_URL and public_url. Flags win, then variables.

A plan or a declaration that would expire stored messages or delete copies is
left out, and the log says what would go. To consent, start once with --yes.`,
	}, func(command *cobra.Command, settings *config.Config) error {
		settings.AcceptLoss = acceptLoss
		return serve(command.Context(), settings, nil)
	})
	command.Flags().BoolVar(&acceptLoss, "yes", false, "let this start's plans and declarations expire messages and delete copies")
	return command
}

// serve runs until ctx ends. If followed is not nil, the node is a read-only copy of that server.
func serve(ctx context.Context, settings *config.Config, followed admin.LogSource) (err error) {
	defer runtime.KeepAlive(tuneRuntime())
	settings.Engine.Memory = limitMemory(ctx, settings.MemoryBytes)
	log := newLogger(settings)
	settings.Engine.Logger, settings.Server.Logger = log, log
	for _, warning := range settings.Warnings {
		log.Warn().Str(warning.Kind, warning.Subject).Msg(warning.Message)
	}
	secure := reloadingTLS(ctx, settings, log)
	// The name is resolved once, so that the address which is checked for being
	// loopback is the same one that is bound.
	address, err := net.ResolveTCPAddr("tcp", settings.Listen)
	if err != nil {
		return settings.Blame("listen", err)
	}

	node, err := openNode(settings)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	s := &service{settings: settings, node: node, log: log, exposure: exposure{address: address, tls: secure != nil, insecure: settings.Insecure}}
	if followed != nil {
		var stopFollowing func() error
		ctx, stopFollowing = startFollowing(ctx, node, followed, log)
		defer func() { err = errors.Join(err, stopFollowing()) }()
		if !settings.IsGiven("listen") {
			<-ctx.Done()
			return nil
		}
	}
	// A follower or a node of a cluster gets its keys from elsewhere, which can take
	// long. It listens meanwhile so as to answer /healthz, and refuses all else.
	settings.Server.Held = s.clustered() || followed != nil
	if !settings.Server.Held {
		if err := s.prepare(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	settings.Server.Insecure = settings.Insecure
	s.server, err = server.New(node, settings.Server)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return err
	}
	return s.serveUntilDone(ctx, listener, secure)
}

// service is a node with its HTTP server, from start to stop.
type service struct {
	settings *config.Config
	node     *engine.Node
	server   *server.Server
	log      zerolog.Logger
	exposure exposure
}

func (s *service) clustered() bool { return s.settings.Engine.Cluster != nil }

// prepare does all that must come before the first request. It fails if the
// server would be open to the network with no key.
func (s *service) prepare(ctx context.Context) error {
	if err := s.loadCatalog(ctx); err != nil {
		return err
	}
	if err := s.makeFirstKey(); err != nil {
		return err
	}
	s.exposure.keys = s.node.HasKeys()
	warning, err := s.exposure.check()
	if err != nil {
		return err
	}
	if warning != "" {
		s.log.Warn().Msg(warning)
	}
	if !config.HasOperator(s.node) {
		s.log.Warn().Msg("the default account has no admin key, so nobody can manage accounts; declare one in the configuration file")
	}
	return nil
}

// loadCatalog returns once the node knows its accounts and keys, the declared ones included.
func (s *service) loadCatalog(ctx context.Context) error {
	if s.clustered() {
		return joinAndDeclare(ctx, s.node, s.settings, s.log)
	}
	if s.settings.Engine.Standby {
		return s.node.Join(ctx)
	}
	if err := s.settings.DeclareTenants(s.node, s.log); err != nil {
		return err
	}
	return s.settings.DeclareQueues(ctx, s.node, s.log)
}

func (s *service) serveUntilDone(ctx context.Context, listener net.Listener, secure *tls.Config) (err error) {
	failed := make(chan error, 2)
	go func() { failed <- s.server.ServeTLS(listener, secure) }()
	go func() {
		if s.clustered() {
			s.log.Info().Stringer("address", listener.Addr()).Str("node", s.settings.Engine.Cluster.Node).Msg("joining the cluster")
		}
		if s.settings.Server.Held {
			if err := s.prepare(ctx); err != nil {
				failed <- err
				return
			}
		}
		s.server.Release()
		s.log.Info().Stringer("address", listener.Addr()).Str("data", s.settings.Data).Str("plan", s.settings.Plan).
			Bool("tls", s.exposure.tls).Bool("keys", s.exposure.keys).Msg("serving")
	}()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.log.Info().Msg("stopping")
	if ctx.Err() != nil { // A start that a signal has cut short is no failure.
		err = nil
	}
	if s.clustered() {
		drain(s.node, s.log)
	}
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := s.server.Shutdown(grace); err != nil {
		s.log.Warn().Err(err).Msg("some connections did not finish in time")
	}
	return err
}

// exposure is who could reach the server, and what would stand in their way.
type exposure struct {
	address             *net.TCPAddr
	keys, tls, insecure bool
}

func (e exposure) check() (warning string, refusal error) {
	switch {
	case e.address.IP.IsLoopback() || (e.keys && e.tls):
		return "", nil
	case e.keys:
		return "keys and messages cross the network in the clear; give --tls-cert and --tls-key, unless a proxy ends TLS", nil
	case e.insecure:
		return "the server asks for no key, so whoever can reach its address can read and delete every message", nil
	}
	return "", fmt.Errorf("%s is not a loopback address and the server has no key, so whoever reached it could read and delete every message. "+
		"Serve on 127.0.0.1 and run `bobbin key create --role admin`, or declare a key in the file of --config, or give --insecure", e.address)
}
