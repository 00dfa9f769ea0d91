package state

import (
	"container/heap"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

const (
	// sweepStep bounds the messages of one Sweep, and so the size of its events.
	sweepStep = 1024
	// sweepOverhead is what a Sweep costs by itself, counted in messages.
	sweepOverhead = 8

	// forgetRound is how often expired keys are dropped from memory. A look-up ignores
	// a key from the instant it expires, so dropping it can wait, and one event serves many.
	forgetRound = event.Instant(2 * time.Second / time.Microsecond)
)

func forgetAt(until event.Instant) event.Instant {
	if until == event.Never {
		return event.Never
	}
	return until - until%forgetRound + forgetRound
}

// NextDue returns a time no later than the next at which Sweep has work.
func (s *State) NextDue() event.Instant {
	if len(s.timers) == 0 {
		return event.Never
	}
	return s.timers[0].dueAt
}

// Due reports whether Sweep has work at the given time. On the way it corrects the
// queues whose dueAt was too early. No command or checkpoint can see that change.
func (s *State) Due(now event.Instant) bool {
	for s.NextDue() <= now {
		q := s.timers[0]
		exact := s.nextTimer(q)
		if exact <= now {
			return true
		}
		q.dueAt = exact
		heap.Fix(&s.timers, 0)
	}
	return false
}

func (s *State) nextTimer(q *queue) event.Instant {
	if q.drained() {
		return s.now
	}
	summary := q.messages.Summary()
	return min(summary.WakeAt, s.firstExpiry(q, summary), q.forgetKeysAt(), q.subscriptions.nextEnd())
}

func (q *queue) forgetKeysAt() event.Instant {
	return forgetAt(min(q.dedup.FirstEnd(), q.idempotency.FirstEnd(), q.claims.FirstEnd(), q.groupBuckets.FirstEnd()))
}

// sweepBy makes sure that the queue's timers are looked at no later than the given time.
func (s *State) sweepBy(q *queue, at event.Instant) {
	if at < q.dueAt {
		q.dueAt = at
		heap.Fix(&s.timers, q.heapIndex)
	}
}

// Sweep records some of what is due in one queue. The caller must just have had
// true from Due. It returns a measure of the work: about the number of messages changed.
func (d *Decision) Sweep() (work int) {
	q := d.state.timers[0]
	switch {
	case q.drained():
		d.deleteQueue(q)
	case q.subscriptions.nextEnd() <= d.now:
		work = d.endSubscriptions(q)
	case q.forgetKeysAt() <= d.now:
		d.record(&event.KeysForgotten{QueueID: q.id, Through: d.now})
	case d.state.firstExpiry(q, q.messages.Summary()) <= d.now:
		work = d.expire(q)
	default:
		work = d.endTimeouts(q)
	}
	d.state.sweepLast(q, d.now)
	return sweepOverhead + work
}

// sweepLast puts a queue behind the others that are due, so that one with a great
// many timers cannot starve them. No command or checkpoint can see that change.
func (s *State) sweepLast(q *queue, now event.Instant) {
	s.sweeps++
	q.dueAt, q.lastSweep = now, s.sweeps
	heap.Fix(&s.timers, q.heapIndex)
}

func (d *Decision) expire(q *queue) (messages int) {
	var expired []event.Seq
	q.messages.Scan(0,
		func(s index.Summary) bool { return d.state.firstExpiry(q, s) <= d.now },
		func(m *index.Message) bool {
			expired = append(expired, m.Seq)
			return len(expired) < sweepStep
		})
	d.remove(q, event.ByRetention, expired...)
	return len(expired)
}

// endTimeouts ends the delays and the deliveries whose time has run out.
func (d *Decision) endTimeouts(q *queue) (messages int) {
	var matured, dead []event.Seq
	q.messages.Scan(0,
		func(s index.Summary) bool { return s.WakeAt <= d.now },
		func(m *index.Message) bool {
			messages++
			if m.State == event.Delayed {
				matured = append(matured, m.Seq)
				return messages < sweepStep
			}
			moveNow := d.failAttempt(q, m, event.ByLeaseTimeout, m.At, d.backoff(q, m), "")
			if moveNow {
				dead = append(dead, m.Seq)
			}
			return messages < sweepStep
		})
	if len(matured) > 0 {
		d.record(&event.Matured{QueueID: q.id, Seqs: matured})
	}
	if len(dead) > 0 {
		d.moveDeadLetters(q, dead...)
	}
	return messages
}

// timerHeap orders all queues by dueAt, and on a tie by lastSweep.
type timerHeap []*queue

func (h *timerHeap) add(q *queue)    { heap.Push(h, q) }
func (h *timerHeap) remove(q *queue) { heap.Remove(h, q.heapIndex) }

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	if h[i].dueAt != h[j].dueAt {
		return h[i].dueAt < h[j].dueAt
	}
	return h[i].lastSweep < h[j].lastSweep
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *timerHeap) Push(item any) {
	q := item.(*queue)
	q.heapIndex, *h = len(*h), append(*h, q)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	q := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return q
}
