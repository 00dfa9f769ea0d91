package commit

import (
	"sync"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// Future is the outcome of one command, which is known once all that the command
// saw is committed. It is a value, and costs no allocation. The zero Future has succeeded.
type Future struct {
	// batch is nil if there is nothing to wait for.
	batch *batch
	// changed is set if the command added events of its own.
	changed bool
	// result is what the command itself answered.
	result error
}

// batch is what the futures of one entry, or of one read barrier, share.
type batch struct {
	done chan struct{}
	// proposed is set once the entry has been handed to the log.
	proposed bool
	failure  error

	// mu guards listeners, which are woken once done is closed.
	mu        sync.Mutex
	listeners []eventloop.Waker
}

func newBatch() *batch { return &batch{done: make(chan struct{})} }

func (b *batch) finish(failure error) {
	b.failure = failure
	close(b.done)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, listener := range b.listeners {
		listener.Wake()
	}
}

// usualListeners spares most batches the growing of their list.
const usualListeners = 64

// listen reports false, and does nothing, if the batch is done already.
func (b *batch) listen(listener eventloop.Waker) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if IsClosed(b.done) {
		return false
	}
	if b.listeners == nil {
		b.listeners = make([]eventloop.Waker, 0, usualListeners)
	}
	b.listeners = append(b.listeners, listener)
	return true
}

// IsClosed never blocks.
func IsClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Resolved returns a Future that is done, with the given result.
func Resolved(result error) Future { return Future{result: result} }

var alreadyDone = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

// Done returns a channel that is closed once Wait would not block.
func (f Future) Done() <-chan struct{} {
	if f.batch == nil {
		return alreadyDone
	}
	return f.batch.done
}

// Wait returns the command's own result once that is committed, or why it was not.
// If the command's events may be stored all the same, the error is fault.Unconfirmed.
func (f Future) Wait() error {
	if f.batch == nil {
		return f.result
	}
	<-f.batch.done
	switch failure := f.batch.failure; {
	case failure == nil:
		return f.result
	case f.changed && f.batch.proposed:
		return fault.New(fault.Unconfirmed, "the change may or may not be stored: %v", failure)
	default:
		return failure
	}
}

// Await is Wait for a caller that may be on an event loop, or nil.
func (f Future) Await(caller eventloop.Caller) error {
	if caller != nil && f.batch != nil && f.batch.listen(caller) {
		for !IsClosed(f.batch.done) {
			caller.Park()
		}
	}
	return f.Wait()
}

// AwaitOrHold is Await, but succeeds at once for a caller that will hold its reply back until the commit.
func (f Future) AwaitOrHold(caller eventloop.Caller) error {
	if caller != nil && f.batch != nil && f.result == nil && caller.Holds() {
		caller.Hold(f)
		return nil
	}
	return f.Await(caller)
}
