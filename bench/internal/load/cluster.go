package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	defaultName    = "default" // of the account and of its spool
	statusInterval = 50 * time.Millisecond
)

// alongside is the traffic that a refill must share the cluster with.
var alongside = shape{producers: 4, consumers: 4, batch: 100, rate: 10_000}

// settledPrimary returns the index of the default spool's primary. It fails
// unless every node has a current replica, and the primary has no cause to move.
func settledPrimary(ctx context.Context, address string, nodes int) (int, error) {
	var spool client.SpoolReplicas
	err := fleet.WithClient(httpURL(address), "", func(c *client.Client) (err error) {
		spool, err = c.Admin().Replicas(ctx, defaultName, defaultName)
		return err
	})
	if err != nil {
		return 0, err
	}
	behind := slices.ContainsFunc(spool.Members, func(m client.Member) bool { return !m.Voting || !m.Current })
	if spool.Settled && !behind && len(spool.Members) == nodes {
		for index := range nodes {
			if spool.Primary == fleet.NodeName(index) && spool.Primary == spool.Nodes[0] {
				return index, nil
			}
		}
	}
	return 0, fmt.Errorf("the replicas have not settled: %+v", spool)
}

// refill times the sending of a snapshot. It loads a backlog, deletes a follower's
// data, and starts that node again while another queue has traffic. It then makes
// the node the primary, so that the audit reads the backlog from the new replica.
func refill(ctx context.Context, t *trial) ([]figure, error) {
	s := t.server
	if err := t.fill(ctx, 1); err != nil {
		return nil, err
	}
	primary, err := s.awaitSettled(ctx, s.addresses[0])
	if err != nil {
		return nil, err
	}
	wiped := s.Nodes[(primary+1)%len(s.Nodes)]
	queue, err := connectNative(ctx, httpURL(s.addresses[primary]), "alongside")
	if err != nil {
		return nil, err
	}
	defer queue.Close()
	if err := s.wipe(ctx, wiped, s.addresses[primary]); err != nil {
		return nil, err
	}

	other := newTraffic(queue, t.ledger.payloadBytes)
	var flowing errgroup.Group
	going, stopTraffic := context.WithCancel(ctx)
	flowing.Go(func() error { return other.flow(going, alongside) })
	stopWatching := watchPeak(func() float64 { return s.Nodes[primary].Usage().Resident })
	start := time.Now()
	err = wiped.Start()
	if err == nil {
		_, err = s.awaitSettled(ctx, s.addresses[primary])
	}
	took, primaryPeak := time.Since(start), stopWatching()
	stopTraffic()
	err = errors.Join(err, flowing.Wait())
	if err != nil {
		return nil, err
	}
	figures := []figure{
		{"refill, ms", took.Seconds() * 1e3},
		{"resident MB at most, refilled node", wiped.Usage().PeakResident / megabyte},
		{"resident MB at most, primary", primaryPeak / megabyte},
		{"disk MB, refilled node", wiped.DiskBytes() / megabyte},
		{p99Unit, other.sendMicros(0.99)},
	}
	if err := other.drain(ctx); err != nil {
		return nil, err
	}
	if err := s.movePrimary(ctx, wiped); err != nil {
		return nil, err
	}
	t.queue, err = connectNative(ctx, wiped.URL(), s.queueName)
	if err != nil {
		return nil, err
	}
	defer t.queue.Close()
	return figures, t.drain(ctx)
}

func (s *server) awaitSettled(ctx context.Context, address string) (primary int, err error) {
	err = s.await(ctx, statusInterval, func(ctx context.Context) (err error) {
		primary, err = settledPrimary(ctx, address, len(s.Nodes))
		return err
	})
	return primary, err
}

// wipe returns once the primary has noticed the loss.
func (s *server) wipe(ctx context.Context, node *fleet.Node, primary string) error {
	node.Kill()
	if err := os.RemoveAll(node.Data()); err != nil {
		return err
	}
	return s.await(ctx, statusInterval, func(ctx context.Context) error {
		if _, err := settledPrimary(ctx, primary, len(s.Nodes)); err == nil {
			return errors.New("the lost node still counts as current")
		}
		return ctx.Err()
	})
}

func (s *server) movePrimary(ctx context.Context, to *fleet.Node) error {
	return s.await(ctx, statusInterval, func(ctx context.Context) error {
		return fleet.WithClient(to.URL(), "", func(c *client.Client) error {
			spool, err := c.Admin().MovePrimary(ctx, defaultName, defaultName, to.Name)
			if err == nil && spool.Primary != to.Name {
				return fmt.Errorf("the primary is still %s", spool.Primary)
			}
			return err
		})
	})
}
