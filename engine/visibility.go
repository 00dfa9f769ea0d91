package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Visibility puts deliveries under a visibility timeout, as SQS does, in place of
// a lease. The receiver chooses the timeout. Such a delivery counts towards the
// queue's DeadLetter rule, and is followed by its Backoff if the time runs out,
// but it does not use up MaxRetries. Its Delivery.Lease is a receipt handle, which
// only SettleReceiptHandles takes.
type Visibility struct {
	// Timeout is how long the messages stay hidden. With 0 they are visible again
	// at once, whatever the queue's Backoff.
	Timeout time.Duration
	// RequestID makes the receive safe to retry: for 5 minutes, another with the
	// same RequestID gets the same deliveries and restarts their timeout, provided
	// that none has been settled or received again.
	RequestID string
}

// command checks the options, and returns them as the state takes them.
func (v *Visibility) command() (*state.Visibility, error) {
	if v == nil {
		return nil, nil
	}
	command := &state.Visibility{Timeout: v.Timeout, Repeatable: v.RequestID != ""}
	if command.Repeatable {
		key := event.KeyOf(v.RequestID)
		command.Claim = claimID(key[:])
	}
	return command, state.CheckSpan("visibility timeout", v.Timeout)
}

// Settlement is what to do with the message of one receipt handle.
type Settlement struct {
	Lease Lease
	// Ack removes the message. Otherwise it stays hidden for Timeout from now, and
	// at most until 12 hours after it was received.
	Ack     bool
	Timeout time.Duration
}

// SettleReceiptHandles carries out up to 1,000 settlements in order, and returns
// nil or a refusal for each.
//
// A receipt handle is good until its message is delivered again, even if its timeout
// has run out. An ack that comes later than that does nothing. On a FIFO queue the
// handle ends with the timeout, and a later ack is refused as fault.StaleToken. An
// ack of a message that has gone always succeeds.
func (s *Spool) SettleReceiptHandles(ctx context.Context, queue string, settlements ...Settlement) (refusals []error, err error) {
	if len(settlements) > state.MaxBatchMessages {
		return nil, fault.New(fault.Invalid, "a batch settles at most %d receipt handles (fixed bound, scope: request)", state.MaxBatchMessages)
	}
	codec, refs := s.tokens.Codec(token.ReceiptHandle), make([]state.Ref, len(settlements))
	refusals = make([]error, len(settlements))
	for i, settlement := range settlements {
		var genuine bool
		refs[i], genuine = codec.Parse(string(settlement.Lease))
		if genuine {
			refusals[i] = state.CheckSpan("visibility timeout", settlement.Timeout)
		} else {
			refusals[i] = fault.New(fault.InvalidToken, "that token is not from queue %.80q", queue)
		}
	}
	r, err := s.local()
	if err != nil {
		return nil, err
	}
	var missing error
	err = r.TransactEach(ctx, len(settlements), func(d *state.Decision, i int) {
		_, missing = d.Admit(queue, state.Receive{})
		switch {
		case missing != nil || refusals[i] != nil:
		case settlements[i].Ack:
			refusals[i] = d.AckReceipt(queue, refs[i])
		default:
			refusals[i] = d.ChangeVisibility(queue, refs[i], settlements[i].Timeout)
		}
	})
	if err := cmp.Or(err, missing); err != nil {
		return nil, err
	}
	return refusals, nil
}
