// Command tour uses every feature for jobs on a keyless server with no queues, and then
// checks what it was promised. Give it one node of a cluster, and kill the primary once
// it has printed "working".
//
//	BOBBIN_URL=http://127.0.0.1:9324 go run ./server/client/examples/tour
package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	orders, tenants     = 100, 3
	queueCap, tenantCap = 4, 2
	tickEvery           = time.Second
	trace               = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
)

type tour struct {
	*client.Client
	url string

	mu sync.Mutex
	// running counts the handlers at work, by tenant and under "" in all. Busiest has the peaks.
	running, busiest map[string]int
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("passed")
}

func run() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	t := &tour{url: cmp.Or(os.Getenv("BOBBIN_URL"), "http://127.0.0.1:9324"), running: map[string]int{}, busiest: map[string]int{}}
	t.Client, err = client.New(t.url, client.Options{})
	if err != nil {
		return err
	}
	defer t.Close()
	for _, step := range []func(context.Context) error{t.setUp, t.work, t.checkCommits, t.checkCaps, t.checkReminders, t.checkTicks, t.checkScans} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *tour) setUp(ctx context.Context) error {
	for name, settings := range map[string]client.Settings{
		"orders": {LeaseTimeoutSeconds: new(3), MaxPending: new(queueCap), MaxPendingPerGroup: new(tenantCap)},
		"scans":  {MaxMessageBytes: new(1 << 20), Paused: new(true)},

		"invoices": {}, "mails": {}, "reminders": {}, "ticks": {},
	} {
		if _, err := t.CreateQueue(ctx, name, settings); err != nil {
			return err
		}
	}
	if _, err := t.SetSchedule(ctx, "ticks", client.Schedule{Name: "often", Cron: "@every " + tickEvery.String()}); err != nil {
		return err
	}
	// The large scan is sent first, but the one through SQS is urgent.
	if _, err := t.Send(ctx, "scans", client.Message{Payload: bytes.Repeat([]byte("x"), 1<<20)}); err != nil {
		return err
	}
	return t.sendThroughSQS(ctx)
}

// work sends the orders and handles them, until none is left.
func (t *tour) work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	working, stop := context.WithCancel(ctx)
	defer stop()
	group.Go(func() error {
		return t.Work(working, "orders", client.WorkOptions{Concurrency: 16, Backoff: &client.Backoff{}}, t.handle)
	})
	group.Go(func() error {
		defer stop()
		if err := t.produce(ctx); err != nil {
			return err
		}
		for ; ; time.Sleep(50 * time.Millisecond) {
			queue, err := t.Queue(ctx, "orders")
			if err != nil || queue.Stats.Total == 0 {
				return err
			}
		}
	})
	return group.Wait()
}

func (t *tour) produce(ctx context.Context) error {
	for n := range orders {
		if n == orders/4 {
			fmt.Println("working")
		}
		order := client.Message{Payload: fmt.Append(nil, n), Group: fmt.Sprint("tenant-", n%tenants), Priority: n % 10, Headers: client.Headers{"traceparent": trace}}
		// However often a tenant orders, it gets one reminder next month.
		reminder := client.Message{UniqueKey: order.Group, DeliverAt: time.Now().AddDate(0, 1, 0)}
		if _, err := t.Commit(ctx, client.Commit{Send: []client.Outgoing{{Queue: "orders", Message: order}, {Queue: "reminders", Message: reminder}}}); err != nil {
			return err
		}
		time.Sleep(40 * time.Millisecond)
	}
	return nil
}

func (t *tour) handle(ctx context.Context, d client.Delivery) error {
	t.count(d.Group, +1)
	time.Sleep(150 * time.Millisecond)
	t.count(d.Group, -1)
	if d.Priority == 0 && d.LastError == "" {
		return errors.New("the bank is busy")
	}
	next := client.Message{Payload: d.Payload, Headers: d.Headers}
	_, err := t.Commit(ctx, client.Commit{Ack: []string{d.Lease}, Send: []client.Outgoing{{Queue: "invoices", Message: next}, {Queue: "mails", Message: next}}})
	return err
}

func (t *tour) count(tenant string, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range []string{tenant, ""} {
		t.running[key] += change
		t.busiest[key] = max(t.busiest[key], t.running[key])
	}
}
