package index

import (
	"slices"
	"sort"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Place is where a visible message stands in the order of delivery. The highest
// priority goes first, and then the one that has been visible longest, so a message
// that comes back goes behind those that were waiting. Among messages that became
// visible at the same instant, the lower version goes first, and then the older.
type Place struct {
	Since    event.Instant
	Version  uint32
	Priority uint8
	Seq      event.Seq
}

// Before reports whether p is served first.
func (p Place) Before(other Place) bool {
	if p.Priority != other.Priority {
		return p.Priority > other.Priority
	}
	if p.Since != other.Since {
		return p.Since < other.Since
	}
	if p.Version != other.Version {
		return p.Version < other.Version
	}
	return p.Seq < other.Seq
}

// Place returns the place of a visible message.
func (m *Message) Place() Place {
	return Place{Priority: m.Priority(), Since: m.At, Version: m.Version, Seq: m.Seq}
}

// PlaceAsSent returns the place that a message would have if it had been
// visible ever since it was sent.
func (m *Message) PlaceAsSent() Place {
	return Place{Priority: m.Priority(), Since: m.CreatedAt, Seq: m.Seq}
}

// ScanByPlace visits the visible messages that have no group in the order of
// their places, until visit returns false or has had limit messages.
//
// The tree is in send order, but each summary knows the best place below it. So
// the search keeps a sorted list of subtrees and messages, and replaces the
// first subtree with its contents until a message is first. That takes O(log n)
// for each message.
func (t *Tree) ScanByPlace(limit int, visit func(*Message) bool) {
	if t.root == nil {
		return
	}
	search := placeSearch{wanted: limit}
	search.offerSubtree(t.root, 0)
	for search.wanted > 0 && len(search.candidates) > 0 {
		first := search.candidates[0]
		search.candidates = search.candidates[1:]
		if first.subtree != nil {
			search.open(first, t.view(first.subtree))
			continue
		}
		search.wanted--
		if !visit(first.message) {
			return
		}
	}
}

type placeSearch struct {
	// wanted is how many messages are still to be visited. Each candidate holds
	// at least one, so no more candidates than that are kept.
	wanted     int
	candidates []candidate
}

// candidate is a message or a subtree. A subtree has the place of its best
// message, except that Seq is the lowest that the subtree can hold.
type candidate struct {
	Place
	message *Message
	subtree *node
}

// open offers what a subtree holds: its children, or the messages if it is a leaf.
func (s *placeSearch) open(c candidate, messages []Message) {
	for i := range messages {
		if m := &messages[i]; m.State == event.Visible && m.Group() == NoGroup {
			s.offer(candidate{Place: m.Place(), message: m})
		}
	}
	for i, child := range c.subtree.children {
		if i == 0 { // A first child's own bound is not kept up to date.
			child.from = c.Seq
		}
		s.offerSubtree(child.node, child.from)
	}
}

func (s *placeSearch) offerSubtree(n *node, from event.Seq) {
	if summary := n.summarise(); summary.HasUngroupedVisible() {
		s.offer(candidate{Place: Place{Priority: summary.bestPriority, Since: summary.bestSince, Version: summary.bestVersion, Seq: from}, subtree: n})
	}
}

func (s *placeSearch) offer(c candidate) {
	if len(s.candidates) == s.wanted {
		last := len(s.candidates) - 1
		if !c.Before(s.candidates[last].Place) {
			return
		}
		s.candidates = s.candidates[:last]
	}
	at := sort.Search(len(s.candidates), func(i int) bool { return c.Before(s.candidates[i].Place) })
	s.candidates = slices.Insert(s.candidates, at, c)
}
