package state

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Receive is a command to lease messages.
type Receive struct {
	Max int
	// MaxBytes bounds the payloads together, but never excludes the first.
	MaxBytes int
	// Hold is nil for an ordinary lease.
	Visibility *Visibility
	// AsSent takes the messages that have no group in send order, even those
	// that have come back or were delayed.
	AsSent bool
}

// Grant is the answer to a Receive, and may be empty.
type Grant struct {
	Queue    event.QueueID
	Messages []MessageView
	// RetryAt is when the rate limit will allow a delivery, if it is the reason
	// that there is none, and Never otherwise.
	RetryAt event.Instant
	// Again is set if dead letters stood in the way. The caller applies their
	// move, and asks again.
	Again bool
}

// Admit finds the queue of a receive, which must keep to it while it is parked
// even if the name passes to another.
func (d *Decision) Admit(name string, receive Receive) (event.QueueID, error) {
	q, err := d.queue(name)
	if err != nil {
		return 0, err
	}
	if receive.Visibility != nil && receive.Visibility.Claim != 0 && d.state.keys >= maxRememberedKeys {
		return 0, errTooManyKeys
	}
	return q.id, nil
}

// Has reports whether a queue still exists.
func (s *State) Has(id event.QueueID) bool { return s.byID[id] != nil }

// Receive leases what an existing queue can deliver now. It fills buffer, which
// may be nil. Once the events are applied, the grant must go through Granted.
func (d *Decision) Receive(id event.QueueID, receive Receive, buffer []MessageView) Grant {
	q, grant := d.state.byID[id], Grant{Queue: id, RetryAt: event.Never}
	grant.Messages = d.repeatAttempt(q, receive.Visibility)
	if len(grant.Messages) > 0 {
		return grant
	}
	limit := int(min(int64(receive.Max), q.gauges.ByState[event.Visible]))
	if limit == 0 {
		return grant
	}
	d.lease = event.Leased{QueueID: id, Until: d.leaseEnd(q), Seqs: d.lease.Seqs[:0]}
	leased := &d.lease
	if q.settings.RateLimit.Interval > 0 {
		leased.Bucket = q.refilled(d.now)
		limit = min(limit, leased.Bucket.Tokens)
		if limit == 0 {
			grant.RetryAt = leased.Bucket.FilledAt.Add(q.settings.RateLimit.Interval)
			return grant
		}
	}

	grant.Messages = slices.Grow(buffer[:0], limit)
	bytes := 0
	q.inDeliveryOrder(limit, receive.AsSent, func(m *index.Message) bool {
		bytes += int(m.Size)
		if bytes > receive.MaxBytes && len(leased.Seqs) > 0 {
			return false
		}
		grant.Messages, leased.Seqs = append(grant.Messages, MessageView{Ref: q.ref(m)}), append(leased.Seqs, m.Seq)
		return len(leased.Seqs) < limit
	})
	if len(leased.Seqs) == 0 {
		return grant
	}
	if q.settings.RateLimit.Interval > 0 {
		leased.Bucket.Tokens -= len(leased.Seqs)
	}
	if receive.Visibility == nil {
		d.record(leased)
	} else if grant.Again = d.moveDeadLetters(q, leased.Seqs); grant.Again {
		grant.Messages = nil
	} else {
		d.recordHold(q, leased, receive.Visibility)
	}
	return grant
}

// Granted describes the messages of a grant, as its events have left them.
func (d *Decision) Granted(grant Grant) {
	q := d.state.byID[grant.Queue]
	for i := range grant.Messages {
		grant.Messages[i] = d.viewMessage(q, q.messages.Get(grant.Messages[i].Ref.Seq))
	}
}

func (d *Decision) leaseEnd(q *queue) event.Instant {
	if q.settings.LeaseTimeout == 0 {
		return event.Never
	}
	return d.now.Add(q.settings.LeaseTimeout)
}

func (q *queue) refilled(now event.Instant) event.Bucket {
	interval := event.Instant(0).Add(q.settings.RateLimit.Interval)
	earned := (now - q.bucket.FilledAt) / interval
	if q.bucket == (event.Bucket{}) || int64(earned) >= int64(q.settings.RateLimit.Burst-q.bucket.Tokens) {
		return event.Bucket{Tokens: q.settings.RateLimit.Burst, FilledAt: now}
	}
	return event.Bucket{Tokens: q.bucket.Tokens + int(earned), FilledAt: q.bucket.FilledAt + earned*interval}
}

// Withdraw takes back the messages of a grant whose payloads could not be read,
// at no cost in retries, and reports for each message whether it may still be
// delivered. Under FIFO the rest of an unreadable message's group may not.
func (d *Decision) Withdraw(granted []MessageView, readable func(i int) bool) (deliver []bool) {
	deliver = make([]bool, len(granted))
	blocked := map[index.GroupID]bool{}
	for i, view := range granted {
		q, m := d.find(view.Ref)
		if m == nil && !readable(i) { // A hold of no length has ended already.
			q, m = d.visible(view.Ref)
		}
		switch {
		case m == nil:
		case !readable(i):
			blocked[m.Group] = q.settings.FIFO
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Unavailable, At: d.now})
		case blocked[m.Group]:
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Visible, At: d.now})
		default:
			deliver[i] = true
		}
	}
	return deliver
}

func (d *Decision) visible(ref Ref) (*queue, *index.Message) {
	if q := d.state.byID[ref.Queue]; q != nil {
		if m := q.messages.Get(ref.Seq); m != nil && m.State == event.Visible {
			return q, m
		}
	}
	return nil, nil
}

// Reinstate makes unavailable messages visible, their payloads having been read.
func (d *Decision) Reinstate(refs []Ref) {
	for _, ref := range refs {
		if q, m := d.find(ref); m != nil {
			d.change(q, m, event.Changed{Cause: event.ByReadable, To: event.Visible, At: d.now})
		}
	}
}
