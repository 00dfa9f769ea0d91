package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

const (
	// drainNotice is how long /readyz fails before the listener closes, so that a balancer can notice.
	drainNotice = time.Second
	// declareWait is how long a spool that has no primary can hold up a start.
	declareWait  = 10 * time.Second
	declareRetry = 200 * time.Millisecond
)

func openNode(settings *config.Config) (node *engine.Node, err error) {
	if cluster := settings.Engine.Cluster; cluster != nil {
		cluster.Listener, err = net.Listen("tcp", settings.PeerListen)
		if err != nil {
			return nil, fmt.Errorf("cannot listen for peers; to bind another address than they dial, give --peer-listen: %w", err)
		}
		cluster.HasCertificates = settings.Certificate != nil
	}
	return engine.Open(settings.Data, settings.Engine)
}

// joinAndDeclare waits for the cluster, and then makes what the configuration declares.
func joinAndDeclare(ctx context.Context, node *engine.Node, settings *config.Config, log zerolog.Logger) error {
	if err := node.Join(ctx); err != nil {
		return err
	}
	if err := retryWhileUnavailable(ctx, func() error { return settings.DeclareTenants(node, log) }); err != nil {
		return err
	}
	declared := make(chan error, 1)
	go func() {
		declared <- retryWhileUnavailable(ctx, func() error { return settings.DeclareQueues(ctx, node, log) })
	}()
	select {
	case err := <-declared:
		return err
	case <-time.After(declareWait):
		log.Warn().Msg("a spool has no primary; its declared queues will be made once it has")
		go func() {
			if err := <-declared; err != nil && ctx.Err() == nil {
				log.Error().Err(err).Msg("a declared queue could not be made")
			}
		}()
		return nil
	}
}

// retryWhileUnavailable repeats a declaration, which is idempotent, through an
// election or a race with another node that declares the same.
func retryWhileUnavailable(ctx context.Context, try func() error) error {
	for {
		err := try()
		if kind := fault.KindOf(err); kind != fault.Unavailable && kind != fault.Unconfirmed {
			return err
		}
		select {
		case <-time.After(declareRetry):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// drain fails /readyz and hands this node's spools to other nodes, ahead of a stop.
func drain(node *engine.Node, log zerolog.Logger) {
	notice := time.After(drainNotice)
	if err := node.Cluster().Drain(context.Background()); err != nil {
		log.Warn().Err(err).Msg("the other nodes will elect primaries instead")
	}
	<-notice
}
