package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/server/client"
)

func followCommand() *cobra.Command {
	var urls []string
	var credentials cli.Credentials
	command := configured(&cobra.Command{
		Use:   "follow",
		Short: "Keep a read-only copy of a server or a cluster",
		Long: `Keep a read-only copy of a server or a cluster, until SIGTERM or SIGINT.

It needs the operator's key, if the server has keys. With --listen it serves
browsing, stats and its lag, to the same keys. It takes the settings of serve.`,
		Example: "  bobbin follow --from https://queue.example:9324 --data ./copy --listen 127.0.0.1:9325",
	}, func(command *cobra.Command, settings *config.Config) error {
		settings.Engine.Standby = true
		if settings.Engine.Cluster != nil {
			return cli.Misuse("a follower is a lone node, and takes no --node or --peers")
		}
		followed, err := dialFollowed(urls, credentials)
		if err != nil {
			return err
		}
		if err := followed.checkKey(command.Context()); err != nil {
			return cli.Explain(err)
		}
		return serve(command.Context(), settings, followed)
	})
	command.Flags().StringSliceVar(&urls, "from", nil, "the server's `URL`, or with commas those of several nodes of its cluster")
	credentials.AddFlags(command.Flags())
	listen := command.Flags().Lookup("listen")
	listen.Usage, listen.DefValue = "`host:port` to serve reads on (default: none)", ""
	_ = command.MarkFlagRequired("from") // The flag exists.
	return command
}

// followed is the server or cluster that is copied. Its streams are read from one
// node, until a call fails and the next is chosen.
type followed struct {
	nodes  []client.Admin
	chosen atomic.Int64
}

func dialFollowed(urls []string, credentials cli.Credentials) (*followed, error) {
	options, err := credentials.Options()
	if err != nil {
		return nil, err
	}
	options.Attempts = 1 // A retry should go to the next node.
	if len(urls) == 0 {
		return nil, cli.Misuse("--from is empty")
	}
	f := new(followed)
	for _, url := range urls {
		c, err := client.New(url, options)
		if err != nil {
			return nil, cli.Misuse("--from: %v", err)
		}
		f.nodes = append(f.nodes, c.Admin())
	}
	return f, nil
}

// checkKey fails if the server refuses the key, so that a mistake shows at once. It
// passes if the server is down, since a follower must be able to start without it.
func (f *followed) checkKey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	_, err := f.nodes[0].Cluster(ctx)
	if refusal, ok := errors.AsType[*client.Error](err); ok && !refusal.FromProxy && refusal.Status < http.StatusInternalServerError {
		return err
	}
	return nil
}

func (f *followed) Log(ctx context.Context, spool uint64, query string) (io.ReadCloser, error) {
	chosen := f.chosen.Load()
	stream, err := f.nodes[chosen].Log(ctx, spool, query)
	if refusesKey(err) {
		return nil, fmt.Errorf("%w: %w", admin.ErrKeyRefused, err)
	}
	if err != nil {
		f.chosen.CompareAndSwap(chosen, (chosen+1)%int64(len(f.nodes)))
	}
	return stream, err
}

func refusesKey(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && !refusal.FromProxy && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
}

// startFollowing returns a context that also ends if the following does.
func startFollowing(ctx context.Context, node *engine.Node, source admin.LogSource, log zerolog.Logger) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer cancel()
		ended <- node.Standby().Follow(ctx, source)
	}()
	log.Info().Msg("following")
	go logLag(ctx, node, log)
	return ctx, func() error {
		cancel()
		return <-ended
	}
}

// logLag logs the lag whenever the follower has caught up, and once a minute.
func logLag(ctx context.Context, node *engine.Node, log zerolog.Logger) {
	wasCurrent, loggedAt := false, time.Now()
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		current, lag := true, time.Duration(0)
		for _, spool := range node.Standby().Following() {
			current, lag = current && spool.Current, max(lag, spool.Lag)
		}
		if (current && !wasCurrent) || time.Since(loggedAt) >= time.Minute {
			log.Info().Bool("current", current).Float64("lagSeconds", lag.Seconds()).Msg("the follower's lag")
			loggedAt = time.Now()
		}
		wasCurrent = current
	}
}
