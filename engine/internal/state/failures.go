package state

import (
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Failure is a message that has failed, or is a dead letter, or both.
type Failure struct {
	ID                ID
	LastError, Origin string
	Attempts          int
	Failed            bool
}

// Failures is one step through a queue's, of those whose last error contains a text. Next
// is the after of the following step, or 0 at the end of the queue.
func (d *Decision) Failures(name, text string, after event.Seq) (found []Failure, next event.Seq, err error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, 0, err
	}
	looked := 0
	q.messages.Scan(after,
		func(s index.Summary) bool { return len(q.origins) > 0 || s.Has(event.Failed) },
		func(m *index.Message) bool {
			f := Failure{ID: d.IDOf(m.Seq), LastError: q.notes.Get(m.Seq).LastError, Attempts: q.attempts(m), Failed: m.State == event.Failed}
			origin := q.messages.Extra(m.Seq).Origin
			if origin != 0 {
				f.Origin = q.origins[origin-1]
			}
			if (f.Failed || origin != 0) && strings.Contains(f.LastError, text) {
				found = append(found, f)
			}
			looked++
			if looked == sweepStep {
				next = m.Seq
			}
			return next == 0
		})
	return found, next, nil
}
