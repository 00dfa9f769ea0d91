package primary

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// stepRedrive moves some messages. It then sets the alarm for the next step.
func (p *Primary) stepRedrive() {
	var step *state.RedriveStep
	err := p.Transact(context.Background(), func(d *state.Decision) error {
		if !p.redriving {
			step = d.PlanRedrive()
			p.redriving = step != nil
		}
		return nil
	})
	if step == nil {
		return
	}
	var reading Reading
	if err == nil && p.ClaimSpace(step.Bytes) {
		defer p.Space.Settle(step.Bytes)
		p.Read(step.Messages, &reading)
	}
	_ = p.Transact(context.Background(), func(d *state.Decision) error { // Health reports a failure.
		d.StepRedrive(step, reading.Payloads)
		return nil
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.redriving = false; p.refusal == nil {
		p.redriver.setBy(p.state.NextRedrive())
	}
}
