package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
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
	// Concurrency is how many handlers of a queue run at once: 1, the default, to 1,000.
	// A message is leased only when a handler is free for it.
	Concurrency int
	// Grace is how long handlers may go on after Work's context has ended,
	// before theirs end too (default 30 seconds).
	Grace time.Duration
	// Backoff delays the retry of a message whose handler failed, unless the
	// queue has a backoff of its own. With nil it is 1 second, doubling up to 5
	// minutes. A pointer to the zero value retries at once.
	Backoff *Backoff
	// UntilEmpty has Work return once no handler runs, and no message of the
	// queue is visible or delayed.
	UntilEmpty bool
	// Report, if set, is called once for each delivery, with a nil error if it
	// was acked, or settled by a handler that then returned nil. It is called with no id for a receive that will be tried again.
	// Calls do not overlap.
	Report func(id string, err error)
}

// Work calls handle for each message of a queue, and renews the lease while it
// runs. If the lease is lost, the handler's context ends. What it returns decides:
//
//   - nil acks the message. Acks that are ready together share a request.
//   - [Permanent] fails it for good, and [Snooze] has it come back later.
//   - Any other error, or a panic, nacks it.
//
// An error's text becomes the message's LastError. A handler may also settle its
// lease by itself, as with [Client.Commit], and Work then leaves the message alone.
//
// On a FIFO queue a group's messages run one at a time and in order, and a retry
// comes before the rest of its group. Groups run side by side.
//
// When ctx ends, Work takes no more messages, waits for its handlers and returns
// nil. A message is then released, which counts no retry, if its handler fails
// after the grace or with [context.Canceled].
//
// Once it has reached the server, Work outlasts any outage. It returns an error
// if receives are refused, as when the queue is deleted or the key revoked.
func (c *Client) Work(ctx context.Context, queue string, options WorkOptions, handle func(context.Context, Delivery) error) error {
	options.Concurrency = cmp.Or(options.Concurrency, 1)
	options.Grace = cmp.Or(options.Grace, defaultGrace)
	options.Backoff = cmp.Or(options.Backoff, &defaultBackoff)
	if err := options.validate(); err != nil {
		return err
	}
	w := &worker{client: c, queue: queue, options: options, handle: handle, busy: make(chan struct{}, options.Concurrency)}
	w.groups.last = map[string]chan struct{}{}
	w.acks = acker{client: c, running: &w.handlers, done: func(id string, err error) { w.finish(id, settled("acked", nil, err)) }}
	_, err := w.sample(ctx)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // A stop is no error.
	} else if err != nil {
		return err
	}
	stopping, stop := context.WithCancel(ctx)
	polling, endPolling := outlive(stopping, abandonAfter)
	defer endPolling()
	handling, endHandling := outlive(stopping, options.Grace)
	defer endHandling()
	defer w.handlers.Wait()
	defer stop()
	w.stopping, w.polling, w.handling = stopping, polling, handling
	return w.receiveAll()
}

// Handler does the work of one message; see [Client.Work].
type Handler = func(context.Context, Delivery) error

// WorkQueues is Work for several queues at once, each with its own handler. The
// options hold for each queue apart. If one must stop with an error, all stop.
func (c *Client) WorkQueues(ctx context.Context, options WorkOptions, handlers map[string]Handler) error {
	if len(handlers) == 0 {
		return errors.New("there is no queue to work on")
	}
	if report := options.Report; report != nil {
		var oneAtATime sync.Mutex
		options.Report = func(id string, err error) {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			report(id, err)
		}
	}
	workers, ctx := errgroup.WithContext(ctx)
	for queue, handle := range handlers {
		workers.Go(func() error { return c.Work(ctx, queue, options, handle) })
	}
	return workers.Wait()
}

func (o WorkOptions) validate() error {
	if o.Concurrency < 1 || o.Concurrency > maxConcurrency {
		return fmt.Errorf("the concurrency must be from 1 to %d, not %d", maxConcurrency, o.Concurrency)
	}
	if o.Grace < 0 {
		return errors.New("the grace cannot be negative")
	}
	return o.Backoff.validate()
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

	// stopping ends receiving. A receive under way may go on until polling ends,
	// and a handler until handling does.
	stopping, polling, handling context.Context
	// busy holds a token for each handler that runs, or that a receive is to feed.
	busy     chan struct{}
	handlers sync.WaitGroup
	acks     acker
	groups   groupLocks
	latest   atomic.Pointer[queueSample]
	reportMu sync.Mutex
}

// queueSample is what a worker has read of its queue.
type queueSample struct {
	clock            serverClock
	leaseTimeout     time.Duration
	fifo, hasBackoff bool
}

func (s *queueSample) outdated() bool { return time.Since(s.clock.ours) > resampleAfter }

func (w *worker) report(id string, err error) {
	if w.options.Report != nil {
		w.reportMu.Lock()
		defer w.reportMu.Unlock()
		w.options.Report(id, err)
	}
}

// finish frees the handler of a message that is settled, or finds it another.
func (w *worker) finish(id string, err error) {
	w.report(id, err)
	sample := w.latest.Load()
	if sample.fifo && !sample.outdated() && w.stopping.Err() == nil {
		w.handlers.Go(w.receiveNext)
		return
	}
	<-w.busy
}

