package index

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const (
	leafSize = 64
	fanOut   = 32
)

// Tree holds a queue's messages in send order, in a copy-on-write B+tree whose
// nodes each summarise what lies below. One structure thus finds the next
// message to deliver, the next timer and the next to expire, in O(log n) and
// at no cost in memory per message. The zero Tree is empty.
type Tree struct {
	root *node
	// Nodes of an earlier generation are shared with a frozen copy.
	generation uint32
}

// A node is a leaf if it has no children.
type node struct {
	messages   []Message
	children   []child
	generation uint32
	// Changes only mark their path stale, so a batch pays for one refresh.
	stale   bool
	summary Summary
}

type child struct {
	from event.Seq // no later child holds less, and no earlier one as much
	*node
}

func (n *node) isLeaf() bool { return n.children == nil }

// fill is how full the node is, in sixty-fourths.
func (n *node) fill() int { return len(n.messages)*(64/leafSize) + len(n.children)*(64/fanOut) }

func (n *node) childFor(seq event.Seq) int {
	low, high := 1, len(n.children)
	for low < high {
		if middle := (low + high) / 2; n.children[middle].from <= seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

// search returns the place of the first message at or after seq.
func (n *node) search(seq event.Seq) (at int, found bool) {
	low, high := 0, len(n.messages)
	for low < high {
		if middle := (low + high) / 2; n.messages[middle].Seq < seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(n.messages) && n.messages[low].Seq == seq
}

// writable returns the node in slot, stale and safe to change.
func (t *Tree) writable(slot **node) *node {
	n := *slot
	if n.generation != t.generation {
		n = &node{generation: t.generation, messages: slices.Clone(n.messages), children: slices.Clone(n.children)}
		*slot = n
	}
	n.stale = true
	return n
}

// Get returns a message, which the caller must not change, or nil.
func (t *Tree) Get(seq event.Seq) *Message {
	n := t.root
	if n == nil {
		return nil
	}
	for !n.isLeaf() {
		n = n.children[n.childFor(seq)].node
	}
	if at, found := n.search(seq); found {
		return &n.messages[at]
	}
	return nil
}

// Edit returns a message that must exist, to be changed before the next call.
func (t *Tree) Edit(seq event.Seq) *Message {
	n := t.writable(&t.root)
	for !n.isLeaf() {
		n = t.writable(&n.children[n.childFor(seq)].node)
	}
	return &n.messages[n.mustFind(seq)]
}

func (n *node) mustFind(seq event.Seq) int {
	at, found := n.search(seq)
	if !found {
		panic("index: an event names a message that its queue does not hold")
	}
	return at
}

// Append adds a message that is later than all the tree has held.
func (t *Tree) Append(m *Message) {
	if t.root == nil {
		t.root = &node{generation: t.generation}
	}
	if overflow := t.append(&t.root, m); overflow != nil {
		t.root = t.newBranch(child{0, t.root}, child{m.Seq, overflow})
	}
}

func (t *Tree) newBranch(children ...child) *node {
	return &node{generation: t.generation, stale: true, children: append(make([]child, 0, fanOut), children...)}
}

// append returns a new right sibling if the node is full. Starting an empty
// sibling, instead of splitting, leaves a backlog's nodes full.
func (t *Tree) append(slot **node, m *Message) (overflow *node) {
	n := t.writable(slot)
	if n.isLeaf() {
		if len(n.messages) == leafSize {
			return &node{generation: t.generation, stale: true, messages: append(make([]Message, 0, leafSize), *m)}
		}
		n.messages = append(n.messages, *m)
		return nil
	}
	if overflow = t.append(&n.children[len(n.children)-1].node, m); overflow == nil {
		return nil
	}
	if len(n.children) == fanOut {
		return t.newBranch(child{m.Seq, overflow})
	}
	n.children = append(n.children, child{m.Seq, overflow})
	return nil
}

// Remove takes out a message that must exist, and returns it.
func (t *Tree) Remove(seq event.Seq) Message {
	removed := t.remove(&t.root, seq)
	for len(t.root.children) == 1 {
		t.root = t.root.children[0].node
	}
	if t.root.fill() == 0 {
		t.root = nil
	}
	return removed
}

func (t *Tree) remove(slot **node, seq event.Seq) (removed Message) {
	n := t.writable(slot)
	if n.isLeaf() {
		at := n.mustFind(seq)
		removed = n.messages[at]
		n.messages = slices.Delete(n.messages, at, at+1)
		return removed
	}
	at := n.childFor(seq)
	removed = t.remove(&n.children[at].node, seq)
	switch fill := n.children[at].fill(); {
	case fill == 0:
		n.children = slices.Delete(n.children, at, at+1)
	case fill <= 16:
		// Without merging, each straggler would keep a whole node alive.
		_ = t.mergeWithNext(n, at-1) || t.mergeWithNext(n, at)
	}
	return removed
}

func (t *Tree) mergeWithNext(parent *node, at int) (merged bool) {
	if at < 0 || at+1 >= len(parent.children) {
		return false
	}
	next := parent.children[at+1]
	if parent.children[at].fill()+next.fill() > 48 {
		return false
	}
	n := t.writable(&parent.children[at].node)
	if n.isLeaf() {
		n.messages = append(n.messages, next.messages...)
	} else {
		n.children = append(n.children, next.children...)
	}
	parent.children = slices.Delete(parent.children, at+1, at+2)
	return true
}

// Summary describes all the messages.
func (t *Tree) Summary() Summary {
	if t.root == nil {
		return emptySummary
	}
	return t.root.summarise()
}

func (n *node) summarise() Summary {
	if n.stale {
		n.refresh()
	}
	return n.summary
}

func (n *node) refresh() {
	summary := emptySummary
	for i := range n.messages {
		summary = summary.with(&n.messages[i])
	}
	for _, c := range n.children {
		summary = summary.merged(c.summarise())
	}
	n.summary, n.stale = summary, false
}

// Scan visits the messages after a given one whose own Summary is wanted, in
// order, until visit returns false. Wanted must hold for a set of messages
// whenever it holds for one of them: that is how whole subtrees are skipped.
func (t *Tree) Scan(after event.Seq, wanted func(Summary) bool, visit func(*Message) bool) {
	if t.root != nil && after+1 > after {
		t.root.scan(after+1, wanted, visit)
	}
}

func (n *node) scan(from event.Seq, wanted func(Summary) bool, visit func(*Message) bool) (more bool) {
	if n.isLeaf() {
		at, _ := n.search(from)
		for ; at < len(n.messages); at++ {
			if m := &n.messages[at]; wanted(emptySummary.with(m)) && !visit(m) {
				return false
			}
		}
		return true
	}
	for _, c := range n.children[n.childFor(from):] {
		if wanted(c.summarise()) && !c.scan(from, wanted, visit) {
			return false
		}
	}
	return true
}

// FrozenTree is a Tree as it stood at one moment.
type FrozenTree struct{ root *node }

// Freeze takes O(1): the tree copies each node before it next changes it.
func (t *Tree) Freeze() FrozenTree {
	t.generation++
	return FrozenTree{t.root}
}

// Runs yields all messages in order, a leaf at a time.
func (f FrozenTree) Runs(yield func([]Message) bool) {
	if f.root != nil {
		f.root.runs(yield)
	}
}

// runs leaves the summaries alone, as the live tree may be refreshing them.
func (n *node) runs(yield func([]Message) bool) (more bool) {
	if n.isLeaf() {
		return yield(n.messages)
	}
	for _, c := range n.children {
		if !c.runs(yield) {
			return false
		}
	}
	return true
}
