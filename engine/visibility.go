package engine

import (
	"cmp"
	"context"
	"encoding/binary"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Hold is the way that SQS and Zaqar take messages. Like a lease it hides them
// from other receivers, but the receiver chooses its length, and its end costs
// no retry, so no message fails. Holds are counted instead, towards the queue's
// DeadLetter rule. A Delivery's Lease is then for SettleReceiptHandles alone.
type Visibility struct {
	// For is how long the messages stay hidden. It may be 0.
	Timeout time.Duration
	// Attempt makes the receive safe to retry: for 5 minutes, another with the
	// same Attempt gets the same deliveries and restarts their time, provided
	// that none has been settled or received again.
	RequestID string
}

func (h *Visibility) check() (*state.Visibility, error) {
	if h == nil {
		return nil, nil
	}
	hold := &state.Visibility{Timeout: h.Timeout, Repeatable: h.RequestID != ""}
	if hold.Repeatable {
		key := event.KeyOf(h.RequestID)
		hold.Claim = event.ClaimID(binary.LittleEndian.Uint64(key[:]) | 1)
	}
	return hold, state.CheckSpan("length of a hold", h.Timeout)
}

// Details is what a message can have beside its payload.
type Details struct {
	Attributes []byte
	Sender     uint64
	// Holds counts the message's holds, and FirstReceivedAt is when the first began.
	Receives        int
	FirstReceivedAt time.Time
	// Origin is the queue that a dead letter came from.
	Origin string
	// TTL is the lifetime that it was last given, or 0.
	TTL time.Duration
	// Claim is the one that holds it now, or 0.
	Claim ClaimID
}

// unpack splits a payload as it is stored.
func unpack(m *state.MessageView, stored []byte) (payload []byte, details *Details) {
	x := m.Extra
	if x == nil || *x == (state.ExtraView{}) {
		return stored, nil
	}
	end := len(stored) - int(x.AttributeBytes)
	details = &Details{
		Attributes:      stored[end:],
		Sender:          x.Sender,
		Receives:        int(x.Receives),
		FirstReceivedAt: cmp.Or(x.FirstReceivedAt, event.Never).Time(),
		Origin:          x.OriginName,
		TTL:             time.Duration(x.TTLSeconds) * time.Second,
	}
	if m.State == event.Pending {
		details.Claim = ClaimID(x.Claim)
	}
	return stored[:end:end], details
}

// Settlement is what to do with one hold.
type Settlement struct {
	Lease Lease
	// Ack removes the message. Otherwise the hold ends after For, counted from
	// now and within 12 hours of its start.
	Ack     bool
	Timeout time.Duration
}

// SettleReceiptHandles carries out up to 1,000 settlements in order, and returns nil or
// a refusal for each.
//
// A hold that has ended can still be settled until its message is received
// again, except on a FIFO queue. An ack that comes later than that, or finds
// the message gone, does nothing; only FIFO refuses the first of those.
func (s *Spool) SettleReceiptHandles(ctx context.Context, queue string, settlements ...Settlement) (refusals []error, err error) {
	if len(settlements) > state.MaxBatchMessages {
		return nil, fault.New(fault.Invalid, "a batch settles at most %d holds (fixed bound, scope: request)", state.MaxBatchMessages)
	}
	codec, refs := s.tokens.Codec(token.ReceiptHandle), make([]state.Ref, len(settlements))
	refusals = make([]error, len(settlements))
	for i, settlement := range settlements {
		var genuine bool
		refs[i], genuine = codec.Parse(string(settlement.Lease))
		if genuine {
			refusals[i] = state.CheckSpan("length of a hold", settlement.Timeout)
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
