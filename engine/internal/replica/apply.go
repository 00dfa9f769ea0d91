package replica

import (
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Source is where a replica's entries come from: Raft or Stream.
type Source interface {
	attach(*Replica, *Loaded) (source, error)
}

// source is a Source at work. The loop calls it, and it calls the functions in this file.
type source interface {
	// step stores and applies all that is ready, and lets the replica serve as far as it may.
	step() error
	// flush follows the last step of a replica that is being closed.
	flush() error
	// setTrouble stops the replica from serving. With nil, a later step may let it serve again.
	setTrouble(error)
}

// Observer follows a replica's committed state. It is called on the loop.
type Observer interface {
	// Reset gets the state at a start, and after a snapshot. It must keep no hold on it.
	Reset(*state.State)
	Committed(event.Entry)
}

// applyCommitted takes in the next committed entry. InMemory is set on the primary
// that decided it, which has applied its events already.
func (r *Replica) applyCommitted(entry consensus.Entry, inMemory bool) error {
	events, err := r.store.Commit(entry)
	if err != nil {
		return err
	}
	r.mu.Lock()
	if !inMemory {
		err = r.applyEvents(entry.Index, events)
	}
	agesChanged := r.noteAges()
	r.status.Committed = entry.Index
	r.wakeHistoryReaders()
	r.mu.Unlock()
	if err != nil {
		return err
	}

	if r.history != nil {
		r.history.Offer(entry.Index, eventsIn(entry))
		if agesChanged {
			r.history.Review()
		}
	}
	for _, observer := range r.Observers {
		observer.Committed(events)
	}
	return r.maintenance.useImageIfCommitted()
}

func (r *Replica) applyEvents(index uint64, events event.Entry) error {
	lastStamp := r.state.Now()
	err := store.ApplyEvents(index, events, r.state.Apply)
	if r.state.Now() > lastStamp {
		r.stamps.observe(r.state.Now())
	}
	return err
}

// noteAges reports whether history may have become old enough to trim, because a
// hold on retention has changed or the time has been confirmed.
func (r *Replica) noteAges() (changed bool) {
	heldUntil, confirmedAt := r.state.RetentionHeldUntil(), r.state.Timeline().ConfirmedAt
	changed = heldUntil != r.heldUntil || confirmedAt != r.confirmedAt
	r.heldUntil, r.confirmedAt = heldUntil, confirmedAt
	return changed
}

// installSnapshot puts a snapshot in the place of the log and the state.
func (r *Replica) installSnapshot(received *store.Received) error {
	r.syncHistory(r.store.Progress().Applied.Index)
	if err := r.store.Install(received); err != nil {
		return err
	}
	if r.history != nil {
		r.history.SkipTo(received.At.Index, received.State.DecodeContext())
	}
	r.resetObservers(received.State)
	r.replaceState(received.State)
	r.Log.Info().Uint64("index", received.At.Index).Int64("messages", received.State.Gauges().Total).Msg("refilled from a snapshot")
	return nil
}

func (r *Replica) resetObservers(committed *state.State) {
	for _, observer := range r.Observers {
		observer.Reset(committed)
	}
}

func (r *Replica) replaceState(committed *state.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	committed.SetCaps(r.Caps)
	r.state, r.decision = committed, state.Decision{}
	// The time goes back with the state, as a leap may be among what was never committed.
	r.stamps = stamperFrom(r.Clock, committed.Now())
}
