package state

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// Hold makes a Receive a hold. Package engine says how that differs from a lease.
type Visibility struct {
	Timeout time.Duration
	// Claim, unless it is 0, names the messages together.
	Claim event.ClaimID
	// Attempt says that the claim is there to be repeated, and so lives for
	// attemptWindow and not as long as the hold.
	Repeatable bool
	Grace      time.Duration
}

func (d *Decision) recordHold(q *queue, leased *event.Leased, hold *Visibility) {
	leased.HasVisibilityTimeout, leased.Claim, leased.Until = true, hold.Claim, d.now.Add(hold.Timeout)
	d.record(leased)
	if hold.Claim == 0 {
		return
	}
	claim := event.Claim{ID: hold.Claim, Seqs: slices.Clone(leased.Seqs), Since: d.now, Until: leased.Until}
	if hold.Repeatable {
		claim.Until = d.now.Add(attemptWindow)
	} else {
		d.outlast(q, claim.Seqs, hold.Timeout, hold.Grace)
	}
	d.record(&event.Claimed{QueueID: q.id, Claim: claim})
}

// outlast extends the messages whose own lifetime would end within a claim.
func (d *Decision) outlast(q *queue, seqs []event.Seq, length, grace time.Duration) {
	short := slices.DeleteFunc(slices.Clone(seqs), func(seq event.Seq) bool {
		end := q.messages.Extra(seq).ExpiresAt
		// An end in the past means that expiry is held back after a leap of the clock.
		// That message keeps its lifetime, which a correction would give back whole.
		return end <= d.now || end > d.now.Add(length)
	})
	if len(short) > 0 {
		d.record(&event.Extended{QueueID: q.id, Seqs: short, TTLSeconds: WholeSeconds(length + grace)})
	}
}

// members returns the messages that a claim still holds.
func (q *queue) members(claim event.Claim) []event.Seq {
	return slices.DeleteFunc(slices.Clone(claim.Seqs), func(seq event.Seq) bool {
		m := q.messages.Get(seq)
		return m == nil || m.State != event.Pending || q.messages.Extra(seq).Claim != claim.ID
	})
}

// repeatAttempt restarts the holds of an earlier attempt, ended or not, if all are untouched.
func (d *Decision) repeatAttempt(q *queue, hold *Visibility) (repeated []MessageView) {
	if hold == nil || !hold.Repeatable {
		return nil
	}
	claim, live := q.claims.Live(hold.Claim, d.now)
	touched := func(seq event.Seq) bool {
		m := q.messages.Get(seq)
		return m == nil || q.messages.Extra(seq).Claim != claim.ID || (m.State != event.Pending && m.State != event.Visible)
	}
	if !live || slices.ContainsFunc(claim.Seqs, touched) {
		return nil
	}
	d.record(&event.Changed{QueueID: q.id, Seqs: claim.Seqs, Cause: event.ByRepeatedReceive, To: event.Pending, At: d.now.Add(hold.Timeout)})
	for _, seq := range claim.Seqs {
		repeated = append(repeated, MessageView{Ref: Ref{Seq: seq}})
	}
	return repeated
}

// moveDeadLetters moves those of the given messages that have had their last
// hold. With nowhere to go they stay, and are delivered as before.
func (d *Decision) moveDeadLetters(q *queue, seqs []event.Seq) (moved bool) {
	rule := q.settings.DeadLetter
	if rule.MaxAttempts == 0 || rule.Queue == q.name {
		return false
	}
	var dead []event.Seq
	for _, seq := range seqs {
		// Sparing a new arrival keeps two queues from passing it to and fro for ever.
		if x := q.messages.Extra(seq); int(x.Receives) >= rule.MaxAttempts && !x.Newcomer {
			dead = append(dead, seq)
		}
	}
	target := d.state.byName[rule.Queue]
	if len(dead) == 0 || (target != nil && target.draining) {
		return false
	}
	if target == nil {
		if !rule.Create {
			return false
		}
		settings := settings.Default()
		settings.FIFO = q.settings.FIFO // A group's dead letters keep their order.
		_, err := d.CreateQueue(rule.Queue, event.Config{Settings: settings}, 0)
		return err == nil
	}
	d.record(&event.DeadLettered{QueueID: target.id, From: q.id, Seqs: dead, Restamp: target.settings.FIFO})
	if rule.TTL > 0 {
		d.record(&event.Extended{QueueID: target.id, Seqs: dead, TTLSeconds: WholeSeconds(rule.TTL)})
	}
	return true
}

// HoldRef is what the token of a message's latest hold says.
func (view *MessageView) HoldRef() Ref {
	return Ref{Queue: view.Ref.Queue, Seq: view.Ref.Seq, Version: view.Extra.Receives, EpochByte: view.Extra.ReceiveEpochByte}
}

// held returns a hold's message, or nil if that has gone, and whether the hold
// still speaks for it. Under FIFO only a running hold does, and otherwise the
// latest, even if it has ended.
func (d *Decision) held(name string, hold Ref) (q *queue, m *index.Message, good bool, err error) {
	q, err = d.queue(name)
	if err != nil {
		return nil, nil, false, err
	}
	if hold.Queue != q.id {
		return nil, nil, false, fault.New(fault.InvalidToken, "that token is not from queue %q", name)
	}
	m = q.messages.Get(hold.Seq)
	if m == nil {
		return q, nil, false, nil
	}
	x := q.messages.Extra(hold.Seq)
	latest := x.HasVisibilityTimeout && x.Receives == hold.Version && x.ReceiveEpochByte == hold.EpochByte
	return q, m, latest && (m.State == event.Pending || (m.State == event.Visible && !q.settings.FIFO)), nil
}

var errHoldEnded = fault.New(fault.StaleToken, "the delivery is over: its time ran out, or the message has been received again or removed")

// AckHold removes a held message. If the message has gone it does nothing, as
// it does if another receiver has it, except that FIFO refuses then.
func (d *Decision) AckHold(queue string, hold Ref) error {
	q, m, good, err := d.held(queue, hold)
	if good {
		d.remove(q, event.ByAck, m.Seq)
	} else if m != nil && q.settings.FIFO {
		return errHoldEnded
	}
	return err
}

// ChangeHold has a hold end after a given time from now.
func (d *Decision) ChangeHold(queue string, hold Ref, length time.Duration) error {
	q, m, good, err := d.held(queue, hold)
	switch {
	case err != nil:
		return err
	case !good:
		return errHoldEnded
	case length > 0 && d.now.Add(length) > q.messages.Extra(m.Seq).ReceivedAt.Add(maxHoldExtension):
		return fault.New(fault.Invalid, "a message can be hidden for at most %d seconds from when it was received (fixed bound, scope: message)", seconds(maxHoldExtension))
	case length > 0:
		d.change(q, m, event.Changed{Cause: event.ByVisibilityChange, To: event.Pending, At: d.now.Add(length)})
	case m.State == event.Pending:
		d.change(q, m, event.Changed{Cause: event.ByVisibilityChange, To: event.Visible, At: d.now})
	}
	return nil
}
