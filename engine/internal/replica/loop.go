package replica

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
)

const (
	retryWriteEvery = 250 * time.Millisecond
	// maxPostedBytes bounds the packets that wait for the loop. It is more than a leader
	// has in flight. Past it packets are dropped, and Raft sends them again.
	maxPostedBytes = 64 << 20
)

// loop is the goroutine that appends to the log, and the way to have it do something.
type loop struct {
	woken chan struct{}
	// stopping ends when the loop is told to stop, or fails. Background work ends with it.
	stopping context.Context
	cancel   context.CancelFunc
	stopped  chan struct{}

	// stepping is held for each step, and for good after the last. An event loop may take a
	// step in the goroutine's place (inline.go), so whatever belongs to the loop is under this.
	stepping sync.Mutex
	// The loop is stalled while it retries a write. Failure is that of an event loop's step.
	started, stalled bool
	failure          error

	mu          sync.Mutex
	posted      []func() error
	postedBytes int
	closed      bool
}

func newLoop() *loop {
	l := &loop{woken: make(chan struct{}, 1), stopped: make(chan struct{})}
	l.stopping, l.cancel = context.WithCancel(context.Background())
	return l
}

// wake has the loop take a step soon. It never blocks.
func (l *loop) wake() {
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

// forgetWake is called before a step, which serves all who have asked for one so far.
func (l *loop) forgetWake() {
	select {
	case <-l.woken:
	default:
	}
}

func (l *loop) isStopping() bool { return l.stopping.Err() != nil }

// stop returns once the loop has taken its last step.
func (l *loop) stop() {
	l.cancel()
	l.wake()
	<-l.stopped
}

// post has the loop run a function, and never blocks. An error from it stops the replica.
func (l *loop) post(run func() error) { l.postSized(0, run) }

// postSized is post for a packet, which may be dropped.
func (l *loop) postSized(bytes int, run func() error) {
	l.mu.Lock()
	if !l.closed && (bytes == 0 || l.postedBytes < maxPostedBytes) {
		l.posted, l.postedBytes = append(l.posted, run), l.postedBytes+bytes
	}
	l.mu.Unlock()
	l.wake()
}

// await posts a function that begins some work, and waits until that work calls done.
func (l *loop) await(begin func(done func(error)) error) error {
	outcome := make(chan error, 1)
	l.post(func() error { return begin(func(err error) { outcome <- err }) })
	select {
	case err := <-outcome:
		return err
	case <-l.stopped: // Until then the loop may be reading the caller's buffers.
		return errClosed
	}
}

func (l *loop) runPosted() error {
	l.mu.Lock()
	posted := l.posted
	l.posted, l.postedBytes = nil, 0
	l.mu.Unlock()
	for _, run := range posted {
		if err := run(); err != nil {
			return err
		}
	}
	return nil
}

func (l *loop) close() {
	l.cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.posted, l.closed = nil, true
}

// runLoop returns nil once it has been told to stop, and otherwise the error that stopped it.
// It keeps the mutex stepping, so that no event loop takes a step after its last.
func (r *Replica) runLoop() error {
	for {
		<-r.loop.woken
		r.yield() // Callers that are ready to run can still join the open entry.
		r.loop.forgetWake()
		r.loop.stepping.Lock()
		if r.loop.failure != nil {
			return r.loop.failure
		}
		last := r.loop.isStopping()
		if err := r.loop.runPosted(); err != nil {
			return err
		}
		if err := r.source.step(); err != nil {
			return err
		}
		if last {
			return r.source.flush()
		}
		r.maintenance.review()
		r.loop.stepping.Unlock()
	}
}

// yield lets other goroutines run first. A simulated clock that has a Yield decides
// when the loop goes on, since Go's own choice differs from run to run.
func (r *Replica) yield() {
	if simulated, ok := r.Clock.(interface{ Yield(name string) }); ok {
		simulated.Yield(r.Dir)
	} else {
		runtime.Gosched()
	}
}

// endLoop fails every call that is waiting, and stops all background work.
func (r *Replica) endLoop(cause error) {
	trouble := errStopped
	if cause == nil {
		trouble = errClosed
	}
	r.source.setTrouble(trouble)
	if cause != nil && !errors.Is(cause, consensus.ErrRemoved) {
		r.Log.Error().Err(cause).Msg("the replica has stopped")
	}
	r.loop.close()
	r.maintenance.stop()
}

// retryWrite is asked by the store, on the loop, whether to try a failed write again.
// Raft already counts the entry as part of the log, so it cannot be given up: the loop
// waits here, and the replica refuses commands, until the write succeeds.
func (r *Replica) retryWrite(cause error) bool {
	if errors.Is(cause, syscall.ENOSPC) {
		freed := r.Space.DeleteEmergencyFile()
		if freed {
			return true
		}
	}
	if !r.loop.started {
		return false
	}
	if !r.loop.stalled {
		r.loop.stalled = true
		r.source.setTrouble(errStalled)
		r.Log.Error().Err(cause).Msg("cannot write to the log; refusing requests until it works")
	}
	return r.sleep(retryWriteEvery)
}

// sleep reports false if the replica is told to stop meanwhile.
func (r *Replica) sleep(length time.Duration) bool {
	due := make(chan struct{})
	defer r.Clock.At(r.Clock.Elapsed()+length, func() { close(due) })()
	select {
	case <-due:
		return true
	case <-r.loop.stopping.Done():
		return false
	}
}

// endStall is called by a source that has no write pending, so any that was retried has succeeded.
func (r *Replica) endStall() {
	if r.loop.stalled {
		r.loop.stalled = false
		r.Log.Info().Msg("the disk takes writes again")
		r.source.setTrouble(nil)
	}
}
