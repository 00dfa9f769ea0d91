package state

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

func (d *Decision) remove(q *queue, cause event.Cause, seqs ...event.Seq) {
	d.record(&event.Removed{QueueID: q.id, Seqs: seqs, Cause: cause})
}

func (d *Decision) change(q *queue, m *index.Message, change event.Changed) {
	change.QueueID, change.Seqs = q.id, []event.Seq{m.Seq}
	d.record(&change)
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

// AckBatch acks the leases that hold, and returns the places of the others. A
// lease that is given twice is stale the second time.
func (d *Decision) AckBatch(leases []Ref) (stale []int) {
	var seen map[Ref]bool
	for i := 1; i < len(leases) && seen == nil; i++ {
		if leases[i].Seq <= leases[i-1].Seq { // Rising numbers, the usual case, cannot repeat.
			seen = make(map[Ref]bool, len(leases))
		}
	}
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

// Nack ends a lease as a failed attempt.
func (d *Decision) Nack(lease Ref) error {
	q, m, err := d.leased(lease)
	if err != nil {
		return err
	}
	d.retry(q, m, event.ByNack, d.now)
	return nil
}

// NackAfter is Nack with a delay that overrides the queue's backoff.
func (d *Decision) NackAfter(lease Ref, delay time.Duration) error {
	q, m, err := d.leased(lease)
	if err != nil {
		return err
	}
	d.retryAfter(q, m, event.ByNack, d.now, delay)
	return nil
}

// retry is retryAfter with the queue's backoff.
func (d *Decision) retry(q *queue, m *index.Message, cause event.Cause, ended event.Instant) {
	d.retryAfter(q, m, cause, ended, d.backoff(q, m))
}

// retryAfter counts an attempt that ended at a given time. The message comes
// back after the delay, or fails if it has no retries left.
func (d *Decision) retryAfter(q *queue, m *index.Message, cause event.Cause, ended event.Instant, delay time.Duration) {
	if int(m.Retries) >= q.settings.MaxRetries {
		d.change(q, m, event.Changed{Cause: cause, To: event.Failed, At: ended})
		return
	}
	change := d.requeue(cause, ended.Add(delay))
	change.CountRetry = true
	d.change(q, m, change)
}

// backoff doubles with each retry, less up to a quarter so that messages which
// failed together do not return together.
func (d *Decision) backoff(q *queue, m *index.Message) time.Duration {
	delay := q.settings.Backoff.Initial
	if delay == 0 {
		return 0
	}
	for retry := m.Retries; retry > 0 && delay < q.settings.Backoff.Max; retry-- {
		delay *= 2
	}
	delay = min(delay, q.settings.Backoff.Max)
	jitter := rand.NewPCG(binary.LittleEndian.Uint64(d.state.identity.SpoolID[:])+uint64(m.Version), uint64(m.Seq))
	return delay - time.Duration(jitter.Uint64()%uint64(delay/4+1))
}

func (d *Decision) requeue(cause event.Cause, visibleAt event.Instant) event.Changed {
	if visibleAt > d.now {
		return event.Changed{Cause: cause, To: event.Delayed, At: visibleAt}
	}
	return event.Changed{Cause: cause, To: event.Visible, At: visibleAt}
}

// Release ends a lease without counting an attempt.
func (d *Decision) Release(lease Ref, delay time.Duration) error {
	q, m, err := d.leased(lease)
	if err == nil {
		d.change(q, m, d.requeue(event.ByRelease, d.now.Add(delay)))
	}
	return err
}

// Fail ends a lease, and sets the message aside.
func (d *Decision) Fail(lease Ref) error {
	q, m, err := d.leased(lease)
	if err == nil {
		d.change(q, m, event.Changed{Cause: event.ByFail, To: event.Failed, At: d.now})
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

// Recover gives a failed message a new start.
func (d *Decision) Recover(handle Ref, delay time.Duration) error {
	q, m, err := d.handled(handle)
	if err != nil {
		return err
	}
	if m.State != event.Failed {
		return fault.New(fault.NotFailed, "message %s has not failed, so there is nothing to recover", d.state.IDOf(m.Seq))
	}
	change := d.requeue(event.ByRecover, d.now.Add(delay))
	change.ResetRetries, change.Late = true, d.recoversLate(q, m)
	d.change(q, m, change)
	return nil
}
