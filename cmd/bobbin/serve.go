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
	"github.com/bobbin-queue/bobbin/server"
)

// shutdownGrace is how long a client that has stalled can hold up a stop.
const shutdownGrace = 5 * time.Second

func serveCommand() *cobra.Command {
	return configured(&cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server until SIGTERM or SIGINT. It logs to standard error.

Each flag is also a variable and a key of the file: --public-url,
BOBBIN_PUBLIC_URL and public_url. Flags win, then variables.`,
	}, func(command *cobra.Command, settings *config.Config) error { return serve(command.Context(), settings) })
}

func serve(ctx context.Context, settings *config.Config) (err error) {
	defer runtime.KeepAlive(tuneRuntime())
	log := newLogger(settings)
	settings.Engine.Logger, settings.Server.Logger = log, log
	for _, warning := range settings.Warnings {
		log.Warn().Str(warning.Kind, warning.Subject).Msg(warning.Message)
	}
	secure := reloadingTLS(ctx, settings, log)
	// It is resolved once, so that the address which is judged is the one which is bound.
	address, err := net.ResolveTCPAddr("tcp", settings.Listen)
	if err != nil {
		return settings.Blame("listen", err)
	}

	node, err := engine.Open(settings.Data, settings.Engine)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	if err := settings.Declare(context.WithoutCancel(ctx), node, log); err != nil {
		return err
	}
	if warning, err := (exposure{address: address, keys: node.HasKeys(), tls: secure != nil, insecure: settings.Insecure}).judge(); err != nil {
		return err
	} else if warning != "" {
		log.Warn().Msg(warning)
	}
	if !config.HasOperator(node) {
		log.Warn().Msg("the default account has no admin key, so nobody can manage accounts; declare one in the configuration file")
	}

	s, err := server.New(node, settings.Server)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	log.Info().Stringer("address", listener.Addr()).Str("data", settings.Data).Str("plan", settings.Plan).
		Bool("tls", secure != nil).Bool("keys", node.HasKeys()).Msg("serving")
	return serveUntilDone(ctx, s, listener, log)
}

// exposure is who could reach the server, and what would stand in their way.
type exposure struct {
	address             *net.TCPAddr
	keys, tls, insecure bool
}

func (e exposure) judge() (warning string, refusal error) {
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

func serveUntilDone(ctx context.Context, s *server.Server, listener net.Listener, log zerolog.Logger) error {
	failed := make(chan error, 1)
	go func() { failed <- s.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Info().Msg("stopping")
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := s.Shutdown(grace); err != nil {
		log.Warn().Err(err).Msg("some connections did not finish in time")
	}
	return nil
}
