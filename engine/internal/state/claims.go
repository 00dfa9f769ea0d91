package state

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// claim finds a live claim, and narrows it to the messages that are still pending under it.
func (d *Decision) claim(name string, id event.ClaimID) (*queue, event.Claim, error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, event.Claim{}, err
	}
	claim, live := q.claims.Live(id, d.now)
	if !live {
		return nil, claim, fault.New(fault.StaleToken, "queue %q has no such claim; it may have been released, or have run out", name)
	}
	claim.Seqs = slices.DeleteFunc(slices.Clone(claim.Seqs), func(seq event.Seq) bool {
		m := q.messages.Get(seq)
		return m == nil || m.State != event.Pending || q.messages.Extra(seq).Claim != claim.ID
	})
	return q, claim, nil
}

// extendLifetimes keeps claimed messages from expiring under their claim. Each
// whose own lifetime would end within length is given length and grace to live.
func (d *Decision) extendLifetimes(q *queue, seqs []event.Seq, length, grace time.Duration) {
	short := slices.DeleteFunc(slices.Clone(seqs), func(seq event.Seq) bool {
		end := q.messages.Extra(seq).ExpiresAt
		// The end is 0 if the message has no lifetime of its own. Any other end in the
		// past means that retention is on hold after a leap of the clock. That lifetime
		// is left as it is, so that a correction of the clock can restore it whole.
		return end <= d.now || end > d.now.Add(length)
	})
	if len(short) > 0 {
		d.record(&event.Extended{QueueID: q.id, Seqs: short, TTLSeconds: WholeSeconds(length + grace)})
	}
}

// Claim describes a live claim, and the messages that it still holds.
func (d *Decision) Claim(name string, id event.ClaimID) (event.Claim, []MessageView, error) {
	_, claim, err := d.claim(name, id)
	if err != nil {
		return claim, nil, err
	}
	messages, err := d.Lookup(name, claim.Seqs)
	return claim, messages, err
}

// RenewClaim starts a claim's time again.
func (d *Decision) RenewClaim(name string, id event.ClaimID, length, grace time.Duration) error {
	q, claim, err := d.claim(name, id)
	if err != nil {
		return err
	}
	claim.Since, claim.Until = d.now, d.now.Add(length)
	for _, seq := range claim.Seqs {
		d.record(&event.Renewed{QueueID: q.id, Seq: seq, Until: claim.Until})
	}
	d.extendLifetimes(q, claim.Seqs, length, grace)
	d.record(&event.Claimed{QueueID: q.id, Claim: claim})
	return nil
}

// ReleaseClaim ends a claim. Its messages are visible at once, whatever the queue's backoff.
func (d *Decision) ReleaseClaim(name string, id event.ClaimID) error {
	q, claim, err := d.claim(name, id)
	if err != nil {
		return err
	}
	if len(claim.Seqs) > 0 {
		d.record(&event.Changed{QueueID: q.id, Seqs: claim.Seqs, Cause: event.ByRelease, To: event.Visible, At: d.now})
	}
	d.record(&event.Claimed{QueueID: q.id, Claim: event.Claim{ID: id, Since: d.now, Until: d.now}})
	return nil
}

// RemoveClaimed removes a message that the given claim holds or, with no claim,
// one that nobody does. If there is no such message it does nothing.
func (d *Decision) RemoveClaimed(name string, seq event.Seq, id event.ClaimID) error {
	q, err := d.queue(name)
	if err != nil || q.messages.Get(seq) == nil {
		return err
	}
	pending := q.messages.Get(seq).State == event.Pending
	_, live := q.claims.Live(id, d.now)
	switch {
	case id == 0 && !pending:
		d.remove(q, event.ByDiscard, seq)
	case id != 0 && (!live || !pending):
		return fault.New(fault.StaleToken, "that claim does not hold message %s; it may have been released, or have run out", d.IDOf(seq))
	case id == 0 || q.messages.Extra(seq).Claim != id:
		return fault.New(fault.Held, "another receiver holds message %s; only its claim can delete it", d.IDOf(seq))
	default:
		d.remove(q, event.ByAck, seq)
	}
	return nil
}
