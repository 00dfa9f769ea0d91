package state

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// How a message is delivered
//
// Every API takes messages through Receive, which makes each one pending until a
// deadline. That is a delivery, and it ends in one of three ways: an ack removes
// the message, a release gives it back, or the attempt fails, by a nack or
// because the deadline passes.
//
// A delivery runs under a lease (the native API) or a visibility timeout (SQS and
// Zaqar). A claim is a visibility timeout on several messages under one id. The
// APIs document these differences, and there are no others:
//
//	                       lease                visibility timeout
//	deadline chosen by     the queue            the receiver
//	counts as an attempt   when it fails        when it starts
//	counted in             Message.Retries      Extra.Receives
//	its token is good      until the deadline   until the next delivery (FIFO: the deadline)
//	limit on attempts      MaxRetries + 1       none
//
// The two counts add up to the message's attempts. They are stored apart so that
// a message which is only ever leased needs no index.Extra.
//
// After a failed attempt the message waits for the queue's backoff, and is then
// visible again. A dead-letter rule replaces the last row of the table: the
// message gets MaxAttempts attempts through any mix of APIs, and then moves to
// the dead-letter queue. After a lease it moves at once. After a visibility
// timeout its receiver may still delete it, so it stays until the next receive
// reaches it. While the dead-letter queue is missing or draining, the queue
// behaves as if it had no rule.
//
// A node that reads only format 1 would forget, at its next checkpoint, where a
// dead letter came from if it had only been leased. It would also ignore a late
// delete during a backoff. So while a cluster writes format 1, leases do not
// count towards the dead-letter rule, and visibility timeouts get no backoff.

// sharesRules reports whether a queue's dead-letter rule and backoff bind every kind of delivery.
func (d *Decision) sharesRules() bool { return d.Format() >= event.Format2 }

// attempts counts a message's deliveries, the one under way included. Leases
// that were released do not count.
func (q *queue) attempts(m *index.Message) int {
	extra := q.messages.Extra(m.Seq)
	count := int(m.Retries) + int(extra.Receives)
	if (m.State == event.Pending || m.State == event.Failed) && !extra.HasVisibilityTimeout {
		count++ // A lease is not in Retries until it is retried.
	}
	return count
}

// failAttempt ends a pending message's delivery, as of the given time. The
// message comes back after the delay, unless that was its last attempt. The
// caller must pass it to moveDeadLetters if the result says so.
func (d *Decision) failAttempt(q *queue, m *index.Message, cause event.Cause, ended event.Instant, delay time.Duration, reason string) (moveNow bool) {
	leased := !q.messages.Extra(m.Seq).HasVisibilityTimeout
	maxRetries, last := q.settings.MaxRetries, false
	if d.sharesRules() && d.state.canDeadLetter(q) {
		maxRetries = math.MaxUint16 // All that Message.Retries can count.
		last = q.attempts(m) >= q.settings.DeadLetter.MaxAttempts
	}
	if leased && int(m.Retries) >= maxRetries {
		d.change(q, m, event.Changed{Cause: cause, To: event.Failed, At: ended, Error: reason})
		return false
	}
	if last {
		delay = 0 // There is no retry to wait for.
	}
	change := d.requeue(cause, ended.Add(delay))
	change.CountRetry, change.Error = leased, reason
	d.change(q, m, change)
	return last && leased
}

// backoff returns how long a pending message waits if its attempt fails. The
// delay doubles with each attempt. Up to a quarter is taken off it, so that
// messages which failed together do not return together.
func (d *Decision) backoff(q *queue, m *index.Message) time.Duration {
	delay, longest := q.settings.Backoff.Initial, q.settings.Backoff.Max
	if delay == 0 && q.settings.Push.URL != "" {
		delay, longest = pushBackoff.Initial, pushBackoff.Max
	}
	if delay == 0 {
		return 0
	}
	// A visibility timeout of 0 is how an SQS client looks at a message without hiding it.
	extra := q.messages.Extra(m.Seq)
	if extra.HasVisibilityTimeout && (m.At == extra.ReceivedAt || !d.sharesRules()) {
		return 0
	}
	for attempt := q.attempts(m); attempt > 1 && delay < longest; attempt-- {
		delay *= 2
	}
	delay = min(delay, longest)
	jitter := rand.NewPCG(binary.LittleEndian.Uint64(d.state.identity.SpoolID[:])+uint64(m.Version), uint64(m.Seq))
	return delay - time.Duration(jitter.Uint64()%uint64(delay/4+1))
}

// requeue returns the change that makes a message visible at the given time.
func (d *Decision) requeue(cause event.Cause, visibleAt event.Instant) event.Changed {
	if visibleAt > d.now {
		return event.Changed{Cause: cause, To: event.Delayed, At: visibleAt}
	}
	return event.Changed{Cause: cause, To: event.Visible, At: visibleAt}
}
