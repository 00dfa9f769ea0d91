package state

import (
	"iter"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/filter"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// subscription is replaced, and never changed.
type subscription struct {
	event.Subscription
	// policy parses the filter when it is first asked, which a follower never does.
	policy func() *filter.Policy
}

// subscriptions are those of one topic or queue. A nil one has none.
type subscriptions struct {
	byName sorted.Map[string, *subscription]
	// firstEnd is the earliest ExpiresAt, or 0 if that has to be worked out again.
	firstEnd event.Instant
}

// subscriptionIndex covers the subscriptions of the whole spool.
type subscriptionIndex struct {
	count, bytes int
	// replaying has those with a replay under way, by number.
	replaying sorted.Map[uint64, subscriptionAt]
}

type subscriptionAt struct {
	queue event.QueueID
	name  string
}

// subscriptionBytes is about what a subscription takes in a checkpoint.
func subscriptionBytes(sub *event.Subscription) int {
	if sub.Name == "" {
		return 0
	}
	return 64 + len(sub.Name) + len(sub.URL) + len(sub.Filter) + len(sub.DeadLetterQueue) + sizeOf(sub.Properties)
}

func (all *subscriptions) len() int {
	if all == nil {
		return 0
	}
	return all.byName.Len()
}

func (all *subscriptions) get(name string) (found *subscription) {
	if all != nil {
		found, _ = all.byName.Get(name)
	}
	return found
}

// after yields, in order, those whose names follow one.
func (all *subscriptions) after(name string) iter.Seq[*subscription] {
	return func(yield func(*subscription) bool) {
		if all != nil {
			all.byName.Ascend(name+"\x00", func(_ string, sub *subscription) bool { return yield(sub) })
		}
	}
}

// freeze returns them as they stand, for any goroutine to read.
func (all *subscriptions) freeze() *subscriptions {
	if all == nil {
		return nil
	}
	return &subscriptions{byName: all.byName.Clone()}
}

// nextEnd returns when the first of them expires.
func (all *subscriptions) nextEnd() event.Instant {
	if all == nil {
		return event.Never
	}
	if all.firstEnd == 0 {
		all.firstEnd = event.Never
		for sub := range all.after("") {
			all.firstEnd = min(all.firstEnd, sub.ExpiresAt)
		}
	}
	return all.firstEnd
}

func (s *State) setSubscription(q *queue, stored event.Subscription) {
	sub := &subscription{Subscription: stored}
	sub.policy = sync.OnceValue(func() *filter.Policy {
		parsed, _ := filter.Parse(sub.Filter, sub.FilterOnBody) // It was checked when it was set.
		return parsed
	})
	if old := q.subscriptions.get(sub.Name); old != nil {
		s.deleteSubscription(q, old)
		if old.Filter == sub.Filter && old.FilterOnBody == sub.FilterOnBody {
			sub.policy = old.policy
		}
	}
	if q.subscriptions == nil {
		q.subscriptions = &subscriptions{byName: sorted.NewMap[string, *subscription]()}
	}
	q.subscriptions.byName.Set(sub.Name, sub)
	q.subscriptions.firstEnd, q.routes = min(q.subscriptions.firstEnd, sub.ExpiresAt), nil
	s.subscribed.count, s.subscribed.bytes = s.subscribed.count+1, s.subscribed.bytes+subscriptionBytes(&stored)
	if sub.Replay.Status == event.ReplayRunning {
		s.subscribed.replaying.Set(sub.Number, subscriptionAt{q.id, sub.Name})
	}
	s.lastQueue = max(s.lastQueue, event.QueueID(sub.Number))
	s.sweepBy(q, sub.ExpiresAt)
}

func (s *State) deleteSubscription(q *queue, sub *subscription) {
	assert(sub != nil, "an unknown subscription is deleted")
	s.subscribed.forget(sub)
	q.subscriptions.byName.Delete(sub.Name)
	q.routes = nil
	if q.subscriptions.len() == 0 {
		q.subscriptions = nil
	} else if sub.ExpiresAt != event.Never {
		q.subscriptions.firstEnd = 0
	}
}

func (x *subscriptionIndex) forget(sub *subscription) {
	x.count, x.bytes = x.count-1, x.bytes-subscriptionBytes(&sub.Subscription)
	x.replaying.Delete(sub.Number)
}

func (s *State) applyReplayAdvanced(q *queue, e *event.ReplayAdvanced) {
	old := q.subscriptions.get(e.Name)
	assert(old != nil, "an unknown subscription is replayed to")
	advanced, routes := old.Subscription, q.routes
	advanced.Replay = e.Replay
	if advanced.Active() {
		advanced.ActiveAfter, routes = s.lastSeq, nil
	}
	s.setSubscription(q, advanced)
	q.routes = routes // While it stays out of them, publishes need not work them out again.
}

// applyFanout makes the copies of a send whose originals have been applied.
func (s *State) applyFanout(q *queue, e *event.Sent) {
	starts, start := make([]uint32, len(e.Messages)), e.Start
	for i := range e.Messages {
		starts[i], start = start, start+e.Messages[i].Size
	}
	s.hasCopies = true
	q.fanout.Filtered += int64(e.Fanout.Offered * len(e.Messages))
	for _, route := range e.Routes() {
		count := route.Count(len(e.Messages))
		q.fanout.count(route, int64(count))
		if route.Queue == 0 {
			continue
		}
		target := s.byID[route.Queue]
		assert(target != nil, "a copy is made in an unknown queue")
		for nth := range count {
			at := route.Pick(nth)
			copied := e.Messages[at]
			route.Adapt(&copied)
			s.lastSeq++
			s.store(target, &copied, starts[at], uint32(s.lastSeq-e.First)-uint32(at))
		}
		s.noteStored(target, count)
	}
}

// count takes a route's messages out of Filtered, where all that were offered begin.
func (c *FanoutCounters) count(route *event.Route, messages int64) {
	c.Filtered -= messages
	switch {
	case route.Failure == 0 || route.Failure == event.DuplicateInQueue:
		c.Delivered += messages
	case route.Queue != 0:
		c.DeadLettered += messages
	default:
		c.Dropped += messages
	}
}
