package replica

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// wishes are the callers that wait for the state at some committed entry.
type wishes struct {
	checkpoints []chan error
	snapshots   []snapshotWish
}

type snapshotWish struct {
	logBudget int64
	outcome   chan<- snapshotOutcome
}

type snapshotOutcome struct {
	snapshot *store.Snapshot
	err      error
}

func (w *wishes) refuse(refusal error) {
	for _, outcome := range w.checkpoints {
		outcome <- refusal
	}
	for _, wish := range w.snapshots {
		wish.outcome <- snapshotOutcome{err: refusal}
	}
	*w = wishes{}
}

func (r *Replica) wish(more wishes) {
	r.mu.Lock()
	r.addWishes(more)
	r.mu.Unlock()
	r.loop.nudge()
}

// addWishes is called under the mutex. A replica in trouble may take no more turns, so it keeps none.
func (r *Replica) addWishes(more wishes) {
	r.wishes = wishes{append(r.wishes.checkpoints, more.checkpoints...), append(r.wishes.snapshots, more.snapshots...)}
	if r.trouble != nil {
		r.wishes.refuse(r.trouble)
	}
}

// Checkpoint saves the state as it is now, and returns once that is on disk.
func (r *Replica) Checkpoint(ctx context.Context) error {
	outcome := make(chan error, 1)
	r.wish(wishes{checkpoints: []chan error{outcome}})
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Snapshot returns the state at a committed entry, with every call that has been
// answered here. The caller hands it back to Release.
func (r *Replica) Snapshot(logBudget int64) (*store.Snapshot, error) {
	outcome := make(chan snapshotOutcome, 1)
	r.wish(wishes{snapshots: []snapshotWish{{logBudget, outcome}}})
	result := <-outcome
	return result.snapshot, result.err
}

// Release lets go of a pin or a snapshot's, and has an idle spool free what it kept.
func (r *Replica) Release(pin *store.Pin) {
	pin.Release()
	r.loop.nudge()
}

// frozen is an image that waits for the entry which it ends with to commit.
type frozen struct {
	image      *state.Image
	index      uint64
	placed     bool
	checkpoint bool
	wishes
}

func (f *frozen) place(index uint64) {
	if f != nil && !f.placed {
		f.index, f.placed = index, true
	}
}

// freezeIfWanted is called under the mutex, when the open entry is empty.
func (l *loop) freezeIfWanted() {
	if l.upkeep.frozen != nil {
		return
	}
	checkpoint := l.wantsCheckpoint()
	if !checkpoint && len(l.wishes.snapshots) == 0 {
		return
	}
	f := &frozen{image: l.state.Freeze(), checkpoint: checkpoint}
	f.snapshots, l.wishes.snapshots = l.wishes.snapshots, nil
	if checkpoint {
		f.checkpoints, l.wishes.checkpoints = l.wishes.checkpoints, nil
	}
	l.upkeep.frozen = f
}

// thaw drops an image whose entry may never commit. It is called under the mutex.
func (l *loop) thaw() {
	if f := l.upkeep.frozen; f != nil {
		l.addWishes(f.wishes)
		l.upkeep.frozen = nil
	}
}

func (l *loop) cutIfCommitted() error {
	f := l.upkeep.frozen
	if f == nil || !f.placed || f.index > l.store.Progress().Applied.Index {
		return nil
	}
	l.upkeep.frozen = nil
	l.nudge() // Other wishes may have come meanwhile.
	for _, wish := range f.snapshots {
		wish.outcome <- snapshotOutcome{snapshot: l.store.Snapshot(l.store.Cut(f.image), wish.logBudget)}
	}
	if !f.checkpoint {
		return nil
	}
	return l.startCheckpoint(f.image, f.checkpoints)
}
