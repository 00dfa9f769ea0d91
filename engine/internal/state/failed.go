package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// FailedPass is one walk through a queue's failed messages, in steps. It meets
// no message twice and none that was sent or failed after its start, so it ends even while workers
// keep failing what it recovers.
type FailedPass struct {
	// Discard removes the messages. Otherwise they are recovered.
	Discard bool
	// Error, unless it is empty, is what a message's last error must contain.
	Error string
	// Seen is checked at the first step.
	Seen Seen
	Done bool

	queue          event.QueueID
	after, through event.Seq
	startedAt      event.Instant
}

// StepFailed takes the next step of a pass, and returns how many messages it changed.
func (d *Decision) StepFailed(name string, pass *FailedPass) (int, error) {
	if pass.queue == 0 {
		if err := d.CheckSeen(name, pass.Seen); err != nil {
			return 0, err
		}
		pass.queue, pass.through, pass.startedAt = d.state.byName[name].id, d.state.lastSeq, d.now
	}
	q := d.state.byID[pass.queue]
	if q == nil { // It has been deleted since the last step.
		pass.Done = true
		return 0, nil
	}
	if !d.canUse(q) {
		return 0, nil
	}
	var seqs []event.Seq
	late, holders := false, newHolders{}
	for _, m := range q.nextFailed(pass) {
		if m.At > pass.startedAt {
			continue
		}
		// A message stays failed if another has taken its unique key.
		if pass.Discard || holders.take(q, q.notes.Get(m.Seq).UniqueKey, m.Seq, nil) == 0 {
			seqs, late = append(seqs, m.Seq), late || d.recoversLate(q, m)
		}
	}
	switch {
	case len(seqs) == 0:
	case pass.Discard:
		d.remove(q, event.ByDiscard, seqs...)
	default:
		d.record(&event.Changed{QueueID: q.id, Seqs: seqs, Cause: event.ByRecover, To: event.Visible, At: d.now, ResetRetries: true, Late: late})
	}
	return len(seqs), nil
}

// nextFailed returns the messages of a pass's next step, and moves the pass beyond them.
func (q *queue) nextFailed(pass *FailedPass) (found []*index.Message) {
	if pass.Error != "" {
		pass.after, pass.Done = q.scanErrors(pass.after, pass.Error, func(m *index.Message) bool {
			if m.State == event.Failed && m.Seq <= pass.through {
				found = append(found, m)
			}
			return true
		})
		pass.Done = pass.Done || pass.after >= pass.through
		return found
	}
	q.messages.Scan(pass.after, func(s index.Summary) bool { return s.Has(event.Failed) }, func(m *index.Message) bool {
		if m.Seq > pass.through {
			return false
		}
		found, pass.after = append(found, m), m.Seq
		return len(found) < sweepStep
	})
	pass.Done = len(found) < sweepStep
	return found
}
