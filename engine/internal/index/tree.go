package index

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const (
	leafSize = 64
	fanOut   = 32
	// sparseFill is the fill at which a node is merged with a neighbour, if they fit.
	sparseFill = 16
)

// Tree holds a queue's messages in send order, in a copy-on-write B+tree whose
// nodes each summarise what lies below. One structure thus finds the next
// message to deliver, the next timer and the next to expire, in O(log n) and
// at no cost in memory per message. The zero Tree is empty.
type Tree struct {
	root *node
	// recentLeaf is the leaf that was last looked up, or nil. The messages of a batch
	// are neighbours, so it saves all but one descent for each leaf.
	recentLeaf *node
	// viewed is the packed leaf that was last scanned, or nil. A receive goes on to
	// edit what it has scanned, and so unpacks a leaf once.
	viewed *unpackedLeaf
	// freezes counts the calls of Freeze, and each node has the count at which it was
	// made. A node with a lower count is shared with a frozen tree, so is copied before it changes.
	freezes   uint32
	hasExtras bool
}

// A node is a leaf if it has no children.
type node struct {
	messages []Message
	extras   []Extra     // nil, or one for each message
	packed   *packedLeaf // if set, it stands for the messages
	children []child
	freezes  uint32
	// stale means that summary is out of date. A change only marks the nodes on its
	// path, so a batch of changes pays for one refresh.
	stale   bool
	summary Summary
}

type child struct {
	from event.Seq // the child's messages are from here on, and those of earlier children are below it
	*node
}

func (n *node) isLeaf() bool { return n.children == nil }

// fill is how full the node is, in sixty-fourths.
func (n *node) fill() int {
	if n.packed != nil {
		return 64
	}
	return len(n.messages)*(64/leafSize) + len(n.children)*(64/fanOut)
}

