package state

import (
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// A replay from history is run by its caller, a batch at a time. The spool saves its
// progress with each batch, and takes a batch only if it starts where the last one ended.
// So each message is sent once, however often the replay is stopped, repeated or run twice at once.

// maxProgress bounds the replays that a spool remembers. Past it, the oldest is forgotten.
const maxProgress = 100_000

// ReplayBatch makes a Send a step of a replay.
type ReplayBatch struct {
	// From is the progress that the batch follows. It is not saved if it has no Name.
	From event.Progress
	// Last is the old message that the batch ends with, and Final is set if none follows.
	Last  event.Seq
	Final bool
	// Records is nil, or has an element for each message.
	Records []event.Record
}

// ErrOvertaken refuses a batch whose replay another run has moved on meanwhile.
var ErrOvertaken = errors.New("the replay has moved on")

// Progress returns that of a replay, if the spool has saved any.
func (d *Decision) Progress(name string) (event.Progress, bool) { return d.state.progress.Get(name) }

// MayHaveForgotten reports whether an undo of what an entry removed could have been forgotten.
func (d *Decision) MayHaveForgotten(entry uint64) bool { return entry <= d.state.undosForgotten }

// SaveProgress records a replay's progress, as when it starts again or has nothing to send.
func (d *Decision) SaveProgress(progress event.Progress) {
	if progress.Name != "" && d.Format() >= event.Format2 {
		d.record(&event.ProgressSaved{Progress: progress})
	}
}

func (d *Decision) checkBatch(batch *ReplayBatch) error {
	if saved, found := d.Progress(batch.From.Name); found && saved.After != batch.From.After {
		return ErrOvertaken
	}
	return nil
}

// Advanced returns the progress after the batch, of which so many messages were stored.
func (batch *ReplayBatch) Advanced(stored int) event.Progress {
	next := batch.From
	next.After, next.Sent, next.Done = batch.Last, next.Sent+int64(stored), batch.Final
	return next
}

// recordBatch follows the batch's send.
func (d *Decision) recordBatch(batch *ReplayBatch, plan *sendPlan) {
	if batch.Records != nil && d.Format() >= event.Format2 {
		d.restoreRecords(plan, batch.Records)
	}
	d.SaveProgress(batch.Advanced(len(plan.sent.Messages)))
}

func (d *Decision) restoreRecords(plan *sendPlan, records []event.Record) {
	restored := &event.RecordsRestored{QueueID: plan.queue.id}
	for _, run := range plan.runs {
		for i, record := range records[:run.Count] {
			if !run.Duplicate && record != (event.Record{}) {
				restored.Messages = append(restored.Messages, event.RestoredRecord{Seq: run.First + event.Seq(i), Record: record})
			}
		}
		records = records[run.Count:]
	}
	if len(restored.Messages) > 0 {
		d.record(restored)
	}
}

func (s *State) applyProgress(progress event.Progress) {
	s.progress.Set(progress.Name, progress)
	if s.progress.Len() <= maxProgress {
		return
	}
	var oldest event.Progress
	s.progress.Scan(func(name string, other event.Progress) bool {
		if name != progress.Name && (oldest.Name == "" || other.Entry < oldest.Entry) {
			oldest = other
		}
		return true
	})
	s.progress.Delete(oldest.Name)
	if oldest.Undo {
		s.undosForgotten = max(s.undosForgotten, oldest.Entry)
	}
}

func (s *State) applyRecords(q *queue, e *event.RecordsRestored) {
	for _, restored := range e.Messages {
		m := q.messages.Edit(restored.Seq)
		m.Retries = restored.Retries
		if restored.LastError != "" {
			s.setLastError(q, m, restored.LastError)
		}
		if restored.Origin != "" {
			x := *q.messages.Extra(m.Seq)
			x.Origin, x.Receives, x.Newcomer = q.numberOrigin(restored.Origin), restored.Receives, true
			q.setExtra(m, x)
		}
	}
}
