package replica

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// redriver is the task that moves messages out of dead-letter queues. A moved message is
// sent anew, so a step chooses some, reads their payloads without the mutex, and sends them.
type redriver struct{ r *Replica }

func (t redriver) due() time.Duration { return t.r.stamps.elapsedAt(t.r.state.NextRedrive()) }

func (t redriver) run() {
	r := t.r
	var step *state.RedriveStep
	err := r.Transact(context.Background(), func(d *state.Decision) error {
		step = d.PlanRedrive()
		return nil
	})
	if err != nil || step == nil {
		return
	}

	// A step with no payloads pauses the redrive, and sets no message aside.
	var reading Reading
	hasRoom := r.ReserveSpace(step.Bytes)
	if hasRoom {
		defer r.Space.Release(step.Bytes)
		r.Read(step.Messages, &reading)
	}
	if disk.IsShortage(reading.Err) {
		reading.Payloads = nil
	}
	_ = r.Transact(context.Background(), func(d *state.Decision) error { // Health reports a failure.
		d.StepRedrive(step, reading.Payloads)
		return nil
	})
}
