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

// createLoadQueues makes the queues that the probes and the loads use.
func (s *injector) createLoadQueues(ctx context.Context) error {
	for _, spool := range spools {
		err := s.retryOn(ctx, spool.name, func(ctx context.Context, c *client.Client) error {
			return createQueues(ctx, c, client.Settings{RetentionSeconds: new(60)}, probeQueue)
		})
		if err != nil {
			return err
		}
	}
	return s.retryOn(ctx, "", func(ctx context.Context, c *client.Client) error {
		settings := client.Settings{LeaseTimeoutSeconds: new(1), MaxRetries: new(65_535)}
		return createQueues(ctx, c, settings, idleQueue, bulkQueue, smallQueue)
	})
}

// purgeLoads frees the disks for the next round.
func (s *injector) purgeLoads(ctx context.Context) error {
	return s.retryOn(ctx, "", func(ctx context.Context, c *client.Client) error {
		if err := c.Purge(ctx, bulkQueue, client.PurgeOptions{}); err != nil {
			return err
		}
		return c.Purge(ctx, smallQueue, client.PurgeOptions{})
	})
}

func (s *injector) hang(context.Context) (activeFault, error) {
	n := s.shuffled()[0]
	resume, err := n.HangDisk()
	s.harm(n)
	return activeFault{n.Name, infallible(resume)}, err
}

func (s *injector) slowLinks(ctx context.Context) (activeFault, error) {
	n := s.shuffled()[0]
	restore := s.Network.Throttle(slowBytesPerSecond)
	producers := newLoad(ctx)
	producers.addBulkProducers(n)
	return activeFault{"with large batches through " + n.Name, infallible(producers.stop, restore)}, nil
}

func (s *injector) parkManyPolls(ctx context.Context) (activeFault, error) {
	pollers := newLoad(ctx)
	pollers.addPollers(s.Nodes, manyPolls)
	return activeFault{fmt.Sprint(manyPolls, " polls on each node"), infallible(pollers.stop)}, nil
}

// leaveAndReturn pauses a node, and resumes it before it returns. The probes that
// follow every fault then run while the node catches up, and still counts as harmed.
func (s *injector) leaveAndReturn(ctx context.Context) (activeFault, error) {
	paused, err := s.freeze(ctx)
	if err != nil {
		return activeFault{}, err
	}
	absence := shortestAbsence + s.upTo(longestAbsence-shortestAbsence)
	s.watch(ctx, absence)
	return activeFault{fmt.Sprintf("%s after %.1fs", paused.what, absence.Seconds()), infallible()}, paused.heal()
}

// leaseOnFullDisks leaves each disk only its reserve, and has a backlog leased
// and timed out again and again. It must still be possible to purge it.
func (s *injector) leaseOnFullDisks(ctx context.Context) (activeFault, error) {
	n := s.shuffled()[0]
	err := s.retryOn(ctx, "", func(ctx context.Context, c *client.Client) error {
		if err := sendSmall(ctx, c, leasedMessages); !hasStatus(err, http.StatusInsufficientStorage) {
			return err
		}
		return nil // The disks are full already.
	})
	if err != nil {
		return activeFault{}, err
	}
	empty, err := fillToReserve(s.Nodes)
	if err != nil {
		return activeFault{}, err
	}
	workers := newLoad(ctx)
	workers.addAbandoningWorkers(n)
	s.watch(ctx, leaseRounds*time.Second)
	workers.stop()
	if err := s.purgeLoads(ctx); err != nil {
		return activeFault{}, errors.Join(fmt.Errorf("no progress: a backlog on full disks cannot be purged: %w", err), empty())
	}
	return activeFault{"through " + n.Name, empty}, nil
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

// infallible makes a heal function of steps that cannot fail.
func infallible(steps ...func()) func() error {
	return func() error {
		for _, step := range steps {
			step()
		}
		return nil
	}
}
