package index

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// brief is a full leaf whose messages are all as they were sent, with no delay,
// group or Extra. Nearly all of a backlog is, and takes a quarter of the room
// so. It never changes: the first edit spells the leaf out again.
type packedLeaf struct {
	firstSeq  event.Seq
	firstAt   event.Instant
	epochByte uint8
	items     [leafSize]struct {
		start, sinceFirst uint32
		afterFirst, size  uint16
	}
}

// abridge returns nil unless a brief gives the same messages back.
func pack(messages []Message) *packedLeaf {
	first := &messages[0]
	b := packedLeaf{firstSeq: first.Seq, firstAt: first.CreatedAt, epochByte: first.EpochByte}
	var restored Message
	for i := range b.items {
		m, item := &messages[i], &b.items[i]
		item.start, item.size = m.Start, uint16(m.Size)
		item.afterFirst, item.sinceFirst = uint16(m.Seq-b.firstSeq), uint32(m.CreatedAt-b.firstAt)
		b.restore(i, &restored)
		if restored != *m {
			return nil
		}
	}
	return new(b)
}

func (b *packedLeaf) seq(at int) event.Seq { return b.firstSeq + event.Seq(b.items[at].afterFirst) }

// restore sets a zero or restored message field by field, which is several
// times as fast as building one and copying it.
func (b *packedLeaf) restore(at int, m *Message) {
	item := &b.items[at]
	sentAt := b.firstAt + event.Instant(item.sinceFirst)
	m.Seq, m.Start, m.Size = b.seq(at), item.start, uint32(item.size)
	m.CreatedAt, m.At, m.EpochByte, m.State = sentAt, sentAt, b.epochByte, event.Visible
}

func (b *packedLeaf) get(seq event.Seq) *Message {
	for at := range b.items {
		if b.seq(at) == seq {
			m := new(Message)
			b.restore(at, m)
			return m
		}
	}
	return nil
}

// spell takes nil, or an earlier result to overwrite.
func (b *packedLeaf) unpack(buffer []Message) []Message {
	if buffer == nil {
		buffer = make([]Message, leafSize)
	}
	for at := range buffer {
		b.restore(at, &buffer[at])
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

// retire abridges a full leaf that sends have moved on from, if it can, and
// returns room for the next. A short queue would only spell it out again at once.
func (t *Tree) packFullLeaf(leaf *node) (room []Message) {
	if long := !t.root.isLeaf() && !t.root.children[0].isLeaf(); long && leaf.extras == nil {
		if b := pack(leaf.messages); b != nil {
			leaf.refresh() // A packed leaf is never stale.
			room, leaf.messages, leaf.packed = leaf.messages[:0], nil, b
			return room
		}
	}
	return make([]Message, 0, leafSize)
}
