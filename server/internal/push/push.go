// Package push posts messages to URLs, in a worker's place.
//
// It is one mechanism with three forms: push queues (queue.go), and the subscriptions of
// SNS and Zaqar, whose front ends each bring a Form. A push is an ordinary delivery, so
// the engine has its order, its attempts and its history.
//
// Each target has a worker on its spool's primary (worker.go). A receiver that is slow
// or dead costs little: a worker earns its calls one success at a time, pauses while
// none is answered, and meanwhile draws on a budget apart from the healthy ones'
// (budget.go). The Guard decides where a call may connect.
package push

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// FormProperty is the property of a subscription that names its Form.
const FormProperty = "push.form"

// Job is one attempt to push one message.
type Job struct {
	Account *engine.Account
	Spool   *engine.Spool
	Target  *engine.PushTarget
	*engine.Delivery
	Now time.Time
}

// IsNotice reports whether the message is one from Spool.Notify, and not a copy.
func (j *Job) IsNotice() bool { return j.Details == nil || j.Details.Sender == 0 }

// Form is how one kind of receiver is spoken to.
type Form interface {
	// Request returns what to post.
	Request(*Job) (http.Header, []byte, error)
	// Judge says what becomes of the message after an attempt.
	Judge(*Job, Result) Verdict
	// Rate bounds a target's calls a second, or is 0.
	Rate(*engine.PushTarget) int
}

// Verdict is what becomes of a message. The zero value is a retry after the queue's backoff.
type Verdict struct {
	Done bool
	// Delay, unless it is nil, takes the place of the backoff.
	Delay *time.Duration
	// GiveUp ends a subscription's attempts. Keep lets the message go to its dead-letter queue.
	GiveUp, Keep bool
}

// Options are what a Pusher is made of.
type Options struct {
	Guard *Guard
	// Forms are by the value of FormProperty.
	Forms map[string]Form
	// MaxCalls bounds the requests under way, and so the connections.
	MaxCalls int
	// TLS is nil to trust the system's certificates.
	TLS *tls.Config
	Log zerolog.Logger
}

// Pusher pushes for the spools that its node is the primary of.
type Pusher struct {
	Options
	node *engine.Node
	// transports are by what Guard.trusting says, so that no connection is reused once that has changed.
	transports       map[bool]*http.Transport
	healthy, suspect *budget
	counts           [outcomeCount]atomic.Int64

	// taking ends when no more is to be leased, and calling when the calls under way are to be cut short.
	taking, calling         context.Context
	stopTaking, stopCalling context.CancelFunc
	running                 sync.WaitGroup

	mu      sync.Mutex
	workers map[workerKey]*worker
	// listing has the spools whose targets are being listed, and is true if that must be done again.
	listing map[*engine.Spool]bool
}

type workerKey struct {
	spool  *engine.Spool
	target string
}

// New returns a pusher that does nothing until Start.
func New(node *engine.Node, options Options) *Pusher {
	share := max(1, options.MaxCalls/2)
	p := &Pusher{
		Options: options, node: node, healthy: newBudget(share), suspect: newBudget(share),
		workers: map[workerKey]*worker{}, listing: map[*engine.Spool]bool{},
		transports: map[bool]*http.Transport{false: options.newTransport(share), true: options.newTransport(share)},
	}
	p.taking, p.stopTaking = context.WithCancel(context.Background())
	p.calling, p.stopCalling = context.WithCancel(context.Background())
	return p
}

// newTransport sets no Proxy, so none is taken from the environment: that would dial in the guard's place.
func (o Options) newTransport(maxIdle int) *http.Transport {
	return &http.Transport{
		DialContext: o.Guard.dial, TLSClientConfig: o.TLS, TLSHandshakeTimeout: 10 * time.Second, DisableCompression: true,
		MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: maxReplyBytes,
	}
}

func (p *Pusher) transport() *http.Transport { return p.transports[p.Guard.trusting()] }

// Start is called once. On a standby it does nothing.
func (p *Pusher) Start() {
	if p.node.Standby() == nil {
		p.spawn(func() { p.node.WatchPushes(p.taking, p.noteChange) })
	}
}

// spawn runs nothing once Stop has been called.
func (p *Pusher) spawn(run func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taking.Err() == nil {
		p.running.Go(run)
	}
}

// stopGrace is how long the calls under way may go on after Stop.
const stopGrace = 2 * time.Second

// Stop lets the calls under way finish for a moment, and gives back the messages of the others.
func (p *Pusher) Stop() {
	p.mu.Lock()
	p.stopTaking()
	p.mu.Unlock()
	defer time.AfterFunc(stopGrace, p.stopCalling).Stop()
	p.running.Wait()
	p.stopCalling()
	for _, transport := range p.transports {
		transport.CloseIdleConnections()
	}
}

// noteChange has a spool's targets listed, by one goroutine at a time.
func (p *Pusher) noteChange(account *engine.Account, spool *engine.Spool) {
	p.mu.Lock()
	_, underWay := p.listing[spool]
	p.listing[spool] = true
	p.mu.Unlock()
	if underWay {
		return
	}
	p.spawn(func() {
		for p.takeListing(spool) {
			p.startWorkers(account, spool)
		}
	})
}

func (p *Pusher) takeListing(spool *engine.Spool) (due bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	due = p.listing[spool] && p.taking.Err() == nil
	p.listing[spool] = false
	if !due {
		delete(p.listing, spool)
	}
	return due
}

// retryAfter is how long the pusher waits for a spool that cannot serve.
const retryAfter = time.Second

// isOver reports whether an error means that this node has nothing to push there, until it is told otherwise.
func (p *Pusher) isOver(err error, account *engine.Account, spool *engine.Spool) bool {
	current, _ := account.Spool(spool.Name())
	kind := fault.KindOf(err)
	return current != spool || kind == fault.NotPrimary || kind == fault.QueueNotFound || p.taking.Err() != nil
}

func (p *Pusher) startWorkers(account *engine.Account, spool *engine.Spool) {
	targets, err := spool.PushTargets(p.taking)
	for err != nil && !p.isOver(err, account, spool) {
		p.sleep(retryAfter)
		targets, err = spool.PushTargets(p.taking)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range targets {
		target, key := &targets[i], workerKey{spool, targets[i].Key}
		if w := p.workers[key]; w != nil {
			w.wanted = true
		} else if form := p.formOf(target); form != nil && !target.Push.Held && p.taking.Err() == nil {
			p.workers[key] = newWorker(p, account, key, target, form)
			p.running.Go(p.workers[key].run)
		}
	}
}

// formOf returns nil for a subscription that no front end has made.
func (p *Pusher) formOf(target *engine.PushTarget) Form {
	if target.Subscription == nil {
		return queueForm{}
	}
	return p.Forms[target.Subscription.Properties.Get(FormProperty)]
}

// retire removes a worker, unless its target has been listed again since it last asked.
func (p *Pusher) retire(w *worker) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.wanted && p.taking.Err() == nil {
		w.wanted = false
		return false
	}
	delete(p.workers, w.workerKey)
	return true
}

// sleep goes by the node's clock, and ends early at Stop.
func (p *Pusher) sleep(d time.Duration) {
	clock, due := p.node.Clock(), make(chan struct{})
	defer clock.At(clock.Elapsed()+d, func() { close(due) })()
	select {
	case <-due:
	case <-p.taking.Done():
	}
}