func (w *worker) sample(ctx context.Context) (Stats, error) {
	asked := time.Now()
	queue, err := w.client.Queue(ctx, w.queue)
	if err != nil {
		return Stats{}, err
	}
	w.latest.Store(&queueSample{
		clock:        serverClock{ours: asked, theirs: queue.Stats.SampledAt},
		leaseTimeout: queue.Settings.leaseTimeout(),
		fifo:         queue.Settings.isFIFO(),
		hasBackoff:   queue.Settings.hasBackoff(),
	})
	return queue.Stats, nil
}

func (w *worker) receiveAll() error {
	var failed bool
	for w.awaitFreeHandler() {
		// After an outage the server may be another, with another clock.
		empty, err := w.receive(failed || w.latest.Load().outdated())
		failed = err != nil
		switch {
		case empty || w.stopping.Err() != nil:
			return nil //nolint:nilerr // A stop is no error.
		case isFinal(err):
			return err
		case failed:
			w.report("", err)
			sleep(w.stopping, pauseAfterFail)
		}
	}
	return nil
}

// awaitFreeHandler reserves a handler. It returns false at a stop.
func (w *worker) awaitFreeHandler() bool {
	select {
	case w.busy <- struct{}{}:
	case <-w.stopping.Done():
	}
	return w.stopping.Err() == nil
}

// receive polls for the handler that is reserved and, unless the queue is FIFO,
// for all others that are free. It reports a queue as empty only under UntilEmpty.
func (w *worker) receive(resample bool) (empty bool, err error) {
	if resample {
		if _, err := w.sample(w.stopping); err != nil {
			<-w.busy
			return false, err
		}
	}
	reserved, fifo := 1, w.latest.Load().fifo
	for !fifo && len(w.busy) < cap(w.busy) { // Nobody else adds tokens.
		w.busy <- struct{}{}
		reserved++
	}
	idle := len(w.busy) == reserved
	wait := workerWait
	if w.options.UntilEmpty {
		wait = emptyingWait
	}
	deliveries, err := w.client.ReceiveBatch(w.polling, w.queue, reserved, wait)
	for _, d := range deliveries {
		w.start(d)
	}
	for range reserved - len(deliveries) {
		<-w.busy
	}
	if err != nil || len(deliveries) > 0 || !w.options.UntilEmpty || !idle {
		return false, err
	}
	// A backoff or a rate limit also leaves a receive with nothing.
	stats, err := w.sample(w.stopping)
	return err == nil && stats.Visible+stats.Delayed == 0, err
}

// isFinal reports whether Bobbin refused a call, and would only refuse it again.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && !refusal.FromProxy && refusal.Status < http.StatusInternalServerError && !refusal.transient()
}

// start gives a delivery to the handler that was reserved for it.
func (w *worker) start(d Delivery) {
	w.handlers.Go(func() {
		needsAck, err := w.process(d)
		if needsAck {
			w.acks.add(d)
		} else {
			w.finish(d.ID, err)
		}
	})
}

// process runs the handler, and settles its message unless that is to be acked.
func (w *worker) process(d Delivery) (needsAck bool, err error) {
	sample := w.latest.Load()
	running, endJob := beginJob(d.Lease)
	lease := heldLease{w.client, d.Lease, sample.clock, sample.leaseTimeout, running}
	failure := context.Canceled
	lost := lease.keepDuring(w.handling, d.LeaseExpiresAt, func(ctx context.Context) {
		if sample.fifo {
			unlock := w.groups.lock(d.Group)
			defer unlock()
		}
		if w.stopping.Err() == nil && ctx.Err() == nil {
			failure = w.call(ctx, d)
		}
	})
	endJob()
	switch {
	case running.settled.Load():
		return false, settled("settled by its handler", failure, nil)
	case failure == nil: // Finished work is worth an ack, as the lease may have been renewed with the reply lost.
		return true, nil
	case lost != nil:
		return false, lost
	}
	return false, w.giveBack(d, failure)
}

// giveBack settles a message whose handler has returned an error.
func (w *worker) giveBack(d Delivery, failure error) error {
	ctx := context.WithoutCancel(w.handling) // The client's attempts bound these calls.
	snooze, snoozed := errors.AsType[snoozeError](failure)
	_, permanent := errors.AsType[permanentError](failure)
	switch {
	case snoozed:
		return settled("released", failure, w.client.Release(ctx, d.Lease, min(max(0, time.Duration(snooze)), longestSnooze)))
	case w.handling.Err() != nil || (w.stopping.Err() != nil && errors.Is(failure, context.Canceled)):
		return settled("released", failure, w.client.Release(ctx, d.Lease, 0))
	case permanent:
		return settled("failed", failure, w.client.FailWith(ctx, d.Lease, failure.Error()))
	}
	return settled("nacked", failure, w.client.NackWith(ctx, d.Lease, Failure{failure.Error(), w.backoff(ctx, d)}))
}

// backoff returns the worker's, or nil if the queue has its own. It reads the
// queue anew, as a backoff is often set just when messages are failing.
func (w *worker) backoff(ctx context.Context, d Delivery) *time.Duration {
	if *w.options.Backoff == (Backoff{}) {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, workerWait)
	defer cancel()
	_, _ = w.sample(brief) // If it fails, the last sample will do.
	if w.latest.Load().hasBackoff {
		return nil
	}
	return new(w.options.Backoff.delay(d.Retries))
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
