package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	maxConcurrency = maxBatchMessages
	defaultGrace   = 30 * time.Second

	// A worker's polls are short, so that a stop can wait one out: hanging up
	// could lose a reply, and strand its messages until their leases end.
	workerWait     = time.Second
	emptyingWait   = 100 * time.Millisecond
	abandonAfter   = 3 * workerWait
	resampleAfter  = time.Minute
	pauseAfterFail = time.Second
)

// WorkOptions configure [Client.Work]. The zero value is ready to use.
type WorkOptions struct {
	// Concurrency is how many handlers run at once: 1, the default, to 1,000.
	// A message is leased only when a handler is free for it.
	Concurrency int
	// Grace is how long handlers may go on after Work's context has ended,
	// before theirs end too (default 30 seconds).
	Grace time.Duration
	// UntilEmpty has Work return once no handler runs, and no message of the
	// queue is visible or delayed.
	UntilEmpty bool
	// Report, if set, is called once for each delivery, with a nil error if it
	// was acked. It is called with no id for a receive that will be tried again.
	// Calls do not overlap.
	Report func(id string, err error)
}

// Work calls handle for each message of a queue, and renews the lease while it
// runs. A nil error acks the message, and any other, or a panic, nacks it. If
// the lease is lost, the handler's context ends. Acks that are ready together
// share a request.
//
// When ctx ends, Work takes no more messages, waits for its handlers and returns
// nil. A message is then released, which counts no retry, if its handler fails
// after the grace or with [context.Canceled].
//
// Once it has reached the server, Work outlasts any outage. It returns an error
// if receives are refused, as when the queue is deleted or the key revoked.
func (c *Client) Work(ctx context.Context, queue string, options WorkOptions, handle func(context.Context, Delivery) error) error {
	options.Concurrency, options.Grace = cmp.Or(options.Concurrency, 1), cmp.Or(options.Grace, defaultGrace)
	if options.Concurrency < 1 || options.Concurrency > maxConcurrency {
		return fmt.Errorf("the concurrency must be from 1 to %d, not %d", maxConcurrency, options.Concurrency)
	} else if options.Grace < 0 {
		return errors.New("the grace cannot be negative")
	}
	w := &worker{client: c, queue: queue, options: options, handle: handle, busy: make(chan struct{}, options.Concurrency)}
	w.acks = acker{client: c, running: &w.handlers, done: func(id string, err error) { w.finish(id, settled("acked", nil, err)) }}
	if _, err := w.sample(ctx); err != nil && !errors.Is(err, ctx.Err()) {
		return err
	}
	stopping, stop := context.WithCancel(ctx)
	handling, release := outlive(stopping, options.Grace)
	defer release()
	defer w.handlers.Wait()
	defer stop()
	w.stopping, w.handling = stopping, handling
	return w.receiveAll()
}

// outlive returns a context that ends a while after its parent.
func outlive(parent context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	forget := context.AfterFunc(parent, func() {
		sleep(ctx, by)
		cancel()
	})
	return ctx, func() {
		forget()
		cancel()
	}
}

type worker struct {
	client  *Client
	queue   string
	options WorkOptions
	handle  func(context.Context, Delivery) error

	// stopping ends receiving, and handling ends a grace later.
	stopping, handling context.Context
	// busy holds a token for each handler that runs, or that a receive is to feed.
	busy     chan struct{}
	handlers sync.WaitGroup
	acks     acker
	// clock belongs to the receiving goroutine.
	clock    serverClock
	reportMu sync.Mutex
}

func (w *worker) report(id string, err error) {
	if w.options.Report != nil {
		w.reportMu.Lock()
		defer w.reportMu.Unlock()
		w.options.Report(id, err)
	}
}

// finish frees the handler of a message that is settled.
func (w *worker) finish(id string, err error) {
	w.report(id, err)
	<-w.busy
}

