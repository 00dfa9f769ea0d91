package replica

import (
	"errors"
	"time"
)

// compactAfter is how long a spool must be idle before it gives back space.
const compactAfter = 2 * time.Second

// checkpointer is the task that keeps the log of a busy spool within bounds.
type checkpointer struct {
	m *maintenance
	// wanted is set while a checkpoint would pay for itself, and urgent if one is needed anyway.
	wanted, urgent bool
	// measureAt is the store's count of logged bytes at which to measure the disk again.
	measureAt int64
}

func (t *checkpointer) due() time.Duration {
	m, files := t.m, t.m.r.store
	if m.busy() {
		t.wanted = false
		return never
	}
	// Leases, expiries and acks are never refused for lack of space, so on a full disk
	// only a checkpoint can stop the log. It must begin while there is still room for it.
	if files.Logged() >= t.measureAt {
		t.measureAt = files.Logged() + max(roomStep, files.SegmentBytes()/16)
		spare := m.r.Space.Volume().Free - max(m.checkpointRoom(), files.CheckpointBytes())
		t.urgent = t.urgent || files.CheckpointUrgent(m.load, spare)
	}
	t.wanted = t.urgent || files.CheckpointDue(m.load)
	if !t.wanted {
		return never
	}
	return m.retryAt
}

func (t *checkpointer) run() {
	if !t.wanted {
		return
	}
	err := t.m.checkpoint(t.m.r.loop.stopping, t.urgent) // A failure is logged, and sets retryAt.
	if !errors.Is(err, errStalled) {                     // That refuses the request without an attempt.
		t.wanted, t.urgent = false, false
	}
}

// idleCompactor is the task that gives back disk and memory once a spool is idle, or its disk is nearly full.
type idleCompactor struct {
	m *maintenance
	// If the store's count of logged bytes has not moved from logged by lookAt, the
	// spool is idle. LookAt is 0 while the task is not watching.
	logged int64
	lookAt time.Duration
}

// due is never for a spool that has nothing to give back, so that an idle one sets no timer.
func (t *idleCompactor) due() time.Duration {
	m, files := t.m, t.m.r.store
	if t.lookAt == 0 {
		hasSurplus := m.hasSpares || files.NeedsShrink() || files.NeedsCompaction(m.load)
		if m.job != nil || !hasSurplus {
			return never
		}
		t.logged, t.lookAt = files.Logged(), max(m.r.Clock.Elapsed()+compactAfter, m.retryAt)
	}
	return t.lookAt
}

func (t *idleCompactor) run() {
	m, r := t.m, t.m.r
	t.lookAt = 0
	idle := r.store.Logged() == t.logged
	if !idle && !r.Space.Low(m.checkpointRoom()) {
		return
	}
	// It takes two checkpoints to free a file, as the last two are kept.
	for range 2 {
		wasteful, err := t.shrinkUnlessWasteful(idle)
		if err != nil || !wasteful {
			return
		}
		if err := m.checkpoint(r.loop.stopping, true); err != nil {
			return
		}
	}
}

// shrinkUnlessWasteful reports whether a checkpoint would free enough to be worth its
// cost. If not, it frees what it can without one.
func (t *idleCompactor) shrinkUnlessWasteful(idle bool) (wasteful bool, err error) {
	m, r := t.m, t.m.r
	err = r.loop.await(func(done func(error)) error {
		defer done(nil)
		if m.job != nil {
			return nil
		}
		if idle {
			r.pipeline.FreeBuffers()
		}
		wasteful = r.store.NeedsCompaction(m.load)
		if wasteful {
			return nil
		}
		return m.shrinkLog()
	})
	return wasteful, err
}
