package load

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	spreadQueues = 100_000
	maxWaiting   = 4_000_000
)

// spreadQueue sends each message to one of many queues, at random, and receives
// from them in the same order.
type spreadQueue struct {
	nativeQueue
	names   []string
	waiting chan int32
}

// manyQueues is cycle1 over a spreadQueue.
func manyQueues(ctx context.Context, t *trial) ([]figure, error) {
	q, err := t.spread(ctx, min(cmp.Or(t.config.Messages, spreadQueues), spreadQueues), 2*maxWaiting)
	if err != nil {
		return nil, err
	}
	t.queue, t.ahead = q, maxWaiting
	figures, err := t.measure(ctx, cycle1)
	if err != nil {
		return nil, err
	}
	figures = append(figures, figure{"resident MB", t.server.Usage().Resident / megabyte})
	return figures, t.drainWith(ctx, shape{consumers: 128, batch: 1})
}

// spread makes the queues of a spreadQueue, which can have so many receives waiting.
func (t *trial) spread(ctx context.Context, queues, receives int) (spreadQueue, error) {
	q := spreadQueue{t.queue.(nativeQueue), make([]string, queues), make(chan int32, receives)}
	var group errgroup.Group
	group.SetLimit(256)
	for i := range q.names {
		q.names[i] = "queue-" + strconv.Itoa(i)
		group.Go(func() error {
			_, err := q.CreateQueue(ctx, q.names[i], client.Settings{})
			return err
		})
	}
	return q, group.Wait()
}

func (q spreadQueue) at(index int32) nativeQueue { return nativeQueue{q.Client, q.names[index]} }

func (q spreadQueue) Send(ctx context.Context, payloads [][]byte) error {
	index := rand.Int32N(int32(len(q.names)))
	err := q.at(index).Send(ctx, payloads)
	q.waiting <- index
	return err
}

func (q spreadQueue) Receive(ctx context.Context, count int, visit func([]byte)) ([]string, error) {
	select {
	case index := <-q.waiting:
		return q.at(index).Receive(ctx, count, visit)
	case <-time.After(PollWait):
		return nil, nil
	}
}