func (w *worker) sample(ctx context.Context) (Stats, error) {
	asked := time.Now()
	queue, err := w.client.Queue(ctx, w.queue)
	if err == nil {
		w.clock = serverClock{ours: asked, theirs: queue.Stats.SampledAt}
	}
	return queue.Stats, err
}

func (w *worker) receiveAll() error {
	polling, release := outlive(w.stopping, abandonAfter)
	defer release()
	for {
		free := w.reserve()
		if free == 0 {
			return nil
		}
		deliveries, empty, err := w.receive(polling, free)
		for _, d := range deliveries {
			lease := heldLease{w.client, d.Lease, w.clock}
			w.handlers.Go(func() {
				if err := w.process(d, lease); err != nil {
					w.finish(d.ID, err)
				} else {
					w.acks.add(d)
				}
			})
		}
		for range free - len(deliveries) {
			<-w.busy
		}
		switch {
		case empty || w.stopping.Err() != nil:
			return nil
		case isFinal(err):
			return err
		case err != nil:
			w.report("", err)
			w.clock = serverClock{} // The server may come back with another.
			sleep(w.stopping, pauseAfterFail)
		}
	}
}

// reserve waits for a free handler, and takes all that are. It returns 0 at a stop.
func (w *worker) reserve() (free int) {
	select {
	case w.busy <- struct{}{}:
	case <-w.stopping.Done():
	}
	if w.stopping.Err() != nil {
		return 0
	}
	for free = 1; len(w.busy) < cap(w.busy); free++ { // Nobody else adds tokens.
		w.busy <- struct{}{}
	}
	return free
}

// receive reports a queue as empty only under UntilEmpty.
func (w *worker) receive(ctx context.Context, count int) (deliveries []Delivery, empty bool, err error) {
	if time.Since(w.clock.ours) > resampleAfter {
		if _, err := w.sample(w.stopping); err != nil {
			return nil, false, err
		}
	}
	wait := workerWait
	if w.options.UntilEmpty {
		wait = emptyingWait
	}
	deliveries, err = w.client.ReceiveBatch(ctx, w.queue, count, wait)
	if err != nil || len(deliveries) > 0 || !w.options.UntilEmpty || count < cap(w.busy) {
		return deliveries, false, err
	}
	// A backoff or a rate limit also leaves a receive with nothing.
	stats, err := w.sample(w.stopping)
	return nil, err == nil && stats.Visible+stats.Delayed == 0, err
}

// isFinal reports whether the same call would only be refused again.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status < fasthttp.StatusInternalServerError &&
		refusal.Status != fasthttp.StatusTooManyRequests && refusal.Status != fasthttp.StatusRequestTimeout
}

// process returns nil if the message is to be acked, and settles any other.
func (w *worker) process(d Delivery, lease heldLease) error {
	failure := context.Canceled
	if w.stopping.Err() == nil {
		lost := lease.keepDuring(w.handling, d.LeaseExpiresAt, func(ctx context.Context) { failure = w.call(ctx, d) })
		// Finished work is worth an ack, as the lease may have been renewed with the reply lost.
		if failure == nil {
			return nil
		} else if lost != nil {
			return lost
		}
	}
	ctx := context.WithoutCancel(w.handling) // The client's attempts bound these calls.
	if w.handling.Err() != nil || (w.stopping.Err() != nil && errors.Is(failure, context.Canceled)) {
		return settled("released", failure, w.client.Release(ctx, d.Lease, 0))
	}
	return settled("nacked", failure, w.client.Nack(ctx, d.Lease))
}

func (w *worker) call(ctx context.Context, d Delivery) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the handler panicked: %v", value)
		}
	}()
	return w.handle(ctx, d)
}

func settled(how string, failure, refusal error) error {
	switch {
	case refusal != nil && failure != nil:
		return fmt.Errorf("not %s: %w, after: %w", how, refusal, failure)
	case refusal != nil:
		return fmt.Errorf("not %s: %w", how, refusal)
	case failure != nil:
		return fmt.Errorf("%s: %w", how, failure)
	}
	return nil
}
