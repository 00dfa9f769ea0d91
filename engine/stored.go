package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Stored is a message with its payload.
type Stored struct {
	MessageInfo
	Payload []byte
	// Age is the time since it was sent, by the spool's clock.
	Age time.Duration
}

// Details is what a message can have beside its payload.
type Details struct {
	Attributes []byte
	Sender     uint64
	// Receives counts its deliveries under a visibility timeout or a claim, and
	// FirstReceivedAt is when the first of those began.
	Receives        int
	FirstReceivedAt time.Time
	// Origin is the queue that a dead letter came from.
	Origin string
	// TTL is the lifetime that it was last given, or 0.
	TTL time.Duration
	// Claim is the claim under which it is pending, or 0.
	Claim ClaimID
	// Notification may be set for a copy from a topic. It is, if the subscription is Wrapped or to a URL.
	Notification *Notification
}

// unpack splits a stored payload into the body and the attributes, in the form that the message has.
func (s *Spool) unpack(m *state.MessageView, stored []byte) (payload []byte, details *Details) {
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
		TTL:             time.Duration(x.TTLSeconds) * time.Second,
	}
	if m.State == event.Pending {
		details.Claim = ClaimID(x.Claim)
	}
	if !event.IsHidden(x.OriginName) {
		details.Origin = x.OriginName
	}
	payload = stored[:end:end]
	if x.Form != event.AsStored {
		payload, details.Attributes, details.Notification = state.Show(new(m.Message(stored)), &s.identity)
	}
	return payload, details
}

// readStored reads the payloads of messages that a command has returned. It leaves
// out a message that has gone since. If any other cannot be read, that is the error.
func (s *Spool) readStored(ctx context.Context, queue string, seen []state.MessageView) ([]Stored, error) {
	payloads, unreadable, err := s.readPayloads(ctx, queue, seen)
	if err != nil {
		return nil, err
	}
	if len(unreadable) > 0 {
		return nil, errUnreadable(unreadable[0])
	}
	return s.withPayloads(seen, payloads), nil
}

// readPayloads returns nil for each payload that it could not read. Unreadable
// lists those of them that the queue still has: the others have gone since they
// were seen, and their files with them.
func (s *Spool) readPayloads(ctx context.Context, queue string, messages []state.MessageView) (payloads [][]byte, unreadable []ID, err error) {
	reserveRoom(ctx, messages)
	var reading replica.Reading
	s.fetch(messages, &reading)
	var failed []event.Seq
	for i, payload := range reading.Payloads {
		if payload == nil {
			failed = append(failed, messages[i].Ref.Seq)
		}
	}
	if len(failed) == 0 {
		return reading.Payloads, nil, nil
	}
	remaining, err := decide(ctx, s, func(d *state.Decision) ([]state.MessageView, error) { return d.Lookup(queue, failed) })
	if err != nil {
		return nil, nil, err
	}
	for i := range remaining {
		unreadable = append(unreadable, ID(remaining[i].ID))
	}
	if len(unreadable) > 0 {
		s.reportUnreadable(reading.Err)
	}
	return reading.Payloads, unreadable, nil
}

func (s *Spool) reportUnreadable(cause error) {
	if r, err := s.local(); err == nil {
		r.ReportUnreadable(cause)
	}
}

// errUnreadable does not give the cause, which names the server's files. That goes to the log.
func errUnreadable(id ID) error {
	return fault.New(fault.Unavailable, "the payload of message %s cannot be read; try again, or see the server's log", id)
}

func (s *Spool) withPayloads(seen []state.MessageView, payloads [][]byte) []Stored {
	handles, all := s.tokens.Codec(token.Handle), make([]Stored, 0, len(seen))
	for i := range seen {
		if m := &seen[i]; payloads[i] != nil {
			stored := Stored{MessageInfo: newMessageInfo(m, handles), Age: m.Age}
			stored.Payload, stored.Details = s.unpack(m, payloads[i])
			all = append(all, stored)
		}
	}
	return all
}

// Read is Messages with payloads. A page ends early once it holds 16 MiB, and
// only the last is empty. A payload that cannot be read is fault.Unavailable.
// Messages that are set aside for that reason count as Visible here, so that a
// reader who goes from page to page does not pass them by.
func (s *Spool) Read(ctx context.Context, queue string, query MessageQuery) ([]Stored, error) {
	filter, err := query.filter()
	if err != nil {
		return nil, err
	}
	if slices.Contains(filter.States, event.Visible) {
		filter.States = append(filter.States, event.Unavailable)
	}
	for {
		seen, err := s.list(ctx, queue, query.Error, filter)
		if err != nil || len(seen) == 0 {
			return nil, err
		}
		count := 0
		for bytes := 0; count < len(seen) && bytes < state.MaxBatchBytes; count++ {
			bytes += int(seen[count].Payload.Size)
		}
		seen, filter.After = seen[:count], seen[count-1].Ref.Seq
		page, err := s.readStored(ctx, queue, seen)
		if err != nil || len(page) > 0 {
			return page, err
		}
	}
}

func seqsOf(d *state.Decision, ids []ID) ([]event.Seq, error) {
	if len(ids) > state.MaxBatchMessages {
		return nil, fault.New(fault.Invalid, "a call takes at most %d ids (fixed bound, scope: request)", state.MaxBatchMessages)
	}
	seqs := make([]event.Seq, len(ids))
	for i, id := range ids {
		seqs[i] = d.SeqOf(state.ID(id))
	}
	return seqs, nil
}

// Lookup returns those of up to 1,000 messages that a queue has, in send order.
// A payload that cannot be read is fault.Unavailable.
func (s *Spool) Lookup(ctx context.Context, queue string, ids ...ID) ([]Stored, error) {
	seen, err := decide(ctx, s, func(d *state.Decision) ([]state.MessageView, error) {
		seqs, err := seqsOf(d, ids)
		if err != nil {
			return nil, err
		}
		return d.Lookup(queue, seqs)
	})
	if err != nil {
		return nil, err
	}
	return s.readStored(ctx, queue, seen)
}

// DiscardByID removes those of up to 1,000 messages that a queue has, in any state.
func (s *Spool) DiscardByID(ctx context.Context, queue string, ids ...ID) error {
	return s.transact(ctx, func(d *state.Decision) error {
		seqs, err := seqsOf(d, ids)
		if err != nil {
			return err
		}
		return d.DiscardBySeq(queue, seqs)
	})
}

// Ends returns a queue's stats and, from the same moment, its first and its last
// message, unless it is empty.
func (s *Spool) Ends(ctx context.Context, queue string) (stats Stats, ends []MessageInfo, err error) {
	seen, err := decide(ctx, s, func(d *state.Decision) ([]state.MessageView, error) {
		found, _ := d.Queue(queue) // Ends has the same error.
		stats = newStats(found.Stats)
		return d.Ends(queue)
	})
	if err != nil {
		return Stats{}, nil, err
	}
	for i := range seen {
		ends = append(ends, newMessageInfo(&seen[i], s.tokens.Codec(token.Handle)))
	}
	return stats, ends, nil
}
