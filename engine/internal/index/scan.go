package index

import "github.com/bobbin-queue/bobbin/engine/internal/event"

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
		summary.add(&n.messages[i])
	}
	for i := range n.extras {
		summary.addExtra(&n.extras[i], i == 0)
	}
	for _, c := range n.children {
		summary.merge(c.summarise())
	}
	n.summary, n.stale = summary, false
}

// Scan visits the messages after a given one whose own Summary is wanted, in
// order, until visit returns false. Wanted must hold for a set of messages
// whenever it holds for one of them: that is how whole subtrees are skipped.
func (t *Tree) Scan(after event.Seq, wanted func(Summary) bool, visit func(*Message) bool) {
	if t.root != nil && after+1 > after {
		t.scan(t.root, after+1, wanted, visit)
	}
}

func (t *Tree) scan(n *node, from event.Seq, wanted func(Summary) bool, visit func(*Message) bool) (more bool) {
	if n.isLeaf() {
		messages := t.view(n)
		at, _ := search(messages, from)
		for ; at < len(messages); at++ {
			m, own := &messages[at], emptySummary
			own.add(m)
			if n.extras != nil {
				own.addExtra(&n.extras[at], true)
			}
			if wanted(own) && !visit(m) {
				return false
			}
		}
		return true
	}
	for _, c := range n.children[n.childFor(from):] {
		if wanted(c.summarise()) && !t.scan(c.node, from, wanted, visit) {
			return false
		}
	}
	return true
}

// Ends returns the first and the last message, or nil.
func (t *Tree) Ends() (first, last *Message) {
	if t.root == nil {
		return nil, nil
	}
	left, right := t.root, t.root
	for !left.isLeaf() { // All leaves are equally deep.
		left, right = left.children[0].node, right.children[len(right.children)-1].node
	}
	if right.packed != nil {
		return left.message(0), right.message(leafSize - 1)
	}
	return left.message(0), right.message(len(right.messages) - 1)
}

// FrozenTree is a Tree as it stood at one moment.
type FrozenTree struct{ root *node }

// Freeze returns the tree as it stands, in O(1): the tree copies each node before it next changes it.
func (t *Tree) Freeze() FrozenTree {
	t.freezes++
	return FrozenTree{t.root}
}

// Leaves yields all messages in order, a leaf at a time, with either nil or an Extra
// for each. The next leaf may overwrite the slices of the last.
func (f FrozenTree) Leaves(yield func([]Message, []Extra) bool) {
	var messages []Message
	var extras []Extra
	f.root.leaves(func(n *node) bool {
		if n.packed == nil {
			return yield(n.messages, n.extras)
		}
		messages, extras = n.packed.unpack(messages), n.packed.unpackExtras(extras)
		return yield(messages, extras)
	})
}

// Payloads yields each message's payload in order, and reports whether yield wants more.
func (f FrozenTree) Payloads(yield func(event.PayloadRef) bool) (more bool) {
	return f.root.leaves(func(n *node) bool {
		if n.packed != nil {
			return n.packed.payloads(yield)
		}
		for i := range n.messages {
			ref := n.messages[i].PayloadRef
			if n.extras != nil {
				ref = n.extras[i].PayloadOf(&n.messages[i])
			}
			if !yield(ref) {
				return false
			}
		}
		return true
	})
}

// leaves must not read the summaries, as the live tree may be refreshing them. A nil node has none.
func (n *node) leaves(yield func(*node) bool) (more bool) {
	if n == nil {
		return true
	}
	if n.isLeaf() {
		return yield(n)
	}
	for _, c := range n.children {
		if !c.leaves(yield) {
			return false
		}
	}
	return true
}
