package replica

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// retryReplayAfter is how long replays wait when the spool, its disk or the memory is full.
const retryReplayAfter = time.Second

// replayer is the task that gives subscriptions what their topics have archived. They take turns.
type replayer struct {
	r         *Replica
	notBefore time.Duration
	// last is the number of the subscription that had the last step.
	last uint64
}

func (t *replayer) due() time.Duration {
	if !t.r.state.Replaying() {
		return never
	}
	return t.notBefore
}

func (t *replayer) run() {
	if !t.step() {
		t.notBefore = t.r.Clock.Elapsed() + retryReplayAfter
	}
}

func (t *replayer) step() (done bool) {
	r := t.r
	var step *state.ReplayStep
	err := r.Transact(context.Background(), func(d *state.Decision) error {
		step = d.PlanReplay(t.last)
		return nil
	})
	if err != nil || step == nil {
		return err == nil
	}
	t.last = step.Number
	if r.Memory.Full() || !r.ReserveSpace(step.Bytes) {
		return false
	}
	defer r.Space.Release(step.Bytes)

	var reading Reading
	r.Read(step.Messages, &reading)
	lost := store.IsLost(reading.Err)
	if lost {
		r.ReportUnreadable(reading.Err)
	} else if reading.Err != nil || step.Prepare(reading.Payloads) != nil {
		return false
	}
	return r.Transact(context.Background(), func(d *state.Decision) error { return d.StepReplay(step, lost) }) == nil
}
