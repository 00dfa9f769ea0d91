package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// FailedPass is one walk through a queue's failed messages, in steps. It meets
// no message twice and none sent after its start, so it ends even while workers
// keep failing what it recovers.
type FailedPass struct {
	// Discard removes the messages. Otherwise they are recovered.
	Discard bool
	Done    bool

	queue          event.QueueID
	after, through event.Seq
}

// StepFailed takes the next step of a pass, and returns how many messages it changed.
func (d *Decision) StepFailed(name string, pass *FailedPass) (int, error) {
	if pass.queue == 0 {
		q, err := d.queue(name)
		if err != nil {
			return 0, err
		}
		pass.queue, pass.through = q.id, d.state.lastSeq
	}
	var seqs []event.Seq
	late := false
	q := d.state.byID[pass.queue]
	if q != nil && !d.canUse(q) {
		return 0, nil
	}
	if q != nil { // It may be deleted between two steps.
		q.messages.Scan(pass.after, func(s index.Summary) bool { return s.Has(event.Failed) }, func(m *index.Message) bool {
			if m.Seq > pass.through {
				return false
			}
			seqs, pass.after = append(seqs, m.Seq), m.Seq
			late = late || d.recoversLate(q, m)
			return len(seqs) < sweepStep
		})
	}
	pass.Done = len(seqs) < sweepStep
	switch {
	case len(seqs) == 0:
	case pass.Discard:
		d.remove(q, event.ByDiscard, seqs...)
	default:
		d.record(&event.Changed{QueueID: q.id, Seqs: seqs, Cause: event.ByRecover, To: event.Visible, At: d.now, ResetRetries: true, Late: late})
	}
	return len(seqs), nil
}
