package engine

import (
	"cmp"
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// RecoverFailed recovers each of a queue's failed messages once, and counts
// them. It leaves one whose unique key another message has taken. It goes in
// steps, so an error after the first is fault.Unconfirmed.
func (s *Spool) RecoverFailed(ctx context.Context, queue string) (int, error) {
	return s.passFailed(ctx, queue, &state.FailedPass{}, false)
}

// DiscardFailed is RecoverFailed, but removes the messages.
func (s *Spool) DiscardFailed(ctx context.Context, queue string) (int, error) {
	return s.passFailed(ctx, queue, &state.FailedPass{Discard: true}, false)
}

// RecoverByError is RecoverFailed for the messages whose LastError contains a text.
func (s *Spool) RecoverByError(ctx context.Context, queue, text string) (int, error) {
	return s.passFailed(ctx, queue, &state.FailedPass{Error: text}, true)
}

// DiscardByError is DiscardFailed for the messages whose LastError contains a text.
func (s *Spool) DiscardByError(ctx context.Context, queue, text string) (int, error) {
	return s.passFailed(ctx, queue, &state.FailedPass{Error: text, Discard: true}, true)
}

func (s *Spool) passFailed(ctx context.Context, queue string, pass *state.FailedPass, byError bool) (total int, _ error) {
	if byError {
		if err := cmp.Or(state.CheckErrorFilter(pass.Error), s.requireFormat2("a search by error")); err != nil {
			return 0, err
		}
	}
	for !pass.Done {
		count, err := decide(ctx, s, func(d *state.Decision) (int, error) { return d.StepFailed(queue, pass) })
		if err != nil && total > 0 {
			return total, fault.New(fault.Unconfirmed, "stopped after %d failed messages; try again for the rest: %v", total, err)
		} else if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}
