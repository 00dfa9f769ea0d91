package index

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// Counter counts the messages of a Tree as it stood at one moment. It can be
// used on any goroutine while the tree goes on changing.
type Counter struct{ root *node }

// Counter freezes the tree. It first brings every summary up to date, so the
// live tree never writes to a node that the Counter reads.
func (t *Tree) Counter() Counter {
	t.Summary()
	return Counter{t.Freeze().root}
}

// FirstVisibleBy counts the messages that first became visible at or before a
// time. It skips the subtrees that hold none.
func (c Counter) FirstVisibleBy(at event.Instant) int64 {
	if c.root == nil {
		return 0
	}
	return c.root.countFirstVisibleBy(at)
}

func (n *node) countFirstVisibleBy(at event.Instant) (count int64) {
	if n.summary.FirstVisibleAt > at {
		return 0
	}
	if n.packed != nil {
		return n.packed.countSentBy(at)
	}
	for i := range n.messages {
		if n.messages[i].FirstVisibleAt() <= at {
			count++
		}
	}
	for _, c := range n.children {
		count += c.countFirstVisibleBy(at)
	}
	return count
}

func (p *packedLeaf) countSentBy(at event.Instant) (count int64) {
	for i := range p.items {
		if p.firstAt+event.Instant(p.items[i].sinceFirst) <= at {
			count++
		}
	}
	return count
}
