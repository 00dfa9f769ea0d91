package index

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// member is a message in its group's line. Unless it is visible, only its Seq counts.
// The zero member stands for none.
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
// have one message need nothing more. The zero line is empty.
type line struct {
	first member
	rest  *lineRest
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
		l.rest = &lineRest{before: before}
	}
	l.rest.set(m)
}

func (l *line) delete(m member) {
	if l.first.Seq == m.Seq {
		l.first = l.after(l.first.Place)
		m = l.first
	}
	if l.rest != nil && m.Seq != 0 {
		l.rest.delete(m)
	}
}

// after returns the member that follows one, or the zero member.
func (l *line) after(place Place) member {
	if l.rest == nil {
		return member{}
	}
	place.Seq++
	return l.rest.from(member{Place: place})
}

// lineRest has each of its members in one of two sorted sets: packed if that takes it, and otherwise others.
type lineRest struct {
	before func(a, b member) bool
	packed packedLine
	others sorted.Set[member] // nil until it is needed
}

func (r *lineRest) set(m member) {
	if !m.visible && r.packed.hide(m.Seq) {
		return
	}
	if r.packed.push(m) {
		if r.others != nil {
			r.others.Delete(m)
		}
		return
	}
	r.packed.delete(m.Seq)
	if r.others == nil {
		r.others = sorted.NewSet(r.before)
	}
	r.others.Load(m) // This is Set, but quicker at the end of the line.
}

func (r *lineRest) delete(m member) {
	deleted := r.packed.delete(m.Seq)
	if !deleted && r.others != nil {
		r.others.Delete(m)
	}
}

// from returns the first member that is not before the pivot, or the zero member.
func (r *lineRest) from(pivot member) member {
	found := r.packed.from(pivot, r.before)
	if r.others != nil {
		r.others.Ascend(pivot, func(other member) bool {
			if found.Seq == 0 || r.before(other, found) {
				found = other
			}
			return false
		})
	}
	return found
}
