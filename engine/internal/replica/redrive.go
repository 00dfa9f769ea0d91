package replica

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// stepRedrive moves some messages. It then sets the alarm for the next step.
func (r *Replica) stepRedrive() {
	var step *state.RedriveStep
	err := r.Transact(context.Background(), func(d *state.Decision) error {
		if !r.redriving {
			step = d.PlanRedrive()
			r.redriving = step != nil
		}
		return nil
	})
	if step == nil {
		return
	}
	var reading Reading
	if err == nil && r.ClaimSpace(step.Bytes) {
		defer r.Space.Settle(step.Bytes)
		r.Read(step.Messages, &reading)
	}
	if disk.IsShortage(reading.Err) {
		reading.Payloads = nil // The task pauses, and sets nothing aside.
	}
	_ = r.Transact(context.Background(), func(d *state.Decision) error { // Health reports a failure.
		d.StepRedrive(step, reading.Payloads)
		return nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.redriving = false
	if r.refusal == nil {
		r.redriver.setBy(r.state.NextRedrive())
	}
}
