package load

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

// withStandby runs a workload while a standby (`bobbin follow`) keeps up with Bobbin,
// and adds its lag to the figures. A peer runs the workload alone.
func withStandby(run func(context.Context, *trial) ([]figure, error)) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		s := t.server
		if s.system.binary == "" {
			return run(ctx, t)
		}
		standby, err := s.launchStandby()
		if err != nil {
			return nil, err
		}
		defer standby.Close()
		if err := s.awaitStandby(ctx, standby, 0); err != nil {
			return nil, err
		}

		var lags []float64
		var sampler errgroup.Group
		sampling, stop := context.WithCancel(ctx)
		sampler.Go(func() error {
			for {
				status, err := standby.Admin().Follower(ctx)
				lags = append(lags, status.LagSeconds*1e3)
				if err != nil || !fleet.Sleep(sampling, statusInterval) {
					return err
				}
			}
		})
		figures, err := run(ctx, t)
		stop()
		err = errors.Join(err, sampler.Wait())
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{"follower's lag p50, ms", Series{Runs: lags}.Median()}, figure{"follower's lag at most, ms", slices.Max(lags)})
		return figures, s.awaitStandby(ctx, standby, t.ledger.issued.Load())
	}
}

func (s *server) launchStandby() (*client.Client, error) {
	n, err := s.Add("standby", func(n *fleet.Node) (*exec.Cmd, error) {
		return exec.Command(s.system.binary, "follow", "--from", s.Nodes[0].URL(), "--data", n.Data(), "--listen", n.Address), nil
	})
	if err != nil {
		return nil, err
	}
	if err := n.Start(); err != nil {
		return nil, err
	}
	return client.New(n.URL(), client.Options{Attempts: 1})
}

// awaitStandby returns once the standby's copy of the queue has seen a number of messages come and go.
func (s *server) awaitStandby(ctx context.Context, standby *client.Client, messages uint64) error {
	return s.await(ctx, statusInterval, func(ctx context.Context) error {
		queue, err := standby.Queue(ctx, s.queueName)
		if stats := queue.Stats; err == nil && (stats.AckedTotal != int64(messages) || stats.Total != 0) {
			return fmt.Errorf("of %d messages, the standby has seen %d acked, and holds %d", messages, stats.AckedTotal, stats.Total)
		}
		return err
	})
}
