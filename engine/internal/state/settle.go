package state

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

func (d *Decision) remove(q *queue, cause event.Cause, seqs ...event.Seq) {
	d.record(&event.Removed{QueueID: q.id, Seqs: seqs, Cause: cause})
}

// change joins the last event if that makes the same change, as when the leases of a batch end together.
func (d *Decision) change(q *queue, m *index.Message, change event.Changed) {
	change.QueueID = q.id
	if len(d.events) > 0 {
		if last, ok := d.events[len(d.events)-1].(*event.Changed); ok && last.SameChange(&change) {
			last.Seqs = append(last.Seqs, m.Seq)
			return
		}
	}
	change.Seqs = []event.Seq{m.Seq}
	d.record(new(change))
}

// Ack removes a leased message as done.
func (d *Decision) Ack(lease Ref) error { return d.removeLeased(lease, event.ByAck) }

// Discard removes a leased message as unwanted.
func (d *Decision) Discard(lease Ref) error { return d.removeLeased(lease, event.ByDiscard) }

func (d *Decision) removeLeased(lease Ref, cause event.Cause) error {
	q, m, err := d.leased(lease)
	if err == nil {
		d.remove(q, cause, m.Seq)
	}
	return err
}

// DiscardByHandle removes a message in any state.
func (d *Decision) DiscardByHandle(handle Ref) error {
	q, m, err := d.handled(handle)
	if err == nil {
		d.remove(q, event.ByDiscard, m.Seq)
	}
	return err
}

// DiscardBySeq removes those of the given messages that a queue has, in any state.
func (d *Decision) DiscardBySeq(name string, seqs []event.Seq) error {
	q, err := d.queue(name)
	if err != nil {
		return err
	}
	if present := q.present(seqs); len(present) > 0 {
		d.remove(q, event.ByDiscard, present...)
	}
	return nil
}

// AckBatch acks the leases that are still valid, and returns the indexes of the others. A
// lease that is given twice is stale the second time.
func (d *Decision) AckBatch(leases []Ref) (stale []int) {
	var seen map[Ref]bool
	for i := 1; i < len(leases) && seen == nil; i++ {
		if leases[i].Seq <= leases[i-1].Seq { // Rising numbers, the usual case, cannot repeat.
			seen = make(map[Ref]bool, len(leases))
		}
	}
	// Each run of leases from one queue is one event, and all the events share one array.
	var removed *event.Removed
	spare := make([]event.Seq, 0, len(leases))
	for i, lease := range leases {
		if _, m := d.find(lease); m == nil || seen[lease] {
			stale = append(stale, i)
			continue
		}
		if seen != nil {
			seen[lease] = true
		}
		if removed == nil || removed.QueueID != lease.Queue {
			removed = &event.Removed{QueueID: lease.Queue, Cause: event.ByAck, Seqs: spare}
			d.record(removed)
		}
		removed.Seqs = append(removed.Seqs, lease.Seq)
		spare = removed.Seqs[len(removed.Seqs):]
	}
	return stale
}

// Nack ends a lease as a failed attempt. A delay, unless it is nil, overrides the queue's backoff.
// A reason, unless it is empty, has been through CutError and becomes the message's last error.
func (d *Decision) Nack(lease Ref, delay *time.Duration, reason string) error {
	q, m, err := d.leased(lease)
	if err != nil {
		return err
	}
	if delay == nil {
		delay = new(d.backoff(q, m))
	}
	moveNow := d.failAttempt(q, m, event.ByNack, d.now, *delay, d.storable(reason))
	if moveNow {
		d.moveDeadLetters(q, m.Seq)
	}
	return nil
}

// Release ends a lease without counting an attempt.
func (d *Decision) Release(lease Ref, delay time.Duration) error {
	q, m, err := d.leased(lease)
	if err == nil {
		d.change(q, m, d.requeue(event.ByRelease, d.now.Add(delay)))
	}
	return err
}

// Fail ends a lease, and sets the message aside in its own queue, even if that has a dead-letter rule.
func (d *Decision) Fail(lease Ref, reason string) error {
	q, m, err := d.leased(lease)
	if err == nil {
		d.change(q, m, event.Changed{Cause: event.ByFail, To: event.Failed, At: d.now, Error: d.storable(reason)})
	}
	return err
}

// Renew restarts a lease with the queue's current timeout, and returns its end.
func (d *Decision) Renew(lease Ref) (event.Instant, error) {
	q, m, err := d.leased(lease)
	if err != nil {
		return event.Never, err
	}
	until := d.leaseEnd(q)
	if until != m.At {
		d.record(&event.Renewed{QueueID: q.id, Seq: m.Seq, Until: until})
	}
	return until, nil
}

// Recover makes a failed message visible after a delay, and resets its count of retries.
func (d *Decision) Recover(handle Ref, delay time.Duration) error {
	q, m, err := d.handled(handle)
	if err != nil {
		return err
	}
	if m.State != event.Failed {
		return fault.New(fault.NotFailed, "message %s has not failed, so there is nothing to recover", d.state.IDOf(m.Seq))
	}
	if holder := q.notes.Holder(q.notes.Get(m.Seq).UniqueKey, nil); holder != 0 {
		id := d.state.IDOf(holder).String()
		return fault.New(fault.DedupClaimed, "message %s has the same unique key and is not done, so nothing was recovered", id).About(id)
	}
	change := d.requeue(event.ByRecover, d.now.Add(delay))
	change.ResetRetries, change.Late = true, d.recoversLate(q, m)
	d.change(q, m, change)
	return nil
}
