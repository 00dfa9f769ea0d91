package load

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	applicationProducers = 2
	applicationWorkers   = 2
	handlersEach         = 1000
	// applicationAhead makes the flow steady: producers are far quicker than workers.
	applicationAhead = 20_000
)

// application uses the Go client as a program would, with its default retries:
// producers that gather batches under idempotency keys, and workers with a
// handler for each message. Peers have no such client, and run cycle100.
func application(ctx context.Context, t *trial) ([]figure, error) {
	s := t.server
	if s.system.url == nil {
		return timed(cycle100)(ctx, t)
	}
	c, err := client.New(s.system.url(s.addresses[0]), client.Options{})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	figures, err := t.during(ctx, t.acked.Load, func() error {
		group, ctx := errgroup.WithContext(ctx)
		working, stop := context.WithCancel(ctx)
		defer stop()
		for range applicationWorkers {
			group.Go(func() error { return t.work(working, c) })
		}
		for range applicationProducers {
			group.Go(func() error {
				defer stop()
				return t.addAll(ctx, c.Producer(s.queueName))
			})
		}
		return group.Wait()
	})
	if err != nil {
		return nil, err
	}
	return figures, t.drain(ctx)
}

func (t *trial) addAll(ctx context.Context, producer *client.Producer) error {
	for !t.stopped.Load() && ctx.Err() == nil {
		if acked := t.acked.Load(); t.ledger.issued.Load()-acked > applicationAhead {
			time.Sleep(time.Millisecond)
			continue
		}
		var payload [1][]byte
		if _, err := producer.Add(ctx, client.Message{Payload: t.ledger.issue(payload[:], t.limit)[0]}); err != nil {
			return err
		}
	}
	return producer.Flush(ctx)
}

func (t *trial) work(ctx context.Context, c *client.Client) error {
	var failure error
	options := client.WorkOptions{Concurrency: handlersEach, Report: func(_ string, err error) {
		if err == nil {
			t.acked.Add(1)
		} else if ctx.Err() == nil { // At the stop, what has just arrived is released.
			failure = cmp.Or(failure, err)
		}
	}}
	err := c.Work(ctx, t.server.queueName, options, func(_ context.Context, d client.Delivery) error {
		t.ledger.checkOff([]uint64{t.ledger.identify(d.Payload)})
		return nil
	})
	return cmp.Or(err, failure)
}
