package chaos

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

// These loads keep a cluster busy, and their messages are not audited. They use
// queues of their own in the default spool.
const (
	idleQueue  = "idle"
	bulkQueue  = "bulk"
	smallQueue = "small"

	fewFiles = 1024
	// manyPolls is under a node's limit on connections, which is half its files, and
	// leaves room for the audited clients.
	manyPolls = 400

	slowBytesPerSecond = 100e6 / 8
	bulkProducers      = 4
	bulkBatchMessages  = 100
	bulkPayloadBytes   = 60_000

	smallPayloadBytes = 16
	fullBatch         = 1000
)

// load is a set of clients that each repeat a call until stop.
type load struct {
	ctx     context.Context
	cancel  context.CancelFunc
	clients sync.WaitGroup
	// unconfirmed counts the 500s.
	unconfirmed atomic.Int64
}

func newLoad(ctx context.Context) *load {
	l := new(load)
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

func (l *load) stop() {
	l.cancel()
	l.clients.Wait()
}

// add starts count clients of a node. After an error a client waits a second, and goes on.
func (l *load) add(n *fleet.Node, count int, call func(context.Context, *client.Client) error) {
	for range count {
		l.clients.Go(func() {
			// Only a malformed URL could make this fail.
			_ = fleet.WithClient(n.URL(), "", func(c *client.Client) error {
				l.repeat(c, call)
				return nil
			})
		})
	}
}

func (l *load) repeat(c *client.Client, call func(context.Context, *client.Client) error) {
	for l.ctx.Err() == nil {
		err := call(l.ctx, c)
		if hasStatus(err, http.StatusInternalServerError) {
			l.unconfirmed.Add(1)
		}
		if err != nil {
			fleet.Sleep(l.ctx, time.Second)
		}
	}
}

// addPollers parks long polls on each node. Those of a follower are passed on to the primary.
func (l *load) addPollers(nodes []*fleet.Node, each int) {
	for _, n := range nodes {
		l.add(n, each, func(ctx context.Context, c *client.Client) error {
			_, err := c.Receive(ctx, idleQueue, 5*time.Second)
			return err
		})
	}
}

// addBulkProducers sends batches of 6 MB that do not compress.
func (l *load) addBulkProducers(n *fleet.Node) {
	batch := make([]client.Message, bulkBatchMessages)
	for i := range batch {
		batch[i].Payload = make([]byte, bulkPayloadBytes)
		_, _ = rand.Read(batch[i].Payload) // It never fails.
	}
	l.add(n, bulkProducers, func(ctx context.Context, c *client.Client) error {
		_, err := c.SendBatch(ctx, bulkQueue, batch)
		return err
	})
}

// addAbandoningWorkers leases small messages, and lets each lease time out.
func (l *load) addAbandoningWorkers(n *fleet.Node) {
	l.add(n, 2, func(ctx context.Context, c *client.Client) error {
		_, err := c.ReceiveBatch(ctx, smallQueue, fullBatch, time.Second)
		return err
	})
}

// inParallel has a few clients each repeat a step, until it says that it is done.
func inParallel(ctx context.Context, step func(context.Context) (done bool, err error)) error {
	clients, ctx := errgroup.WithContext(ctx)
	for range 4 {
		clients.Go(func() (err error) {
			for done := false; !done && err == nil; {
				done, err = step(ctx)
			}
			return err
		})
	}
	return clients.Wait()
}

// sendSmall stores count messages of 16 bytes.
func sendSmall(ctx context.Context, c *client.Client, count int) error {
	batch := make([]client.Message, fullBatch)
	for i := range batch {
		batch[i].Payload = make([]byte, smallPayloadBytes)
	}
	var taken atomic.Int64
	return inParallel(ctx, func(ctx context.Context) (done bool, err error) {
		left := count - int(taken.Add(fullBatch)-fullBatch)
		if left <= 0 {
			return true, nil
		}
		_, err = c.SendBatch(ctx, smallQueue, batch[:min(left, fullBatch)])
		return false, err
	})
}

// createQueues makes those of the named queues that are missing.
func createQueues(ctx context.Context, c *client.Client, settings client.Settings, names ...string) error {
	for _, name := range names {
		_, err := c.CreateQueue(ctx, name, settings)
		if err != nil && client.KindOf(err) != "queue_exists" {
			return err
		}
	}
	return nil
}
