package state

import (
	"cmp"
	"iter"
	"math"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// This file has the settings that hold deliveries back: a pause, the caps on messages
// in flight, and the rate limits. A message with no group is bound only by the queue's.

// room returns how many more messages the queue may have in flight.
func (q *queue) room() int {
	if q.settings.Paused {
		return 0
	}
	return max(0, cmp.Or(q.settings.MaxPending, math.MaxInt)-int(q.gauges.ByState[event.Pending]))
}

// mayResume reports whether a receiver may have messages in flight again after its
// timeout has run out. Others may have taken their places under a cap meanwhile.
func (q *queue) mayResume(seqs ...event.Seq) bool {
	total, byGroup := 0, map[index.GroupID]int{}
	for _, seq := range seqs {
		m := q.messages.Get(seq)
		if m.State == event.Pending {
			continue
		}
		total++
		if limit := q.settings.MaxPendingPerGroup; limit > 0 && m.Group() != index.NoGroup {
			byGroup[m.Group()]++
			if q.groups.InFlight(m.Group())+byGroup[m.Group()] > limit {
				return false
			}
		}
	}
	return total <= q.room()
}

// deliverableGroups yields the ready groups that are under their caps, best first,
// each with how many messages it may deliver now.
func (q *queue) deliverableGroups(now event.Instant) iter.Seq2[index.Rank, int] {
	return func(yield func(index.Rank, int) bool) {
		limit, rate := cmp.Or(q.settings.MaxPendingPerGroup, math.MaxInt), q.settings.GroupRateLimit
		var spent []index.Dated[index.GroupID]
		q.groups.Unpark(now)
		q.groups.ReadyUnder(limit, func(rank index.Rank) bool {
			quota := limit - q.groups.InFlight(rank.Group)
			if rate.Interval > 0 {
				bucket := q.groupBucket(q.groups.Names().Of(rank.Group), now)
				if bucket.Tokens == 0 {
					spent = append(spent, index.Dated[index.GroupID]{Value: rank.Group, Until: bucket.FilledAt.Add(rate.Interval)})
					return true
				}
				quota = min(quota, bucket.Tokens)
			}
			return yield(rank, quota)
		})
		for _, group := range spent {
			q.groups.Park(group.Value, group.Until)
		}
	}
}

// groupBucket returns a group's token bucket. Only those that are not full are kept.
// They are kept by name, since a group that runs empty must not get a full one back.
func (q *queue) groupBucket(group string, now event.Instant) event.Bucket {
	bucket, _ := q.groupBuckets.Live(group, now)
	return refilled(bucket, q.settings.GroupRateLimit, now)
}

// spendGroupToken is called for each delivery on a queue that limits the rate of its groups.
func (s *State) spendGroupToken(q *queue, m *index.Message) {
	if m.Group() == index.NoGroup {
		return
	}
	group, rate := q.groups.Names().Of(m.Group()), q.settings.GroupRateLimit
	bucket := q.groupBucket(group, s.now)
	bucket.Tokens = max(0, bucket.Tokens-1)
	interval := event.Instant(0).Add(rate.Interval)
	missing := min(event.Instant(rate.Burst-bucket.Tokens), maxNumber/2/interval) // More would overflow.
	s.setGroupBucket(q, group, bucket, bucket.FilledAt+missing*interval)
}

func (s *State) setGroupBucket(q *queue, group string, bucket event.Bucket, fullAt event.Instant) {
	if q.groupBuckets == nil {
		q.groupBuckets = index.NewExpiring[string, event.Bucket]()
	}
	s.keys -= q.groupBuckets.Len()
	q.groupBuckets.Set(group, bucket, fullAt)
	s.keys += q.groupBuckets.Len()
	s.sweepBy(q, forgetAt(fullAt))
}

func (s *State) refillGroupBuckets(q *queue) {
	s.keys -= q.groupBuckets.Len()
	q.groupBuckets = nil
	q.groups.Unpark(event.Never)
}

// refilled returns a bucket with the tokens that it has earned by now.
func refilled(bucket event.Bucket, rate settings.RateLimit, now event.Instant) event.Bucket {
	interval := event.Instant(0).Add(rate.Interval)
	earned := (now - bucket.FilledAt) / interval
	if bucket == (event.Bucket{}) || int64(earned) >= int64(rate.Burst-bucket.Tokens) {
		return event.Bucket{Tokens: rate.Burst, FilledAt: now}
	}
	return event.Bucket{Tokens: bucket.Tokens + int(earned), FilledAt: bucket.FilledAt + earned*interval}
}
