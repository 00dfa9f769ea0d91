package state

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

func (d *Decision) claim(name string, id event.ClaimID) (*queue, event.Claim, error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, event.Claim{}, err
	}
	claim, live := q.claims.Live(id, d.now)
	if !live {
		return nil, claim, fault.New(fault.StaleToken, "queue %q has no such claim; it may have been released, or have run out", name)
	}
	claim.Seqs = q.members(claim)
	return q, claim, nil
}

// Claim describes a live claim, and the messages that it still holds.
func (d *Decision) Claim(name string, id event.ClaimID) (event.Claim, []MessageView, error) {
	_, claim, err := d.claim(name, id)
	if err != nil {
		return claim, nil, err
	}
	held, err := d.Lookup(name, claim.Seqs)
	return claim, held, err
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
	d.outlast(q, claim.Seqs, length, grace)
	d.record(&event.Claimed{QueueID: q.id, Claim: claim})
	return nil
}

// ReleaseClaim ends a claim now.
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