func (n *node) childFor(seq event.Seq) int {
	low, high := 1, len(n.children)
	if n.children[high-1].from <= seq { // Every send goes there.
		return high - 1
	}
	for low < high {
		if middle := (low + high) / 2; n.children[middle].from <= seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

// search returns the index of the first message at or after seq.
func search(messages []Message, seq event.Seq) (at int, found bool) {
	low, high := 0, len(messages)
	if high == 0 || messages[high-1].Seq < seq {
		return high, false
	}
	if guess := seq - messages[0].Seq; guess < event.Seq(high) && messages[guess].Seq == seq { // Most leaves have no gaps.
		return int(guess), true
	}
	for low < high {
		if middle := (low + high) / 2; messages[middle].Seq < seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, messages[low].Seq == seq
}

// writable returns the node in slot, copied or unpacked if need be, and marked stale.
func (t *Tree) writable(slot **node) *node {
	n := *slot
	if n.packed != nil {
		n = t.unpack(n.packed)
		*slot = n
	} else if n.freezes != t.freezes {
		n = &node{freezes: t.freezes, messages: slices.Clone(n.messages), extras: slices.Clone(n.extras), children: slices.Clone(n.children)}
		*slot = n
	}
	n.stale = true
	return n
}

// find returns the leaf that would have a message, and its index there.
func (t *Tree) find(seq event.Seq) (leaf *node, at int, found bool) {
	leaf = t.root
	if leaf == nil {
		return nil, 0, false
	} else if t.recentLeafSpans(seq) {
		leaf = t.recentLeaf
	}
	for !leaf.isLeaf() {
		leaf = leaf.children[leaf.childFor(seq)].node
	}
	t.recentLeaf = leaf
	if leaf.packed != nil {
		at, found = leaf.packed.search(seq)
	} else {
		at, found = search(leaf.messages, seq)
	}
	return leaf, at, found
}

func (t *Tree) recentLeafSpans(seq event.Seq) bool {
	n := t.recentLeaf
	return n != nil && n.packed == nil && n.messages[0].Seq <= seq && seq <= n.messages[len(n.messages)-1].Seq
}

// recentLeafWritable need not look at the path to the leaf: every node above a
// writable one is writable too.
func (t *Tree) recentLeafWritable(seq event.Seq) bool {
	return t.recentLeafSpans(seq) && t.recentLeaf.stale && t.recentLeaf.freezes == t.freezes
}

// Get returns a message, which the caller must not change, or nil.
func (t *Tree) Get(seq event.Seq) *Message {
	if leaf, at, found := t.find(seq); found {
		return leaf.message(at)
	}
	return nil
}

func (n *node) message(at int) *Message {
	if n.packed != nil {
		return n.packed.message(at)
	}
	return &n.messages[at]
}

var noExtra Extra

// Extra returns a message's Extra, which the caller must not change. It is never nil.
func (t *Tree) Extra(seq event.Seq) *Extra {
	if t.hasExtras {
		if leaf, at, found := t.find(seq); found && leaf.extras != nil {
			return &leaf.extras[at]
		} else if found && leaf.packed != nil {
			return leaf.packed.extra(at)
		}
	}
	return &noExtra
}

// HasExtras is false only if every Extra is zero.
func (t *Tree) HasExtras() bool { return t.hasExtras }

// Edit returns a message that must exist, to be changed before the next call.
func (t *Tree) Edit(seq event.Seq) *Message {
	leaf := t.writableLeaf(seq)
	return &leaf.messages[leaf.mustFind(seq)]
}

// EditExtra is Edit for a message's Extra.
func (t *Tree) EditExtra(seq event.Seq) *Extra {
	leaf := t.writableLeaf(seq)
	leaf.needExtras()
	t.hasExtras = true
	return &leaf.extras[leaf.mustFind(seq)]
}

func (n *node) needExtras() {
	if n.extras == nil {
		n.extras = make([]Extra, len(n.messages), cap(n.messages))
	}
}

func (t *Tree) writableLeaf(seq event.Seq) *node {
	if t.recentLeafWritable(seq) {
		return t.recentLeaf
	}
	n := t.writable(&t.root)
	for !n.isLeaf() {
		n = t.writable(&n.children[n.childFor(seq)].node)
	}
	t.recentLeaf = n
	return n
}

func (n *node) mustFind(seq event.Seq) int {
	at, found := search(n.messages, seq)
	if !found {
		panic("index: an event names a message that its queue does not hold")
	}
	return at
}

// Insert adds a message, with no Extra, that the tree does not hold.
func (t *Tree) Insert(m *Message) {
	t.recentLeaf = nil
	if t.root == nil {
		t.root = &node{freezes: t.freezes}
	}
	if overflow := t.insert(&t.root, m); overflow.node != nil {
		t.root = t.newBranch(child{0, t.root}, overflow)
	}
}

func (t *Tree) newBranch(children ...child) *node {
	return &node{freezes: t.freezes, stale: true, children: append(make([]child, 0, fanOut), children...)}
}

// insert returns a new right sibling if the node was full. When the message goes at
// the node's end, as every send does, the node is not split in half, so a backlog's nodes stay full.
func (t *Tree) insert(slot **node, m *Message) (overflow child) {
	n := t.writable(slot)
	if n.isLeaf() {
		return t.insertInLeaf(n, m)
	}
	at := n.childFor(m.Seq)
	added := t.insert(&n.children[at].node, m)
	if added.node == nil {
		return child{}
	}
	if at+1 == fanOut {
		return child{added.from, t.newBranch(added)}
	}
	n.children = slices.Insert(n.children, at+1, added)
	if len(n.children) > fanOut {
		right := t.newBranch(n.children[fanOut/2:]...)
		n.children = slices.Delete(n.children, fanOut/2, len(n.children))
		return child{right.children[0].from, right}
	}
	return child{}
}

func (t *Tree) insertInLeaf(n *node, m *Message) (overflow child) {
	at, _ := search(n.messages, m.Seq)
	if len(n.messages) < leafSize {
		n.put(at, m)
		return child{}
	}
	right := &node{freezes: t.freezes, stale: true}
	if at == leafSize {
		right.messages, right.extras = t.packFullLeaf(n)
		right.put(0, m)
		return child{m.Seq, right}
	}
	const keep = leafSize / 2
	right.messages = append(make([]Message, 0, leafSize), n.messages[keep:]...)
	n.messages = n.messages[:keep]
	if n.extras != nil {
		right.extras, n.extras = append(make([]Extra, 0, leafSize), n.extras[keep:]...), n.extras[:keep]
	}
	if at >= keep {
		n, at = right, at-keep
	}
	n.put(at, m)
	return child{right.messages[0].Seq, right}
}

func (n *node) put(at int, m *Message) {
	n.messages = with(n.messages, at, *m)
	if n.extras != nil {
		n.extras = with(n.extras, at, Extra{})
	}
}

// with is slices.Insert, but quicker at the end, where a queue is filled.
func with[T any](items []T, at int, item T) []T {
	if at == len(items) {
		return append(items, item)
	}
	return slices.Insert(items, at, item)
}

// Remove takes out a message that must exist, and returns it.
func (t *Tree) Remove(seq event.Seq) Message {
	if leaf := t.writableLeaf(seq); len(leaf.messages)-1 > sparseFill {
		return leaf.take(seq)
	}
	t.recentLeaf = nil
	removed := t.remove(&t.root, seq)
	for len(t.root.children) == 1 {
		t.root = t.root.children[0].node
	}
	if t.root.fill() == 0 {
		t.Clear()
	}
	return removed
}

// Clear takes out every message.
func (t *Tree) Clear() { *t = Tree{freezes: t.freezes} }

func (t *Tree) remove(slot **node, seq event.Seq) (removed Message) {
	n := t.writable(slot)
	if n.isLeaf() {
		return n.take(seq)
	}
	at := n.childFor(seq)
	removed = t.remove(&n.children[at].node, seq)
	switch fill := n.children[at].fill(); {
	case fill == 0:
		n.children = slices.Delete(n.children, at, at+1)
	case fill <= sparseFill:
		// Without merging, each message that outlasts its neighbours would keep a whole node alive.
		merged := t.mergeWithNext(n, at-1)
		if !merged {
			t.mergeWithNext(n, at)
		}
	}
	return removed
}

func (n *node) take(seq event.Seq) Message {
	at := n.mustFind(seq)
	taken := n.messages[at]
	n.messages = without(n.messages, at)
	if n.extras != nil {
		n.extras = without(n.extras, at)
	}
	return taken
}

// without is slices.Delete, but moves nothing at the start, where a queue is emptied.
func without[T any](items []T, at int) []T {
	if at == 0 {
		return items[1:]
	}
	return slices.Delete(items, at, at+1)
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
		n.absorb(next.node)
	} else {
		// A first child's from is not kept up to date, as no search reads it. This one is
		// first no longer, so it takes its parent's.
		n.children = append(append(n.children, child{next.from, next.children[0].node}), next.children[1:]...)
	}
	parent.children = slices.Delete(parent.children, at+1, at+2)
	return true
}

func (n *node) absorb(next *node) {
	if next.extras != nil {
		n.needExtras()
		n.extras = append(n.extras, next.extras...)
	} else if n.extras != nil {
		n.extras = append(n.extras, make([]Extra, len(next.messages))...)
	}
	n.messages = append(n.messages, next.messages...)
}
