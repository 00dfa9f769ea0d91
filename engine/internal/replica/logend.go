package replica

import (
	"time"

	"github.com/bobbin-queue/bobbin/wal"
)

const (
	// recordEndAfter is how long the log must stand still for its end to be recorded.
	recordEndAfter = time.Second
	// recordEndEvery is how often that is done for a log that never stands still, or after a failure.
	recordEndEvery = 10 * time.Second
)

// logEndRecorder is the task that saves where the synced log ends. A last block that the
// disk has wiped looks like space that was never written, and only this lets a start tell.
type logEndRecorder struct {
	r *Replica
	// recorded is the end that is saved, and seen the end when due was last asked.
	recorded, seen wal.Position
	// dueAt moves on while the log does, but not past deadline, which is 0 if there is nothing to save.
	dueAt, deadline time.Duration
	// failing is set from a failed attempt until one succeeds.
	failing bool
}

func (t *logEndRecorder) due() time.Duration {
	end := t.r.store.Synced()
	if end == t.recorded || end == (wal.Position{}) { // Closing a segment records its end.
		t.deadline = 0
		return never
	}
	if end == t.seen && t.deadline != 0 {
		return t.dueAt
	}
	now := t.r.Clock.Elapsed()
	if t.deadline == 0 {
		t.deadline = now + recordEndEvery
	}
	t.seen, t.dueAt = end, min(now+recordEndAfter, t.deadline)
	if t.failing {
		t.dueAt = t.deadline
	}
	return t.dueAt
}

func (t *logEndRecorder) run() {
	r := t.r
	if t.deadline == 0 || r.Clock.Elapsed() < t.dueAt {
		return
	}
	err := r.Space.Throttle(r.loop.stopping, func() error { return r.store.RecordSynced(t.seen) })
	t.noteOutcome(t.seen, err)
}

func (t *logEndRecorder) noteOutcome(end wal.Position, err error) {
	r := t.r
	if err == nil {
		t.recorded = end
	} else if !t.failing && !r.loop.isStopping() {
		r.Log.Warn().Err(err).Msg("could not record where the log ends, and will try again")
	}
	t.deadline, t.failing = 0, err != nil
}
