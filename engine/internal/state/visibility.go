package state

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Visibility puts the deliveries of a Receive under a visibility timeout, in place of a lease.
type Visibility struct {
	Timeout time.Duration
	// Claim, unless it is 0, is an id under which the messages are remembered together.
	Claim event.ClaimID
	// Repeatable marks a claim that only serves to answer a retry of the same
	// request. It is remembered for repeatWindow, whatever the timeout is.
	Repeatable bool
	// Grace is how long a message outlives a claim in which it would have expired.
	Grace time.Duration
}

func (d *Decision) recordVisibility(q *queue, leased *event.Leased, v *Visibility) {
	leased.HasVisibilityTimeout, leased.Claim, leased.Until = true, v.Claim, d.now.Add(v.Timeout)
	d.record(leased)
	if v.Claim == 0 {
		return
	}
	claim := event.Claim{ID: v.Claim, Seqs: slices.Clone(leased.Seqs), Since: d.now, Until: leased.Until}
	if v.Repeatable {
		claim.Until = d.now.Add(repeatWindow)
	} else {
		d.extendLifetimes(q, claim.Seqs, v.Timeout, v.Grace)
	}
	d.record(&event.Claimed{QueueID: q.id, Claim: claim})
}

// repeatReceive answers the retry of a repeatable receive with the same messages,
// and restarts their timeout even if it has run out. It returns nil if this is no
// retry, or if any of the messages has been settled or received again since.
func (d *Decision) repeatReceive(q *queue, v *Visibility) (repeated []MessageView) {
	if v == nil || !v.Repeatable {
		return nil
	}
	claim, live := q.claims.Live(v.Claim, d.now)
	changed := func(seq event.Seq) bool {
		m := q.messages.Get(seq)
		return m == nil || q.messages.Extra(seq).Claim != claim.ID || m.State == event.Unavailable
	}
	if !live || slices.ContainsFunc(claim.Seqs, changed) || !q.mayResume(claim.Seqs...) {
		return nil
	}
	d.record(&event.Changed{QueueID: q.id, Seqs: claim.Seqs, Cause: event.ByRepeatedReceive, To: event.Pending, At: d.now.Add(v.Timeout)})
	for _, seq := range claim.Seqs {
		repeated = append(repeated, MessageView{Ref: Ref{Seq: seq}})
	}
	return repeated
}

// ReceiptRef is what the receipt handle of a message's latest delivery says. It
// holds the count of receives where a lease holds the version, so it stays good
// when the timeout is changed or runs out.
func (view *MessageView) ReceiptRef() Ref {
	return Ref{Queue: view.Ref.Queue, Seq: view.Ref.Seq, Version: view.Extra.Receives, EpochByte: view.Extra.ReceiveEpochByte}
}

// findReceived returns a receipt handle's message, or nil if that has gone, and
// whether the handle can still settle it. It can until the message is delivered
// again or, on a FIFO queue, until the timeout runs out.
func (d *Decision) findReceived(name string, receipt Ref) (q *queue, m *index.Message, valid bool, err error) {
	q, err = d.queue(name)
	if err != nil {
		return nil, nil, false, err
	}
	if receipt.Queue != q.id {
		return nil, nil, false, fault.New(fault.InvalidToken, "that token is not from queue %q", name)
	}
	m = q.messages.Get(receipt.Seq)
	if m == nil {
		return q, nil, false, nil
	}
	extra := q.messages.Extra(receipt.Seq)
	latest := extra.HasVisibilityTimeout && extra.Receives == receipt.Version && extra.ReceiveEpochByte == receipt.EpochByte
	waiting := m.State == event.Visible || m.State == event.Delayed
	return q, m, latest && (m.State == event.Pending || (waiting && !q.settings.FIFO)), nil
}

var errDeliveryOver = fault.New(fault.StaleToken, "the delivery is over: its time ran out, or the message has been received again or removed")

// AckReceipt removes the message of a receipt handle. If the message has gone it
// does nothing. If the handle can no longer settle it, a FIFO queue refuses and
// any other does nothing.
func (d *Decision) AckReceipt(queue string, receipt Ref) error {
	q, m, valid, err := d.findReceived(queue, receipt)
	switch {
	case valid:
		d.remove(q, event.ByAck, m.Seq)
	case m != nil && q.settings.FIFO:
		return errDeliveryOver
	}
	return err
}

// ChangeVisibility restarts a delivery's timeout with a new length. A length of 0
// releases the message, which is visible at once whatever the queue's backoff.
func (d *Decision) ChangeVisibility(queue string, receipt Ref, timeout time.Duration) error {
	q, m, valid, err := d.findReceived(queue, receipt)
	switch {
	case err != nil:
		return err
	case !valid || (timeout > 0 && !q.mayResume(m.Seq)):
		return errDeliveryOver
	case timeout > 0 && d.now.Add(timeout) > q.messages.Extra(m.Seq).ReceivedAt.Add(maxVisibility):
		return fault.New(fault.Invalid, "a message can be hidden for at most %d seconds from when it was received (fixed bound, scope: message)", seconds(maxVisibility))
	case timeout > 0:
		d.change(q, m, event.Changed{Cause: event.ByVisibilityChange, To: event.Pending, At: d.now.Add(timeout)})
	case m.State != event.Visible:
		d.change(q, m, event.Changed{Cause: event.ByVisibilityChange, To: event.Visible, At: d.now})
	}
	return nil
}
