package index

import (
	"github.com/tidwall/btree"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// member is a message in its group's line.
type member struct {
	Place
	visible bool
	// late marks a message that may have joined a FIFO line ahead of others in flight.
	late bool
}

func newMember(m *Message) member { return member{Place: m.Place(), visible: m.State == event.Visible} }

func inSendOrder(a, b member) bool  { return a.Seq < b.Seq }
func inPlaceOrder(a, b member) bool { return a.Before(b.Place) }

// line is a sorted set of members. Its first is held apart, so the many groups that
// have one message need no tree. The zero line is empty.
type line struct {
	first member // Its Seq is 0 if there is none.
	rest  *btree.BTreeG[member]
}

// set adds a member, or replaces the one that sorts the same.
func (l *line) set(m member, before func(a, b member) bool) {
	switch {
	case l.first.Seq == 0 || l.first.Seq == m.Seq:
		l.first = m
		return
	case before(m, l.first):
		l.first, m = m, l.first
	}
	if l.rest == nil {
		l.rest = btree.NewBTreeGOptions(before, btree.Options{NoLocks: true})
	}
	if last, _ := l.rest.Max(); last.Seq == 0 || before(last, m) {
		l.rest.Load(m) // This is Set, but quicker at the end of the line.
	} else {
		l.rest.Set(m)
	}
}

func (l *line) delete(m member) {
	switch {
	case l.rest == nil:
		if l.first.Seq == m.Seq {
			l.first = member{}
		}
	case l.first.Seq == m.Seq:
		l.first, _ = l.rest.PopMin()
	default:
		l.rest.Delete(m)
	}
}

// after returns the member that follows one, or the zero member.
func (l *line) after(place Place) (next member) {
	if l.rest != nil {
		place.Seq++
		l.rest.Ascend(member{Place: place}, func(m member) bool {
			next = m
			return false
		})
	}
	return next
}
