package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Lease is the right to settle one delivery. It is a credential, so keep it out
// of logs. Once it is settled or times out, every use is fault.StaleToken. A
// lease with a timeout survives a restart.
type Lease string

func (s *Spool) parseLease(lease Lease) (state.Ref, error) {
	return parseLease(s.tokens.Codec(token.Lease), lease)
}

func parseLease(codec *token.Codec, lease Lease) (state.Ref, error) {
	ref, genuine := codec.Parse(string(lease))
	if !genuine {
		return ref, fault.New(fault.InvalidToken, "that is not a lease from this spool")
	}
	return ref, nil
}

func (s *Spool) settle(ctx context.Context, lease Lease, command func(*state.Decision, state.Ref) error) error {
	ref, err := s.parseLease(lease)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(d *state.Decision) error { return command(d, ref) })
}

// Ack removes a message as done.
func (s *Spool) Ack(ctx context.Context, lease Lease) error {
	return s.settle(ctx, lease, (*state.Decision).Ack)
}

// AckBatch acks 1 to 1,000 leases, and returns the indexes of those that were
// stale. One that is not a lease at all refuses the whole call.
func (s *Spool) AckBatch(ctx context.Context, leases []Lease) (stale []int, err error) {
	if len(leases) == 0 || len(leases) > state.MaxBatchMessages {
		return nil, fault.New(fault.Invalid, "a batch holds 1 to %d leases, not %d (fixed bound, scope: request)", state.MaxBatchMessages, len(leases))
	}
	codec, refs := s.tokens.Codec(token.Lease), make([]state.Ref, len(leases))
	for i, lease := range leases {
		refs[i], err = parseLease(codec, lease)
		if err != nil {
			return nil, state.AtMessage(i, len(leases), err)
		}
	}
	return decide(ctx, s, func(d *state.Decision) ([]int, error) { return d.AckBatch(refs), nil })
}

// Nack counts a failed attempt. The message is delivered again after the queue's
// backoff. If it has no attempts left, it moves to the queue's dead-letter queue
// or, without one, fails.
func (s *Spool) Nack(ctx context.Context, lease Lease) error {
	return s.NackWith(ctx, lease, Failure{})
}

// NackAfter is Nack with a delay of up to a week, which overrides the queue's backoff.
func (s *Spool) NackAfter(ctx context.Context, lease Lease, delay time.Duration) error {
	return s.NackWith(ctx, lease, Failure{Delay: &delay})
}

// Failure is how an attempt has failed.
type Failure struct {
	// Error, unless it is empty, becomes the message's LastError and goes into its history.
	// Its first 4 KiB are kept, as valid UTF-8. None is kept while the disk is full.
	Error string
	// Delay, unless it is nil, is as in NackAfter.
	Delay *time.Duration
}

// NackWith is Nack with an error, a delay or both.
func (s *Spool) NackWith(ctx context.Context, lease Lease, failure Failure) error {
	if failure.Delay != nil {
		if err := state.CheckDelay(*failure.Delay); err != nil {
			return err
		}
	}
	return s.settleWithError(ctx, lease, failure.Error, func(d *state.Decision, ref state.Ref, reason string) error {
		return d.Nack(ref, failure.Delay, reason)
	})
}

// settleWithError drops an error that the disk has no room for. Errors could otherwise
// use up the reserve that lets a full disk be drained.
func (s *Spool) settleWithError(ctx context.Context, lease Lease, reason string, command func(*state.Decision, state.Ref, string) error) error {
	reason = state.CutError(reason, state.MaxErrorBytes)
	if r, err := s.local(); err == nil && reason != "" {
		bytes := 3 * int64(len(reason)) // It is written to the log, and then to both checkpoints.
		if r.ReserveSpace(bytes) {
			defer r.Space.Release(bytes)
		} else {
			reason = ""
		}
	}
	return s.settle(ctx, lease, func(d *state.Decision, ref state.Ref) error { return command(d, ref, reason) })
}

// Release gives a message back without counting an attempt, to be delivered
// again after a delay of up to a week.
func (s *Spool) Release(ctx context.Context, lease Lease, delay time.Duration) error {
	if err := state.CheckDelay(delay); err != nil {
		return err
	}
	return s.settle(ctx, lease, func(d *state.Decision, ref state.Ref) error { return d.Release(ref, delay) })
}

// Fail sets a message aside until it is recovered, discarded or expires. It stays
// in its own queue, even if that has a dead-letter rule.
func (s *Spool) Fail(ctx context.Context, lease Lease) error { return s.FailWith(ctx, lease, "") }

// FailWith is Fail with the text of an error, which is kept as a Failure's is.
func (s *Spool) FailWith(ctx context.Context, lease Lease, reason string) error {
	return s.settleWithError(ctx, lease, reason, (*state.Decision).Fail)
}

// Discard removes a message as unwanted.
func (s *Spool) Discard(ctx context.Context, lease Lease) error {
	return s.settle(ctx, lease, (*state.Decision).Discard)
}

// Renew restarts a lease with the queue's current timeout, and returns its new
// end, which is zero if it has none.
func (s *Spool) Renew(ctx context.Context, lease Lease) (time.Time, error) {
	ref, err := s.parseLease(lease)
	if err != nil {
		return time.Time{}, err
	}
	return decide(ctx, s, func(d *state.Decision) (time.Time, error) {
		until, err := d.Renew(ref)
		return d.Wall(until).Time(), err
	})
}
