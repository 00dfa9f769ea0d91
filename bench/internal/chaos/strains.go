package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

// The faults of this file break nothing outright. They make a part slow, full or
// late, which must not take the rest down.

const (
	shortestAbsence, longestAbsence = 8 * time.Second, 10 * time.Second
	// leasedMessages time out once a second, for leaseRounds.
	leasedMessages = 50_000
	leaseRounds    = 4
)

// prepareStrains makes the queues that the probes and the loads use.
func (s *storm) prepareStrains(ctx context.Context) error {
	for _, spool := range spools {
		err := s.persistOn(ctx, spool.name, func(ctx context.Context, c *client.Client) error {
			return createQueues(ctx, c, client.Settings{RetentionSeconds: new(60)}, probeQueue)
		})
		if err != nil {
			return err
		}
	}
	return s.persistOn(ctx, "", func(ctx context.Context, c *client.Client) error {
		settings := client.Settings{LeaseTimeoutSeconds: new(1), MaxRetries: new(65_535)}
		return createQueues(ctx, c, settings, idleQueue, bulkQueue, smallQueue)
	})
}

// purgeLoads frees the disks for the next round.
func (s *storm) purgeLoads(ctx context.Context) error {
	return s.persistOn(ctx, "", func(ctx context.Context, c *client.Client) error {
		if err := c.Purge(ctx, bulkQueue, client.PurgeOptions{}); err != nil {
			return err
		}
		return c.Purge(ctx, smallQueue, client.PurgeOptions{})
	})
}

func (s *storm) hang(context.Context) (injury, error) {
	n := s.shuffled()[0]
	resume, err := n.HangDisk()
	s.harm(n)
	return injury{n.Name, infallible(resume)}, err
}

func (s *storm) slowLinks(ctx context.Context) (injury, error) {
	n := s.shuffled()[0]
	restore := s.Network.Throttle(slowBytesPerSecond)
	producers := newLoad(ctx)
	producers.addBulkProducers(n)
	return injury{"with large batches through " + n.Name, infallible(producers.stop, restore)}, nil
}

func (s *storm) crowd(ctx context.Context) (injury, error) {
	pollers := newLoad(ctx)
	pollers.addPollers(s.Nodes, crowdSize)
	return injury{fmt.Sprint(crowdSize, " polls on each node"), infallible(pollers.stop)}, nil
}

// leaveAndReturn is over when it returns. The watch that follows every fault
// then covers the node's catching up, during which it still counts as harmed.
func (s *storm) leaveAndReturn(ctx context.Context) (injury, error) {
	paused, err := s.freeze(ctx)
	if err != nil {
		return injury{}, err
	}
	absence := shortestAbsence + s.upTo(longestAbsence-shortestAbsence)
	s.watch(ctx, absence)
	return injury{fmt.Sprintf("%s after %.1fs", paused.what, absence.Seconds()), infallible()}, paused.cure()
}

// leaseOnFullDisks leaves each disk only its reserve, and has a backlog leased
// and timed out again and again. It must still be possible to purge it.
func (s *storm) leaseOnFullDisks(ctx context.Context) (injury, error) {
	n := s.shuffled()[0]
	err := s.persistOn(ctx, "", func(ctx context.Context, c *client.Client) error {
		if err := sendSmall(ctx, c, leasedMessages); !hasStatus(err, http.StatusInsufficientStorage) {
			return err
		}
		return nil // The disks are full already.
	})
	if err != nil {
		return injury{}, err
	}
	empty, err := fillToReserve(s.Nodes)
	if err != nil {
		return injury{}, err
	}
	workers := newLoad(ctx)
	workers.addDeserters(n)
	s.watch(ctx, leaseRounds*time.Second)
	workers.stop()
	if err := s.purgeLoads(ctx); err != nil {
		return injury{}, errors.Join(fmt.Errorf("no progress: a backlog on full disks cannot be purged: %w", err), empty())
	}
	return injury{"through " + n.Name, empty}, nil
}

func fillToReserve(nodes []*fleet.Node) (empty func() error, err error) {
	var each []func() error
	empty = func() (err error) {
		for _, emptyOne := range each {
			err = errors.Join(err, emptyOne())
		}
		return err
	}
	for _, n := range nodes {
		emptyOne, err := n.LeaveFree(smallDiskReserve)
		if err != nil {
			return nil, errors.Join(err, empty())
		}
		each = append(each, emptyOne)
	}
	return empty, nil
}

// infallible makes a cure of steps that cannot fail.
func infallible(steps ...func()) func() error {
	return func() error {
		for _, step := range steps {
			step()
		}
		return nil
	}
}
