package index

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// packedLeaf is a full leaf in a quarter of the memory. It can stand only for messages that are
// as they were sent, with no delay or priority and no Extra but the size of their attributes, which
// nearly all of a backlog is. It never changes: the first edit replaces it with an ordinary leaf.
type packedLeaf struct {
	// These two are nil if they would hold only zeros.
	groups         *[leafSize]GroupID
	attributeBytes *[leafSize]uint16

	firstSeq  event.Seq
	firstAt   event.Instant
	epochByte uint8
	items     [leafSize]struct {
		start, sinceFirst uint32
		afterFirst, size  uint16
	}
}

// pack returns nil if a packedLeaf cannot give exactly these messages back. Extras may be nil.
func pack(messages []Message, extras []Extra) *packedLeaf {
	first := &messages[0]
	p := packedLeaf{firstSeq: first.Seq, firstAt: first.CreatedAt, epochByte: first.EpochByte}
	var restored Message
	for i := range p.items {
		m, item := &messages[i], &p.items[i]
		item.start, item.size = m.Start, uint16(m.Size)
		item.afterFirst, item.sinceFirst = uint16(m.Seq-p.firstSeq), uint32(m.CreatedAt-p.firstAt)
		setInColumn(&p.groups, i, m.Group())
		p.restore(i, &restored)
		if restored != *m {
			return nil
		}
	}
	for i := range extras {
		size := uint16(extras[i].AttributeBytes)
		if extras[i] != (Extra{AttributeBytes: uint32(size)}) {
			return nil
		}
		setInColumn(&p.attributeBytes, i, size)
	}
	return new(p)
}

// setInColumn makes the column at its first value that is not zero.
func setInColumn[T GroupID | uint16](column **[leafSize]T, at int, value T) {
	if value == 0 {
		return
	}
	if *column == nil {
		*column = new([leafSize]T)
	}
	(*column)[at] = value
}

func (p *packedLeaf) seq(at int) event.Seq { return p.firstSeq + event.Seq(p.items[at].afterFirst) }

func (p *packedLeaf) payloads(yield func(event.PayloadRef) bool) (more bool) {
	for at := range p.items {
		if !yield(event.PayloadRef{Seq: p.seq(at), Start: p.items[at].start, Size: uint32(p.items[at].size)}) {
			return false
		}
	}
	return true
}

// restore sets a zero or restored message field by field, which is several
// times as fast as building one and copying it.
func (p *packedLeaf) restore(at int, m *Message) {
	item := &p.items[at]
	sentAt := p.firstAt + event.Instant(item.sinceFirst)
	m.Seq, m.Start, m.Size = p.seq(at), item.start, uint32(item.size)
	m.CreatedAt, m.At, m.EpochByte, m.State, m.lane = sentAt, sentAt, p.epochByte, event.Visible, 0
	if p.groups != nil {
		m.lane = uint32(p.groups[at])
	}
}

func (p *packedLeaf) search(seq event.Seq) (at int, found bool) {
	if guess := seq - p.firstSeq; guess < leafSize && p.seq(int(guess)) == seq { // Most leaves have no gaps.
		return int(guess), true
	}
	for at := range p.items {
		if p.seq(at) == seq {
			return at, true
		}
	}
	return 0, false
}

func (p *packedLeaf) message(at int) *Message {
	m := new(Message)
	p.restore(at, m)
	return m
}

func (p *packedLeaf) extra(at int) *Extra {
	if p.attributeBytes == nil {
		return &noExtra
	}
	return &Extra{AttributeBytes: uint32(p.attributeBytes[at])}
}

// unpack returns the messages. Buffer is nil, or an earlier result to overwrite.
func (p *packedLeaf) unpack(buffer []Message) []Message {
	if buffer == nil {
		buffer = make([]Message, leafSize)
	}
	for at := range buffer {
		p.restore(at, &buffer[at])
	}
	return buffer
}

// unpackExtras is unpack for the Extras. It returns nil if there are none.
func (p *packedLeaf) unpackExtras(buffer []Extra) []Extra {
	if p.attributeBytes == nil {
		return nil
	}
	if buffer == nil {
		buffer = make([]Extra, leafSize)
	}
	for at, size := range p.attributeBytes {
		buffer[at].AttributeBytes = uint32(size)
	}
	return buffer
}

// unpackedLeaf is a packed leaf with its messages.
type unpackedLeaf struct {
	of       *packedLeaf
	messages []Message
}

// view returns a leaf's messages, which the caller must not change.
func (t *Tree) view(n *node) []Message {
	if n.packed == nil {
		return n.messages
	}
	if t.viewed == nil || t.viewed.of != n.packed {
		t.viewed = &unpackedLeaf{n.packed, n.packed.unpack(nil)}
	}
	return t.viewed.messages
}

// unpack returns an ordinary leaf to take the place of a packed one.
func (t *Tree) unpack(p *packedLeaf) *node {
	n := &node{freezes: t.freezes, extras: p.unpackExtras(nil)}
	if t.viewed != nil && t.viewed.of == p {
		n.messages, t.viewed = t.viewed.messages, nil
	} else {
		n.messages = p.unpack(nil)
	}
	return n
}

// packFullLeaf packs the last leaf, if it can, when a send finds it full, and returns
// empty slices for the next leaf. It leaves a short queue's leaves alone, as a
// receive would soon unpack them again.
func (t *Tree) packFullLeaf(leaf *node) (messages []Message, extras []Extra) {
	if long := !t.root.isLeaf() && !t.root.children[0].isLeaf(); long {
		leaf.packed = pack(leaf.messages, leaf.extras)
	}
	if leaf.packed == nil {
		return make([]Message, 0, leafSize), nil
	}
	leaf.refresh() // A packed leaf is never stale.
	messages = leaf.messages[:0]
	if leaf.packed.attributeBytes != nil {
		extras = leaf.extras[:0]
	}
	leaf.messages, leaf.extras = nil, nil
	return messages, extras
}
