package state

import (
	"strings"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// A message's note has its unique key and its last error, and goes with it to a
// dead-letter queue. A message holds its key unless it has failed, and a send with
// a key that is held stores nothing. Nor does a recovery or a redrive bring a second
// holder into a queue.

const (
	// MaxErrorBytes is how much of an error's text is kept.
	MaxErrorBytes = 4 << 10
	// Errors are held in memory. Once a spool has errorBudget of them, it holds only
	// shortErrorBytes of each new one, and just its history has the rest.
	errorBudget     = 64 << 20
	shortErrorBytes = 256
)

// CutError makes any bytes into the text of an error, of at most limit bytes.
func CutError(text string, limit int) string {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
	// The cut may split a character. The clone lets go of what is cut off.
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

func (s *State) setNote(q *queue, m *index.Message, note index.Note) {
	if q.notes == nil && note == (index.Note{}) {
		return
	}
	s.noteSizes.Add(q.notes.Sizes(), -1)
	q.notes = q.notes.With(m.Seq, note, m.State != event.Failed)
	s.noteSizes.Add(q.notes.Sizes(), +1)
}

func (s *State) setLastError(q *queue, m *index.Message, text string) {
	if s.noteSizes.ErrorBytes >= errorBudget {
		text = CutError(text, shortErrorBytes)
	}
	note := q.notes.Get(m.Seq)
	note.LastError = text
	s.setNote(q, m, note)
}

// storable drops an error that some node could not read. A nack must work during an upgrade too.
func (d *Decision) storable(reason string) string {
	if d.Format() < event.Format2 {
		return ""
	}
	return reason
}

// scanErrors visits the messages after one whose last error contains a text, until
// visit returns false. It looks at sweepStep messages at most. It returns the last
// that it has passed, and whether that is the end.
func (q *queue) scanErrors(after event.Seq, text string, visit func(*index.Message) bool) (passed event.Seq, done bool) {
	looked := 0
	for seq, note := range q.notes.After(after) {
		if looked == sweepStep {
			return after, false
		}
		if strings.Contains(note.LastError, text) && !visit(q.messages.Get(seq)) {
			return after, false
		}
		after, looked = seq, looked+1
	}
	return after, true
}

// MessagesWithError is one step of Messages for those whose last error contains a text,
// which is not empty. Next is the After of the following step, or 0 at the end of the queue.
func (d *Decision) MessagesWithError(name, text string, filter Filter) (page []MessageView, next event.Seq, err error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, 0, err
	}
	next, done := q.scanErrors(filter.After, text, func(m *index.Message) bool {
		if len(page) == filter.Limit {
			return false
		}
		if filter.takes(m.State, q.messages.Extra(m.Seq).Sender) {
			page = append(page, d.viewMessage(q, m))
		}
		return true
	})
	if done {
		next = 0
	}
	return page, next, nil
}

// CheckErrorFilter refuses a text that no error can contain.
func CheckErrorFilter(text string) error {
	if outside(len(text), 1, maxErrorFilter) {
		return fault.New(fault.Invalid, "the error to look for must be 1 to %d bytes (fixed bound, scope: request)", maxErrorFilter)
	}
	return nil
}

// KeyHolder returns the oldest message that holds a unique key in a queue that exists, or 0.
func (d *Decision) KeyHolder(queue, key string) event.Seq {
	return d.state.byName[queue].notes.Holder(key, nil)
}

// newHolders are the keys that one decision has given a holder, which the state does not show yet.
type newHolders map[queueKey]event.Seq

type queueKey struct {
	queue event.QueueID
	key   string
}

// take gives a key to a message, or returns the one that holds it already. Messages
// that are leaving in the same decision do not count. The empty key is always free.
func (h newHolders) take(q *queue, key string, seq event.Seq, leaving map[event.Seq]bool) (holder event.Seq) {
	if key == "" {
		return 0
	}
	holder = h[queueKey{q.id, key}]
	if holder == 0 {
		holder = q.notes.Holder(key, leaving)
	}
	if holder == 0 {
		h[queueKey{q.id, key}] = seq
	}
	return holder
}
