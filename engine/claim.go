package engine

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// ClaimID names a claim. It is random, never 0, and a credential.
type ClaimID uint64

// claimID makes an id of 8 bytes. It is odd, so that it is never 0.
func claimID(bytes []byte) event.ClaimID { return event.ClaimID(binary.LittleEndian.Uint64(bytes) | 1) }

// Claim is a visibility timeout on several messages, under one id, as in Zaqar. It
// lives for its length even when all of them have been removed.
type Claim struct {
	ID ClaimID
	// Age and Length count from when it was made or last renewed.
	Age, Length time.Duration
	Messages    []Stored
}

// ClaimTerms say how long a claim lasts. A message whose own TTL would end
// within Length is given Length and Grace to live instead.
type ClaimTerms struct{ Length, Grace time.Duration }

func (t ClaimTerms) check() error {
	if t.Length <= 0 {
		return fault.New(fault.Invalid, "the length of a claim must be above 0")
	}
	if err := state.CheckSpan("length of a claim", t.Length); err != nil {
		return err
	}
	return state.CheckSpan("grace", t.Grace)
}

// Claim takes 1 to 1,000 messages, without waiting. Those with no group go in
// send order, even if they have come back, and groups go as in Receive.
// If there are none it makes no claim, and returns the zero Claim.
func (s *Spool) Claim(ctx context.Context, queue string, count int, terms ClaimTerms) (Claim, error) {
	if err := terms.check(); err != nil {
		return Claim{}, err
	}
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	id := claimID(random[:])
	_, messages, err := s.receiveAsSent(ctx, queue, count, state.Visibility{Timeout: terms.Length, Claim: id, Grace: terms.Grace})
	if len(messages) == 0 {
		return Claim{}, err
	}
	return Claim{ID: ClaimID(id), Length: terms.Length, Messages: messages}, nil
}

// receiveAsSent is the receive behind Claim and Pop.
func (s *Spool) receiveAsSent(ctx context.Context, queue string, count int, visibility state.Visibility) ([]state.MessageView, []Stored, error) {
	if count < 1 || count > state.MaxBatchMessages {
		return nil, nil, errReceiveCount
	}
	var buffer Buffer
	poll := replica.Poll{Queue: queue, Receive: state.Receive{Max: count, MaxBytes: state.MaxBatchBytes, Visibility: &visibility, AsSent: true}}
	delivered, err := s.receive(ctx, poll, &buffer)
	if !delivered {
		return nil, nil, err
	}
	return buffer.granted, s.withPayloads(buffer.granted, buffer.reading.Payloads), nil
}

// Pop removes and returns 1 to 1,000 messages. It hides them while it reads
// their payloads, so if it fails they come back after a minute and any backoff.
func (s *Spool) Pop(ctx context.Context, queue string, count int) ([]Stored, error) {
	granted, messages, err := s.receiveAsSent(ctx, queue, count, state.Visibility{Timeout: time.Minute})
	if len(granted) == 0 {
		return nil, err
	}
	refs := make([]state.Ref, len(granted))
	for i := range granted {
		refs[i] = granted[i].Ref
	}
	_, err = decide(context.WithoutCancel(ctx), s, func(d *state.Decision) ([]int, error) { return d.AckBatch(refs), nil })
	if err != nil {
		return nil, fault.New(fault.Unconfirmed, "messages were received, and may or may not have been removed: %v", err)
	}
	return messages, nil
}

// FindClaim returns a claim with the messages that it still holds. Here and
// below, one that is unknown or has ended is fault.StaleToken.
func (s *Spool) FindClaim(ctx context.Context, queue string, id ClaimID) (Claim, error) {
	claim := Claim{ID: id}
	seen, err := decide(ctx, s, func(d *state.Decision) ([]state.MessageView, error) {
		found, messages, err := d.Claim(queue, event.ClaimID(id))
		claim.Age, claim.Length = d.Now().Sub(found.Since), found.Until.Sub(found.Since)
		return messages, err
	})
	if err != nil {
		return Claim{}, err
	}
	claim.Messages, err = s.readStored(ctx, queue, seen)
	if err != nil {
		return Claim{}, err
	}
	return claim, nil
}

// RenewClaim starts a claim's time again, on new terms.
func (s *Spool) RenewClaim(ctx context.Context, queue string, id ClaimID, terms ClaimTerms) error {
	if err := terms.check(); err != nil {
		return err
	}
	return s.transact(ctx, func(d *state.Decision) error {
		return d.RenewClaim(queue, event.ClaimID(id), terms.Length, terms.Grace)
	})
}

// ReleaseClaim ends a claim, with no backoff. The next claim finds its messages in their old positions.
func (s *Spool) ReleaseClaim(ctx context.Context, queue string, id ClaimID) error {
	return s.transact(ctx, func(d *state.Decision) error { return d.ReleaseClaim(queue, event.ClaimID(id)) })
}

// AckClaimed removes a message that the claim holds or, with a claim of 0, one
// that nobody does. If another receiver has it, the error is fault.Held. If the
// queue has no such message, nothing happens.
func (s *Spool) AckClaimed(ctx context.Context, queue string, id ID, claim ClaimID) error {
	return s.transact(ctx, func(d *state.Decision) error {
		return d.RemoveClaimed(queue, d.SeqOf(state.ID(id)), event.ClaimID(claim))
	})
}
