package index

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// packedLeaf is a full leaf in a quarter of the memory. It can stand only for messages
// that are as they were sent, with no delay, group, priority or Extra, which nearly all of a
// backlog is. It never changes: the first edit replaces it with an ordinary leaf.
type packedLeaf struct {
	firstSeq  event.Seq
	firstAt   event.Instant
	epochByte uint8
	items     [leafSize]struct {
		start, sinceFirst uint32
		afterFirst, size  uint16
	}
}

// pack returns nil if a packedLeaf cannot give exactly these messages back.
func pack(messages []Message) *packedLeaf {
	first := &messages[0]
	p := packedLeaf{firstSeq: first.Seq, firstAt: first.CreatedAt, epochByte: first.EpochByte}
	var restored Message
	for i := range p.items {
		m, item := &messages[i], &p.items[i]
		item.start, item.size = m.Start, uint16(m.Size)
		item.afterFirst, item.sinceFirst = uint16(m.Seq-p.firstSeq), uint32(m.CreatedAt-p.firstAt)
		p.restore(i, &restored)
		if restored != *m {
			return nil
		}
	}
	return new(p)
}

func (p *packedLeaf) seq(at int) event.Seq { return p.firstSeq + event.Seq(p.items[at].afterFirst) }

// restore sets a zero or restored message field by field, which is several
// times as fast as building one and copying it.
func (p *packedLeaf) restore(at int, m *Message) {
	item := &p.items[at]
	sentAt := p.firstAt + event.Instant(item.sinceFirst)
	m.Seq, m.Start, m.Size = p.seq(at), item.start, uint32(item.size)
	m.CreatedAt, m.At, m.EpochByte, m.State = sentAt, sentAt, p.epochByte, event.Visible
}

func (p *packedLeaf) get(seq event.Seq) *Message {
	for at := range p.items {
		if p.seq(at) == seq {
			m := new(Message)
			p.restore(at, m)
			return m
		}
	}
	return nil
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

// view returns a leaf's messages, which the caller must not change.
func (n *node) view() []Message {
	if n.packed != nil {
		return n.packed.unpack(nil)
	}
	return n.messages
}

// packFullLeaf packs the last leaf, if it can, when a send finds it full, and returns
// an empty slice for the next leaf. It leaves a short queue's leaves alone, as a
// receive would soon unpack them again.
func (t *Tree) packFullLeaf(leaf *node) (next []Message) {
	if long := !t.root.isLeaf() && !t.root.children[0].isLeaf(); long && leaf.extras == nil {
		if p := pack(leaf.messages); p != nil {
			leaf.refresh() // A packed leaf is never stale.
			next, leaf.messages, leaf.packed = leaf.messages[:0], nil, p
			return next
		}
	}
	return make([]Message, 0, leafSize)
}
