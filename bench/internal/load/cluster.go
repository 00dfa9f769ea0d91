package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	defaultName = "default" // of the account and of its spool
	statusPause = 50 * time.Millisecond
)

// alongside is the traffic that a refill must share the cluster with.
var alongside = shape{producers: 4, consumers: 4, batch: 100, rate: 10_000}

func asAdmin[T any](address string, call func(client.Admin) (T, error)) (result T, err error) {
	c, err := client.New(httpURL(address), client.Options{Attempts: 1})
	if err != nil {
		return result, err
	}
	defer c.Close()
	return call(c.Admin())
}

// settledPrimary returns the place of the default spool's primary. It fails
// unless every node has a current copy, and the primary has no cause to move.
func settledPrimary(ctx context.Context, address string, nodes int) (int, error) {
	spool, err := asAdmin(address, func(admin client.Admin) (client.SpoolReplicas, error) {
		return admin.Replicas(ctx, defaultName, defaultName)
	})
	if err != nil {
		return 0, err
	}
	behind := slices.ContainsFunc(spool.Members, func(m client.Member) bool { return !m.Voting || !m.Current })
	if spool.Settled && !behind && len(spool.Members) == nodes {
		for place := range nodes {
			if spool.Primary == nodeName(place) && spool.Primary == spool.Nodes[0] {
				return place, nil
			}
		}
	}
	return 0, fmt.Errorf("the replicas have not settled: %+v", spool)
}

// refill wipes a follower of a backlog, and starts it again while another queue
// has traffic. The audit then takes the backlog from that node's own copy.
func refill(ctx context.Context, t *trial) ([]figure, error) {
	s := t.server
	if err := t.fill(ctx, 1); err != nil {
		return nil, err
	}
	primary, err := s.awaitSettled(ctx, s.addresses[0])
	if err != nil {
		return nil, err
	}
	wiped := s.nodes[(primary+1)%len(s.nodes)]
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
	sender := s.processes[primary]
	stopWatching := watchPeak(func() float64 { return sender.usage().resident })
	start := time.Now()
	if err = s.launchNode(wiped); err == nil {
		_, err = s.awaitSettled(ctx, s.addresses[primary])
	}
	took, primaryPeak := time.Since(start), stopWatching()
	stopTraffic()
	if err := cmp.Or(err, flowing.Wait()); err != nil {
		return nil, err
	}
	figures := []figure{
		{"refill, ms", took.Seconds() * 1e3},
		{"resident MB at most, refilled node", s.processes[wiped.Place].usage().residentAtMost / megabyte},
		{"resident MB at most, primary", primaryPeak / megabyte},
		{"disk MB, refilled node", diskBytes(wiped.Dir) / megabyte},
		{p99Unit, other.sendMicros(0.99)},
	}
	if err := cmp.Or(other.drain(ctx), s.movePrimary(ctx, wiped)); err != nil {
		return nil, err
	}
	t.queue, err = connectNative(ctx, httpURL(wiped.Address), s.queueName)
	if err != nil {
		return nil, err
	}
	defer t.queue.Close()
	return figures, t.drain(ctx)
}

func (s *server) awaitSettled(ctx context.Context, address string) (primary int, err error) {
	err = s.await(ctx, statusPause, func(ctx context.Context) (err error) {
		primary, err = settledPrimary(ctx, address, len(s.nodes))
		return err
	})
	return primary, err
}

// wipe returns once the primary has noticed the loss.
func (s *server) wipe(ctx context.Context, node Node, primary string) error {
	s.killNode(node.Place)
	if err := os.RemoveAll(node.Dir); err != nil {
		return err
	}
	return s.await(ctx, statusPause, func(ctx context.Context) error {
		if _, err := settledPrimary(ctx, primary, len(s.nodes)); err == nil {
			return errors.New("the lost node still counts as current")
		}
		return ctx.Err()
	})
}

func (s *server) movePrimary(ctx context.Context, to Node) error {
	return s.await(ctx, statusPause, func(ctx context.Context) error {
		spool, err := asAdmin(to.Address, func(admin client.Admin) (client.SpoolReplicas, error) {
			return admin.MovePrimary(ctx, defaultName, defaultName, to.Name())
		})
		if err == nil && spool.Primary != to.Name() {
			return fmt.Errorf("the primary is still %s", spool.Primary)
		}
		return err
	})
}
