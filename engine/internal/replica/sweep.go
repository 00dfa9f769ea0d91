package replica

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// maxSweepWork bounds the messages that timers may change in one entry. That is
// a few milliseconds under the mutex, and as long again for each follower to
// apply. What is left over goes into the next entries.
const maxSweepWork = 16_384

// sweep records what is due, and reports whether the open entry had room for it all.
func (r *Replica) sweep(now event.Instant) (done bool) {
	for r.state.Due(now) {
		if r.filling.sweepWork >= maxSweepWork || r.open.Size() >= maxOpenBytes {
			return false
		}
		r.decision.Begin(r.state, now)
		r.filling.sweepWork += r.decision.Sweep()
		r.apply()
	}
	return true
}

// decide enters, and runs a command on r.decision. While the command needs a
// queue whose timers are still being recorded, it waits for a commit and runs
// the command again. Unless it fails, it returns with the mutex held.
func (r *Replica) decide(ctx context.Context, command func()) error {
	for {
		if err := r.enter(ctx); err != nil {
			return err
		}
		command()
		if !r.decision.MustWait() {
			return nil
		}
		r.decision.Begin(r.state, r.decision.Now()) // This voids its events.
		select {
		case <-r.leave().done:
		case <-ctx.Done():
		}
	}
}

// catchUp lets timers act when no command does. It returns once none is overdue,
// and the sweeper's alarm stays off meanwhile, as it would only ring at once.
func (r *Replica) catchUp() {
	_ = r.Transact(context.Background(), func(d *state.Decision) error { // Health reports a failure.
		d.NeedEveryQueue()
		r.catchingUp = d.MustWait()
		return nil
	})
}
