package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Stream is the Source of a standby's replica, which belongs to no group. Extend and
// Replace hand it what another server has committed, and it answers reads by itself.
type Stream struct{}

// ErrReadOnly refuses every change on a standby.
var ErrReadOnly = fault.New(fault.Forbidden, "this server is a read-only follower; send changes to the server that it follows")

var errNoStream = errors.New("the replica takes its entries from a Raft group")

type streamSource struct{ r *Replica }

func (Stream) attach(r *Replica, _ *Loaded) (source, error) { //nolint:unparam // It implements Source.
	r.TracksClock = false // The stamps are the other server's, so this node's clock cannot put them in doubt.
	return streamSource{r}, nil
}

func (s streamSource) step() error {
	r := s.r
	r.endStall()
	s.publishStatus()
	r.mu.Lock()
	r.maintenance.atBoundary(0) // Memory is never ahead of the log.
	r.mu.Unlock()
	return r.maintenance.useImageIfCommitted()
}

// publishStatus also lets reads in, once there is something to read.
func (s streamSource) publishStatus() {
	r, progress := s.r, s.r.store.Progress()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = Status{Committed: progress.Applied.Index, Membership: progress.Membership}
	if r.trouble == nil && progress.Applied.Index > 0 {
		r.pipeline.Refuse(ErrReadOnly)
	}
}

// flush has nothing to do, as every entry is stored as committed.
func (streamSource) flush() error { return nil }

func (s streamSource) setTrouble(trouble error) {
	r := s.r
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recordTrouble(trouble)
	r.stopServing(cmp.Or(r.trouble, r.NotPrimary), nil)
}

// readRefusal returns why reads are refused, or nil. It is called under the mutex.
func (r *Replica) readRefusal() error {
	if refusal := r.pipeline.Refusal(); !errors.Is(refusal, ErrReadOnly) {
		return refusal
	}
	return nil
}

// readCommitted runs a command on a standby, and refuses it if it would change anything.
func (r *Replica) readCommitted(command func(*state.Decision) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.readRefusal(); err != nil {
		return err
	}
	at := r.stamps.read()
	r.decision.Begin(r.state, max(at.now, r.state.Timeline().Stamp(at.wall)))
	result := command(&r.decision)
	if len(r.decision.Events()) > 0 {
		return ErrReadOnly
	}
	return result
}

// LastEventAt returns 0 for a replica that has nothing yet.
func (r *Replica) LastEventAt() event.Instant {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Timeline().Wall(r.state.Now())
}

// Extend stores the entries that follow a standby's last, and then applies them.
func (r *Replica) Extend(entries []consensus.Entry) error {
	s, isStream := r.source.(streamSource)
	if !isStream {
		return errNoStream
	}
	return r.loop.await(func(done func(error)) error {
		last := r.store.Progress().Applied
		for _, entry := range entries {
			if last.Index == 0 || entry.Index != last.Index+1 || entry.Term < last.Term {
				done(fmt.Errorf("entry %d does not follow entry %d", entry.Index, last.Index))
				return nil
			}
			last = entry.EntryID
		}
		err := s.extend(entries)
		done(err)
		return err
	})
}

func (s streamSource) extend(entries []consensus.Entry) error {
	for _, entry := range entries {
		if err := s.r.store.Append(entry, entry.Index); err != nil {
			return err
		}
	}
	if err := s.r.store.Sync(); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := s.r.applyCommitted(entry, false); err != nil {
			return err
		}
	}
	return nil
}

// Replace puts a snapshot in the place of all that a standby has, once it is whole
// on disk and accept has agreed. Next returns its blocks, and abort must make next fail.
func (r *Replica) Replace(next func() ([]byte, error), abort func(), accept func(generation uint64) error) error {
	s, isStream := r.source.(streamSource)
	if !isStream {
		return errNoStream
	}
	return r.loop.await(func(done func(error)) error {
		var received *store.Received
		receive := func(ctx context.Context) (err error) {
			defer context.AfterFunc(ctx, abort)()
			received, err = r.store.Receive(next)
			return err
		}
		return r.maintenance.startJob(receive, func(failure error, interrupted bool) error {
			if failure != nil {
				done(failure)
				return nil
			}
			var refusal error = errClosed
			if !interrupted {
				refusal = accept(received.Membership.Generation)
			}
			if refusal != nil {
				defer done(refusal)
				return r.store.Discard(received)
			}
			err := r.installSnapshot(received)
			if err == nil {
				s.publishStatus()
			}
			done(err)
			return err
		})
	})
}
