package index

import (
	"iter"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// Note is the text that a few messages have. It is kept apart from the Tree, which has no pointers.
type Note struct{ UniqueKey, LastError string }

// NoteSizes measure some notes.
type NoteSizes struct{ Keys, ErrorBytes int }

// Add adds other sizes, or with a sign of -1 takes them away.
func (s *NoteSizes) Add(other NoteSizes, sign int) {
	s.Keys += sign * other.Keys
	s.ErrorBytes += sign * other.ErrorBytes
}

func (n Note) sizes() NoteSizes { return NoteSizes{min(len(n.UniqueKey), 1), len(n.LastError)} }

// Notes has those of a queue's messages, and knows which messages hold each unique
// key. A nil Notes is empty, and can be read.
type Notes struct {
	bySeq sorted.Map[event.Seq, Note]
	// holders can have several messages for a key, as dead letters keep theirs.
	holders sorted.Set[holder]
	sizes   NoteSizes
}

type holder struct {
	key string
	seq event.Seq
}

// With gives a message its note, which may be empty, and says whether it holds the
// note's key. Like append, it returns what to use from then on.
func (n *Notes) With(seq event.Seq, note Note, holds bool) *Notes {
	if n == nil {
		n = &Notes{bySeq: sorted.NewMap[event.Seq, Note](), holders: sorted.NewSet(func(a, b holder) bool {
			return a.key < b.key || (a.key == b.key && a.seq < b.seq)
		})}
	}
	var old Note
	if note == (Note{}) {
		old, _ = n.bySeq.Delete(seq)
	} else {
		old, _ = n.bySeq.Set(seq, note)
	}
	if old.UniqueKey != "" {
		n.holders.Delete(holder{old.UniqueKey, seq})
	}
	if note.UniqueKey != "" && holds {
		n.holders.Set(holder{note.UniqueKey, seq})
	}
	n.sizes.Add(old.sizes(), -1)
	n.sizes.Add(note.sizes(), +1)
	if n.bySeq.Len() == 0 {
		return nil
	}
	return n
}

// Get returns the zero Note for a message that has none.
func (n *Notes) Get(seq event.Seq) (note Note) {
	if n != nil {
		note, _ = n.bySeq.Get(seq)
	}
	return note
}

// Sizes measures all the notes.
func (n *Notes) Sizes() NoteSizes {
	if n == nil {
		return NoteSizes{}
	}
	return n.sizes
}

// Holder returns the oldest message that holds a key and is not among the ignored, or 0.
func (n *Notes) Holder(key string, ignored map[event.Seq]bool) (found event.Seq) {
	if n != nil && key != "" {
		n.holders.Ascend(holder{key: key}, func(h holder) bool {
			if h.key == key && !ignored[h.seq] {
				found = h.seq
			}
			return h.key == key && found == 0
		})
	}
	return found
}

// After yields the notes of the messages after one, in send order.
func (n *Notes) After(seq event.Seq) iter.Seq2[event.Seq, Note] {
	return func(yield func(event.Seq, Note) bool) {
		if n != nil && seq+1 > seq {
			n.bySeq.Ascend(seq+1, yield)
		}
	}
}

// Freeze returns the notes as they stand, in send order.
func (n *Notes) Freeze() iter.Seq2[event.Seq, Note] {
	if n == nil {
		return func(func(event.Seq, Note) bool) {}
	}
	return n.bySeq.Clone().Scan
}
