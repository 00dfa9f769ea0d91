package load

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
)

// followed runs a workload while a log-shipping follower keeps up with Bobbin,
// and adds its lag to the figures. A peer runs the workload alone.
func followed(run func(context.Context, *trial) ([]figure, error)) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		s := t.server
		if s.system.binary == "" {
			return run(ctx, t)
		}
		follower, err := s.launchFollower()
		if err != nil {
			return nil, err
		}
		defer follower.Close()
		if err := s.awaitFollower(ctx, follower, 0); err != nil {
			return nil, err
		}

		var lags []float64
		var sampler errgroup.Group
		sampling, stop := context.WithCancel(ctx)
		sampler.Go(func() error {
			for {
				status, err := follower.Admin().Follower(ctx)
				lags = append(lags, status.LagSeconds*1e3)
				if err != nil || !sleep(sampling, statusPause) {
					return err
				}
			}
		})
		figures, err := run(ctx, t)
		stop()
		if err := errors.Join(err, sampler.Wait()); err != nil {
			return nil, err
		}
		figures = append(figures, figure{"follower's lag p50, ms", Series{Runs: lags}.Median()}, figure{"follower's lag at most, ms", slices.Max(lags)})
		return figures, s.awaitFollower(ctx, follower, t.ledger.issued.Load())
	}
}

func (s *server) launchFollower() (*client.Client, error) {
	addresses, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	p, err := startProcess(exec.Command(s.system.binary, "follow",
		"--from", httpURL(s.addresses[0]), "--data", filepath.Join(s.dir, "follower"), "--listen", addresses[0]))
	if err != nil {
		return nil, err
	}
	s.processes = append(s.processes, p)
	return client.New(httpURL(addresses[0]), client.Options{Attempts: 1})
}

// awaitFollower returns once its copy of the queue has seen a number of messages come and go.
func (s *server) awaitFollower(ctx context.Context, follower *client.Client, messages uint64) error {
	return s.await(ctx, statusPause, func(ctx context.Context) error {
		queue, err := follower.Queue(ctx, s.queueName)
		if stats := queue.Stats; err == nil && (stats.AckedTotal != int64(messages) || stats.Total != 0) {
			return fmt.Errorf("of %d messages, the follower has seen %d acked, and holds %d", messages, stats.AckedTotal, stats.Total)
		}
		return err
	})
}
