package index

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// GroupID stands for a group's name in memory. It is never stored.
type GroupID uint32

// NoGroup is the group of a message that has none.
const NoGroup GroupID = 0

// Groups orders a queue's grouped messages for delivery. Under FIFO a group is
// ready when its oldest message is visible, and the oldest such goes first.
// Otherwise a group is ready when any is, and the fewest in flight goes first.
type Groups struct {
	fifo   bool
	ids    map[string]GroupID
	names  GroupNames
	groups []group
	unused []GroupID
	ready  *btree.BTreeG[Rank]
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
	messages, inFlight int
	rank               Rank // zero unless the group is ready
	// line holds its messages in order: under FIFO all but the failed ones,
	// which block nothing, and otherwise the visible ones.
	line btree.Map[event.Seq, member]
}

type member struct {
	visible bool
	// late marks a dead letter, which can land ahead of messages in flight.
	late bool
}

// Rank is a ready group's place in the order of delivery.
type Rank struct {
	InFlight int
	Next     event.Seq
	Group    GroupID
}

// Before reports whether r is served first.
func (r Rank) Before(other Rank) bool {
	return r.InFlight < other.InFlight || (r.InFlight == other.InFlight && r.Next < other.Next)
}

// NewGroups returns an empty index.
func NewGroups(fifo bool) *Groups {
	return &Groups{
		fifo:   fifo,
		ids:    map[string]GroupID{},
		names:  make(GroupNames, 1),
		groups: make([]group, 1),
		ready:  btree.NewBTreeGOptions(Rank.Before, btree.Options{NoLocks: true}),
	}
}

// Len returns the number of groups that hold a message.
func (g *Groups) Len() int { return len(g.ids) }

// Names is valid until the next change. A nil Groups has none.
func (g *Groups) Names() GroupNames {
	if g == nil {
		return nil
	}
	return g.names
}

// Freeze returns the names as they stand; the rest follows from the messages.
func (g *Groups) Freeze() GroupNames { return slices.Clone(g.Names()) }

// Intern returns the id for a name. The caller must then Move a message in.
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

// Move records a change of state, from Absent for a new message and to Absent
// for one that leaves.
func (g *Groups) Move(id GroupID, seq event.Seq, from, to event.State) {
	gr := &g.groups[id]
	gr.messages += count(from == event.Absent) - count(to == event.Absent)
	gr.inFlight += count(to == event.Pending) - count(from == event.Pending)
	switch m := (member{visible: to == event.Visible}); {
	case g.inLine(to) && from == event.Absent:
		gr.line.Load(seq, m) // This is Set, but quicker at the end of the line.
	case g.inLine(to):
		gr.line.Set(seq, m)
	case g.inLine(from):
		gr.line.Delete(seq)
	}
	g.rerank(id)
	if gr.messages == 0 {
		delete(g.ids, g.names[id])
		g.names[id], g.unused = "", append(g.unused, id)
	}
}

// MarkLate makes a visible message wait until its FIFO group has none in flight.
func (g *Groups) MarkLate(id GroupID, seq event.Seq) {
	if g.fifo {
		g.groups[id].line.Set(seq, member{visible: true, late: true})
		g.rerank(id)
	}
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

func (g *Groups) inLine(state event.State) bool {
	return state == event.Visible || (g.fifo && state != event.Absent && state != event.Failed)
}

func (g *Groups) rerank(id GroupID) {
	gr := &g.groups[id]
	var rank Rank
	if next, first, found := gr.line.Min(); found && gr.delivers(first) {
		rank = Rank{Next: next, Group: id}
		if !g.fifo {
			rank.InFlight = gr.inFlight
		}
	}
	if rank == gr.rank {
		return
	}
	if gr.rank != (Rank{}) {
		g.ready.Delete(gr.rank)
	}
	if gr.rank = rank; rank != (Rank{}) {
		g.ready.Set(rank)
	}
}

// Next returns the message that follows after in a group's line, if it can be delivered.
func (g *Groups) Next(id GroupID, after event.Seq) (next event.Seq, visible bool) {
	gr := &g.groups[id]
	gr.line.Ascend(after+1, func(seq event.Seq, m member) bool {
		next, visible = seq, gr.delivers(m)
		return false
	})
	return next, visible
}

func (gr *group) delivers(m member) bool { return m.visible && (!m.late || gr.inFlight == 0) }

// Ready yields the ready groups, best first.
func (g *Groups) Ready(yield func(Rank) bool) { g.ready.Scan(yield) }
