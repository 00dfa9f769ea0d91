package replica

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// sweep turns the delays, leases and retention periods that have run out into events.
// It reports whether the open entry had room for them all, and is called under the mutex.
func (r *Replica) sweep(now event.Instant) (done bool) {
	for r.state.Due(now) {
		if !r.pipeline.HasRoomForWork() {
			return false
		}
		r.decision.Begin(r.state, now)
		r.pipeline.AddWork(r.decision.Sweep())
		r.applyDecision()
	}
	return true
}

// sweeper is the task that sweeps when no command arrives to do so.
type sweeper struct{ r *Replica }

func (t sweeper) due() time.Duration { return t.r.stamps.elapsedAt(t.r.state.NextDue()) }

// run submits a command that does nothing, but waits until no queue is overdue.
func (t sweeper) run() {
	_ = t.r.Transact(context.Background(), func(d *state.Decision) error { // Health reports a failure.
		d.NeedEveryQueue()
		return nil
	})
}
