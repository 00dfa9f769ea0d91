package state

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Receive is a command to deliver messages. See delivery.go for what a delivery is.
type Receive struct {
	Max int
	// MaxBytes bounds the payloads and last errors together, but excludes the first only from a push.
	MaxBytes int
	// Visibility is nil for a lease.
	Visibility *Visibility
	// AsSent takes the messages that have no group in send order, even those
	// that have come back or were delayed.
	AsSent bool
	// Push, unless it is nil, makes the receive one for a push. Admit fills it in.
	Push *PushView
}

// Grant is the answer to a Receive, and may be empty.
type Grant struct {
	Queue    event.QueueID
	Messages []MessageView
	// RetryAt is when a rate limit will allow a delivery, if it is the reason
	// that there is none, and Never otherwise.
	RetryAt event.Instant
	// Again is set if the receive met messages that had no attempts left, and
	// moved them in place of delivering any. The caller applies the events, and
	// then decides the receive again.
	Again bool
}

// Admit returns the id of a receive's queue. A long poll keeps that id while it
// waits, so it is never served from a new queue that has taken over the name.
func (d *Decision) Admit(name string, receive Receive) (event.QueueID, error) {
	if receive.Push != nil {
		return d.admitPush(name, receive.Push)
	}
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

// Receive delivers what an existing queue has ready. It reuses the memory of
// buffer, which may be nil. The grant's messages hold only their Ref until the
// caller has applied the events and passed the grant to Granted.
func (d *Decision) Receive(id event.QueueID, receive Receive, buffer []MessageView) Grant {
	q, grant := d.state.byID[id], Grant{Queue: id, RetryAt: event.Never}
	grant.Messages = d.repeatReceive(q, receive.Visibility)
	if len(grant.Messages) > 0 {
		return grant
	}
	limit := min(receive.Max, q.room(), int(q.gauges.ByState[event.Visible]))
	if limit == 0 {
		return grant
	}
	d.lease = event.Leased{QueueID: id, Until: d.leaseEnd(q), Seqs: d.lease.Seqs[:0]}
	leased := &d.lease
	if receive.Push != nil {
		leased.Until = d.now.Add(receive.Push.Push.Timeout + pushLeaseMargin)
	}
	rateLimited := q.settings.RateLimit.Interval > 0
	if rateLimited {
		leased.Bucket = refilled(q.bucket, q.settings.RateLimit, d.now)
		limit = min(limit, leased.Bucket.Tokens)
		if limit == 0 {
			grant.RetryAt = leased.Bucket.FilledAt.Add(q.settings.RateLimit.Interval)
			return grant
		}
	}

	grant.Messages = slices.Grow(buffer[:0], limit)
	var dead []event.Seq
	bytes, canDeadLetter := 0, d.state.canDeadLetter(q)
	q.inDeliveryOrder(d.now, limit, receive, func(m *index.Message) bool {
		bytes += int(m.Size) + len(q.notes.Get(m.Seq).LastError)
		if bytes > receive.MaxBytes && receive.Push != nil {
			receive.Push.NextBytes = int(m.Size) + len(q.notes.Get(m.Seq).LastError)
			return false
		}
		if bytes > receive.MaxBytes && len(leased.Seqs) > 0 {
			return false
		}
		if canDeadLetter && d.exhausted(q, m) {
			dead = append(dead, m.Seq)
		}
		grant.Messages = append(grant.Messages, MessageView{Ref: q.ref(m)})
		leased.Seqs = append(leased.Seqs, m.Seq)
		return len(leased.Seqs) < limit
	})
	if rateLimited {
		leased.Bucket.Tokens -= len(leased.Seqs)
	}
	switch {
	case len(dead) > 0:
		d.moveDeadLetters(q, dead...)
		grant.Messages, grant.Again = nil, true
	case len(leased.Seqs) == 0:
		grant.RetryAt = q.groups.NextUnpark()
	case receive.Visibility != nil:
		d.recordVisibility(q, leased, receive.Visibility)
	default:
		d.record(leased)
	}
	return grant
}

// Granted fills in the messages of a grant, as its events have left them.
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
