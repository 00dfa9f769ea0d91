package index

import (
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// GroupID stands for a group's name in memory. It is never stored.
type GroupID uint32

// NoGroup is the group of a message that has none.
const NoGroup GroupID = 0

// Groups orders a queue's grouped messages for delivery.
//
// Under FIFO a group is ready when its oldest message is visible, and ready
// groups go in the order of those messages' places. Otherwise a group is ready
// when any of its messages is visible. Places then decide the order within a group.
// Among groups whose next messages have the same priority, the one with fewest
// in flight goes first, and places decide a tie.
type Groups struct {
	fifo   bool
	ids    map[string]GroupID
	names  GroupNames
	groups []group
	unused []GroupID
	ready  sorted.Set[Rank]
	// parked is nil until the first Park.
	parked sorted.Set[Dated[GroupID]]
}

// GroupNames gives the name of each GroupID.
type GroupNames []string

// Of returns a group's name.
func (n GroupNames) Of(id GroupID) string {
	if id == NoGroup {
		return ""
	}
	return n[id]
}

type group struct {
	messages, inFlight int32
	parkedUntil        event.Instant // 0 unless it is parked
	// Under FIFO, line has the messages in send order, all but the failed ones, which
	// block nothing. Otherwise it has the visible messages in the order of their places.
	line line
}

// Rank is a ready group's position in the order of delivery.
type Rank struct {
	Next     Place
	InFlight int32
	Group    GroupID
}

// Before reports whether r is served first.
func (r Rank) Before(other Rank) bool {
	if r.InFlight != other.InFlight && r.Next.Priority == other.Next.Priority {
		return r.InFlight < other.InFlight
	}
	return r.Next.Before(other.Next)
}

// NewGroups returns an empty index.
func NewGroups(fifo bool) *Groups {
	return &Groups{
		fifo:   fifo,
		ids:    map[string]GroupID{},
		names:  make(GroupNames, 1),
		groups: make([]group, 1),
		ready:  sorted.NewSet(Rank.Before),
	}
}

// Len returns the number of groups that hold a message.
func (g *Groups) Len() int { return len(g.ids) }

// Names returns the groups' names, which are valid until the next change. A nil Groups has none.
func (g *Groups) Names() GroupNames {
	if g == nil {
		return nil
	}
	return g.names
}

// Freeze returns the names as they stand; the rest follows from the messages.
func (g *Groups) Freeze() GroupNames { return slices.Clone(g.Names()) }

// Intern returns the id for a name. The caller must then Add a message.
func (g *Groups) Intern(name string) GroupID {
	id, known := g.ids[name]
	if known {
		return id
	}
	if last := len(g.unused) - 1; last >= 0 {
		id, g.unused = g.unused[last], g.unused[:last]
	} else {
		id, g.names, g.groups = GroupID(len(g.groups)), append(g.names, ""), append(g.groups, group{})
	}
	name = strings.Clone(name) // It may be a slice of a whole request.
	g.ids[name], g.names[id] = id, name
	return id
}

// Add takes in a message of a group.
func (g *Groups) Add(m *Message) {
	g.groups[m.Group()].messages++
	g.Change(&Message{}, m)
}

// Remove takes out a message, and forgets its group if that was the last.
func (g *Groups) Remove(m *Message) {
	gone := *m
	gone.State = event.Absent
	g.Change(m, &gone)

	gr := &g.groups[m.Group()]
	gr.messages--
	if gr.messages == 0 {
		g.unpark(m.Group())
		gr.line = line{}
		delete(g.ids, g.names[m.Group()])
		g.names[m.Group()], g.unused = "", append(g.unused, m.Group())
	}
}

// Change records that a message has gone from one state or place to another.
func (g *Groups) Change(before, after *Message) {
	gr, old := &g.groups[after.Group()], g.rankOf(after.Group())
	if before.State == event.Pending {
		gr.inFlight--
	}
	if after.State == event.Pending {
		gr.inFlight++
	}
	switch {
	case !g.fifo:
		if before.State == event.Visible {
			gr.line.delete(newMember(before))
		}
		if after.State == event.Visible {
			gr.line.set(newMember(after), inPlaceOrder)
		}
	case after.State == event.Absent || after.State == event.Failed:
		gr.line.delete(newMember(after))
	default:
		gr.line.set(newMember(after), inSendOrder)
	}
	g.rerank(after.Group(), old)
}

// MarkLate makes a visible message wait until its FIFO group has none in flight.
func (g *Groups) MarkLate(m *Message) {
	if g.fifo {
		late, old := newMember(m), g.rankOf(m.Group())
		late.late = true
		g.groups[m.Group()].line.set(late, inSendOrder)
		g.rerank(m.Group(), old)
	}
}

// InFlight counts a group's pending messages.
func (g *Groups) InFlight(id GroupID) int { return int(g.groups[id].inFlight) }

// rerank follows each change to a group, and is given its rank from before that.
func (g *Groups) rerank(id GroupID, old Rank) {
	rank := g.rankOf(id)
	if rank == old {
		return
	}
	if old != (Rank{}) {
		g.ready.Delete(old)
	}
	if rank != (Rank{}) {
		g.ready.Set(rank)
	}
}

// rankOf returns the zero Rank for a group that is not ready.
func (g *Groups) rankOf(id GroupID) Rank {
	gr := &g.groups[id]
	switch first := gr.line.first; {
	case gr.parkedUntil != 0 || !gr.delivers(first):
		return Rank{}
	case g.fifo:
		return Rank{Next: first.Place, Group: id}
	default:
		return Rank{InFlight: gr.inFlight, Next: first.Place, Group: id}
	}
}

// Next returns the message that follows another in its group, if it can be delivered.
func (g *Groups) Next(id GroupID, after Place) (next Place, deliverable bool) {
	gr := &g.groups[id]
	found := gr.line.after(after)
	return found.Place, gr.delivers(found)
}

func (gr *group) delivers(m member) bool { return m.visible && (!m.late || gr.inFlight == 0) }

// Ready yields the ready groups, best first.
func (g *Groups) Ready(yield func(Rank) bool) { g.ready.Scan(yield) }
