package chaos

import (
	"context"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

// These are the steps of the scenarios that stalls.go lists.

const shortestRetentionSeconds = 60

func (*stallRun) rest(ctx context.Context) error {
	fleet.Sleep(ctx, troubleLength)
	return nil
}

func (r *stallRun) pauseFollower(ctx context.Context) error {
	const pollersEach = 10
	r.load.addPollers(r.Nodes[:2], pollersEach)
	follower := r.Nodes[2]
	follower.Signal(syscall.SIGSTOP)
	fleet.Sleep(ctx, longestAbsence)
	follower.Signal(syscall.SIGCONT)
	return r.rest(ctx)
}

func (r *stallRun) hangPrimary(ctx context.Context) error {
	resume, err := r.Nodes[0].HangDisk()
	if err != nil {
		return err
	}
	defer resume()
	return r.rest(ctx)
}

func (r *stallRun) slowLinks(ctx context.Context) error {
	r.Network.Throttle(slowBytesPerSecond) // It lasts as long as the cluster.
	r.load.addBulkProducers(r.Nodes[0])
	return r.rest(ctx)
}

func (r *stallRun) parkManyPolls(ctx context.Context) error {
	r.load.addPollers(r.Nodes, manyPolls)
	return r.rest(ctx)
}

func (r *stallRun) loadBacklog(ctx context.Context) error {
	return sendSmall(ctx, r.client, r.messages)
}

func (r *stallRun) loadAndAge(ctx context.Context) error {
	if err := r.loadBacklog(ctx); err != nil {
		return err
	}
	fleet.Sleep(ctx, shortestRetentionSeconds*time.Second)
	return nil
}

// loadAndLease gives each batch a timeout that ends at about the same moment, so
// that all the leases end together.
func (r *stallRun) loadAndLease(ctx context.Context) error {
	began := time.Now()
	if err := r.loadBacklog(ctx); err != nil {
		return err
	}
	// Leasing takes about as long as sending did.
	end := time.Now().Add(2*time.Since(began) + 2*time.Second)
	var timeout, leased atomic.Int64
	return inParallel(ctx, func(ctx context.Context) (done bool, err error) {
		seconds := max(1, int(time.Until(end).Seconds()))
		if previous := timeout.Swap(int64(seconds)); previous != int64(seconds) {
			if err := r.client.UpdateQueue(ctx, smallQueue, "", client.Settings{LeaseTimeoutSeconds: &seconds}); err != nil {
				return true, err
			}
		}
		deliveries, err := r.client.ReceiveBatch(ctx, smallQueue, fullBatch, 0)
		total := leased.Add(int64(len(deliveries)))
		return len(deliveries) == 0 || total >= int64(r.messages), err
	})
}

func (r *stallRun) expire(ctx context.Context) error {
	settings := client.Settings{RetentionSeconds: new(shortestRetentionSeconds)}
	if err := r.client.UpdateQueue(ctx, smallQueue, "", settings); err != nil {
		return err
	}
	return r.awaitNone(ctx, stored)
}

func (r *stallRun) purge(ctx context.Context) error {
	return r.client.Purge(ctx, smallQueue, client.PurgeOptions{})
}

func (r *stallRun) deleteQueue(ctx context.Context) error {
	return r.client.DeleteQueue(ctx, smallQueue, "")
}

func (r *stallRun) awaitLeases(ctx context.Context) error { return r.awaitNone(ctx, pending) }

func (r *stallRun) redrive(ctx context.Context) error {
	if _, err := r.client.StartRedrive(ctx, smallQueue, client.RedriveTerms{Destination: bulkQueue}); err != nil {
		return err
	}
	return r.awaitNone(ctx, stored)
}

func stored(stats client.Stats) int64  { return stats.Total }
func pending(stats client.Stats) int64 { return stats.Pending }

// awaitNone waits until one count of the backlog is 0.
func (r *stallRun) awaitNone(ctx context.Context, count func(client.Stats) int64) error {
	const limit = 30 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the backlog is still there after %s", limit))
	defer cancel()
	for fleet.Sleep(ctx, 100*time.Millisecond) {
		queue, err := r.client.Queue(ctx, smallQueue)
		if err != nil || count(queue.Stats) == 0 {
			return err
		}
	}
	return context.Cause(ctx)
}
