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

// serve runs a follower if it is given a server to follow.
func serve(ctx context.Context, settings *config.Config, followed engine.LogSource) (err error) {
	defer runtime.KeepAlive(tuneRuntime())
	settings.Engine.Memory = limitMemory(ctx, settings.MemoryBytes)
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

	node, err := openNode(settings, secure)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	r := &run{settings: settings, node: node, log: log, exposure: exposure{address: address, tls: secure != nil, insecure: settings.Insecure}}
	if followed != nil {
		var stopFollowing func() error
		ctx, stopFollowing = startFollowing(ctx, node, followed, log)
		defer func() { err = errors.Join(err, stopFollowing()) }()
		if !settings.IsGiven("listen") {
			<-ctx.Done()
			return nil
		}
	}
	// A follower, or a node of a cluster, may wait long for its keys, and answers /healthz meanwhile.
	settings.Server.Held = r.clustered() || followed != nil
	if !settings.Server.Held {
		if err := r.prepare(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	settings.Server.Insecure = settings.Insecure
	r.server, err = server.New(node, settings.Server)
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
	return r.serveUntilDone(ctx, listener)
}

// run is one of `bobbin serve`.
type run struct {
	settings *config.Config
	node     *engine.Node
	server   *server.Server
	log      zerolog.Logger
	exposure exposure
}

func (r *run) clustered() bool { return r.settings.Engine.Cluster != nil }

// prepare is what must come before the first request.
func (r *run) prepare(ctx context.Context) (err error) {
	if r.clustered() {
		err = join(ctx, r.node, r.settings, r.log)
	} else if r.settings.Engine.Follower {
		err = r.node.Join(ctx)
	} else if err = r.settings.DeclareTenants(r.node, r.log); err == nil {
		err = r.settings.DeclareQueues(ctx, r.node, r.log)
	}
	if err != nil {
		return err
	}
	if err := r.makeFirstKey(); err != nil {
		return err
	}
	r.exposure.keys = r.node.HasKeys()
	if warning, err := r.exposure.judge(); err != nil {
		return err
	} else if warning != "" {
		r.log.Warn().Msg(warning)
	}
	if !config.HasOperator(r.node) {
		r.log.Warn().Msg("the default account has no admin key, so nobody can manage accounts; declare one in the configuration file")
	}
	return nil
}

func (r *run) serveUntilDone(ctx context.Context, listener net.Listener) (err error) {
	failed := make(chan error, 2)
	go func() { failed <- r.server.Serve(listener) }()
	go func() {
		if r.clustered() {
			r.log.Info().Stringer("address", listener.Addr()).Str("node", r.settings.Engine.Cluster.Node).Msg("joining the cluster")
		}
		if r.settings.Server.Held {
			if err := r.prepare(ctx); err != nil {
				failed <- err
				return
			}
		}
		r.server.Release()
		r.log.Info().Stringer("address", listener.Addr()).Str("data", r.settings.Data).Str("plan", r.settings.Plan).
			Bool("tls", r.exposure.tls).Bool("keys", r.exposure.keys).Msg("serving")
	}()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	r.log.Info().Msg("stopping")
	if ctx.Err() != nil {
		err = nil
	}
	if r.clustered() {
		drain(r.node, r.log)
	}
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := r.server.Shutdown(grace); err != nil {
		r.log.Warn().Err(err).Msg("some connections did not finish in time")
	}
	return err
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
