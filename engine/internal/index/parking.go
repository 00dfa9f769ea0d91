package index

import (
	"math"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// This file lets a receive pass over the groups that are at a cap, however many there are.

// ReadyUnder yields the ready groups that have fewer than limit messages in flight, best first.
func (g *Groups) ReadyUnder(limit int, yield func(Rank) bool) {
	from, more := Rank{Next: Place{Priority: event.MaxPriority, Since: math.MinInt64}}, true
	for more {
		more = false
		g.ready.Ascend(from, func(rank Rank) bool {
			if int(rank.InFlight) >= limit { // So are all the other groups of this priority.
				more, from.Next.Priority = rank.Next.Priority > 0, rank.Next.Priority-1
				return false
			}
			// A FIFO group's rank does not count its messages in flight. It seldom has any while it is ready.
			return g.InFlight(rank.Group) >= limit || yield(rank)
		})
	}
}

// Park keeps a group from being ready until Unpark is given the time. It is only a
// shortcut past a group that could deliver nothing before then, and is not stored.
func (g *Groups) Park(id GroupID, until event.Instant) {
	if g.parked == nil {
		g.parked = sorted.NewSet(func(a, b Dated[GroupID]) bool {
			return a.Until < b.Until || (a.Until == b.Until && a.Value < b.Value)
		})
	}
	old := g.rankOf(id)
	g.groups[id].parkedUntil = until
	g.parked.Set(Dated[GroupID]{id, until})
	g.rerank(id, old)
}

// NextUnpark returns the earliest time until which a group is parked, or Never. A nil Groups has none.
func (g *Groups) NextUnpark() event.Instant {
	if g == nil || g.parked == nil || g.parked.Len() == 0 {
		return event.Never
	}
	first, _ := g.parked.Min()
	return first.Until
}

// Unpark frees the groups that were parked until a time, or an earlier one.
func (g *Groups) Unpark(through event.Instant) {
	for next := g.NextUnpark(); next != event.Never && next <= through; next = g.NextUnpark() {
		first, _ := g.parked.Min()
		g.unpark(first.Value)
		g.rerank(first.Value, Rank{})
	}
}

func (g *Groups) unpark(id GroupID) {
	if gr := &g.groups[id]; gr.parkedUntil != 0 {
		g.parked.Delete(Dated[GroupID]{id, gr.parkedUntil})
		gr.parkedUntil = 0
	}
}
