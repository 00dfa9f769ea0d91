package replica

import (
	"context"
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// A copy is the replica of a log-shipping follower. It belongs to no group, is
// handed entries that are committed elsewhere, and answers reads by itself.

// ErrReadOnly refuses every change on a follower.
var ErrReadOnly = fault.New(fault.Forbidden, "this server is a read-only follower; send changes to the server that it follows")

// look is Transact on a copy, whose memory never runs ahead of its disk.
func (r *Replica) look(command func(*state.Decision) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal != nil {
		return r.refusal
	}
	r.decision.Begin(r.state, r.readingTime())
	if refusal := command(&r.decision); len(r.decision.Events()) == 0 {
		return refusal
	}
	return ErrReadOnly
}

// LastEventAt returns 0 for a copy that has nothing yet.
func (r *Replica) LastEventAt() event.Instant {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Timeline().Wall(r.state.Now())
}

// openCopy takes reads once there is something to read.
func (l *loop) openCopy() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trouble == nil && l.store.Progress().Applied.Index > 0 {
		l.refusal = nil
	}
}

// onLoop has the loop begin some work, and waits until that calls done.
func (r *Replica) onLoop(begin func(done func(error)) error) error {
	outcome := make(chan error, 1)
	r.loop.post(func() error { return begin(func(err error) { outcome <- err }) })
	select {
	case err := <-outcome:
		return err
	case <-r.loop.stopping.Done():
		<-r.loop.stopped // It may still be reading the caller's buffers.
		return errClosed
	}
}

// Extend stores the entries that follow a copy's last, and then applies them.
func (r *Replica) Extend(entries []consensus.Entry) error {
	return r.onLoop(func(done func(error)) error {
		last := r.store.Progress().Applied
		for _, entry := range entries {
			if last.Index == 0 || entry.Index != last.Index+1 || entry.Term < last.Term {
				done(fmt.Errorf("entry %d does not follow entry %d", entry.Index, last.Index))
				return nil
			}
			last = entry.Mark
		}
		err := r.loop.extend(entries)
		done(err)
		return err
	})
}

func (l *loop) extend(entries []consensus.Entry) error {
	for _, entry := range entries {
		if err := l.store.Append(entry, entry.Index); err != nil {
			return err
		}
	}
	if err := l.store.Sync(); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := (host{l, l.Peers}).Apply(entry); err != nil {
			return err
		}
	}
	return nil
}

// Replace puts a snapshot in the place of all that a copy has, once it is whole
// on disk and accept has agreed. Abort must make next fail.
func (r *Replica) Replace(next func() ([]byte, error), abort func(), accept func(generation uint64) error) error {
	l := r.loop
	return r.onLoop(func(done func(error)) error {
		if err := l.interruptUpkeep(); err != nil {
			return err
		}
		var received *store.Received
		l.startJob(func(ctx context.Context) (err error) {
			defer context.AfterFunc(ctx, abort)()
			received, err = l.store.Receive(next)
			return err
		}, func(failure error, interrupted bool) (err error) {
			defer func() { done(failure) }()
			if failure != nil {
				return nil
			}
			failure = accept(received.Roster.Generation)
			if interrupted {
				failure = errClosed
			}
			if failure != nil {
				return l.store.Discard(received)
			}
			failure = l.installCopy(received)
			return failure
		})
		return nil
	})
}

func (l *loop) installCopy(received *store.Received) error {
	l.upkeep.arrived = received
	if err := (host{l, l.Peers}).Install(); err != nil {
		return err
	}
	l.publish()
	l.openCopy()
	return nil
}
