package index

import (
	"math"
	"slices"
	"sort"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const stretchSize = 128

// packedLine holds a group's backlog in 8 bytes a member. It takes only members that are as they
// were sent, and only at its end, so it is sorted by either of a line's orders.
type packedLine []stretch

// stretch has up to stretchSize members, and at least one, as their distances from a base.
type stretch struct {
	seq     event.Seq
	since   event.Instant
	offsets []offset
}

type offset struct{ seq, since uint32 }

// hidden is the since of a member that is no longer visible. Only a FIFO line has those, and
// needs only their Seq. They stay where they are, as most will be deleted next.
const hidden = math.MaxUint32

func (s *stretch) at(i int) member { return s.restore(s.offsets[i]) }
func (s *stretch) last() member    { return s.at(len(s.offsets) - 1) }

func (s *stretch) restore(o offset) member {
	if o.since == hidden {
		return member{Place: Place{Seq: s.seq + event.Seq(o.seq)}}
	}
	return member{Place: Place{Seq: s.seq + event.Seq(o.seq), Since: s.since + event.Instant(o.since)}, visible: true}
}

// push adds a member at the end, if it can.
func (p *packedLine) push(m member) (pushed bool) {
	if !m.visible || m.late || m.Version != 0 || m.Priority != 0 {
		return false
	}
	if len(*p) > 0 {
		s := &(*p)[len(*p)-1]
		if last := s.last(); m.Seq <= last.Seq || m.Since < last.Since {
			return false
		}
		o := offset{uint32(m.Seq - s.seq), uint32(m.Since - s.since)}
		if len(s.offsets) < stretchSize && s.restore(o) == m {
			s.offsets = append(s.offsets, o)
			return true
		}
	}
	*p = append(*p, stretch{seq: m.Seq, since: m.Since, offsets: make([]offset, 1, 4)})
	return true
}

// search finds the first member that is not before the pivot. If there is none, in is len(p).
func (p packedLine) search(pivot member, before func(a, b member) bool) (in, at int) {
	if len(p) == 0 || !before(p[0].at(0), pivot) { // A line is served from its start.
		return 0, 0
	}
	in = sort.Search(len(p), func(i int) bool { return !before(p[i].last(), pivot) })
	if in < len(p) {
		at = sort.Search(len(p[in].offsets), func(i int) bool { return !before(p[in].at(i), pivot) })
	}
	return in, at
}

// from returns the first member that is not before the pivot, or the zero member.
func (p packedLine) from(pivot member, before func(a, b member) bool) member {
	if in, at := p.search(pivot, before); in < len(p) {
		return p[in].at(at)
	}
	return member{}
}

func (p packedLine) find(seq event.Seq) (in, at int, found bool) {
	in, at = p.search(member{Place: Place{Seq: seq}}, inSendOrder)
	return in, at, in < len(p) && p[in].at(at).Seq == seq
}

func (p packedLine) hide(seq event.Seq) (found bool) {
	in, at, found := p.find(seq)
	if found {
		p[in].offsets[at].since = hidden
	}
	return found
}

func (p *packedLine) delete(seq event.Seq) (found bool) {
	in, at, found := p.find(seq)
	if !found {
		return false
	}
	s := &(*p)[in]
	s.offsets = slices.Delete(s.offsets, at, at+1)
	switch left := len(s.offsets); {
	case left == 0:
		s.offsets = nil
		*p = without(*p, in)
	case left <= cap(s.offsets)/8: // A member that outlasts its neighbours must not keep their memory.
		s.offsets = slices.Clone(s.offsets)
	}
	return true
}
