package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// A replay goes in batches small enough that other calls hardly wait for one.
const (
	replayBatchMessages = 5000
	replayBatchBytes    = 4 << 20
)

// ReplayProgress counts what has been sent and committed.
type ReplayProgress struct {
	// Sent counts the messages of this run, and SentBefore those of the replay's other runs.
	Sent, SentBefore int64
	// Last is the old id of the last message sent.
	Last ID
}

// Run sends the messages in their original order, and calls report after each batch. Even
// if it fails, or report does, the progress that it returns has been sent.
func (r *Replay) Run(ctx context.Context, report func(ReplayProgress) error) (done ReplayProgress, failure error) {
	done.SentBefore = r.SentBefore
	if r.Finished {
		return done, nil
	}
	if err := r.begin(ctx); err != nil {
		return done, err
	}
	var batch []history.Old
	bytes, left := 0, r.Messages
	err := r.chosen.Each(ctx, r.after, func(m history.Old) error {
		batch, bytes, left = append(batch, m), bytes+int(m.Size)+len(m.Record.LastError), left-1
		if left > 0 && len(batch) < replayBatchMessages && bytes < replayBatchBytes {
			return nil
		}
		var sent int
		sent, failure = r.sendBatch(ctx, batch, left == 0)
		if failure == nil {
			done.Sent += int64(sent)
			done.SentBefore, done.Last = r.progress.Sent-done.Sent, ID(m.ID)
			batch, bytes, r.after = nil, 0, event.Seq(m.ID.Seq)
			failure = report(done)
		}
		return failure
	})
	if failure != nil {
		return done, failure
	}
	return done, r.recorder.Classify(err)
}

// begin makes the queue if that is planned, and saves the progress that no batch would.
func (r *Replay) begin(ctx context.Context) error {
	if r.CreatesQueue {
		err := r.spool.transact(ctx, func(d *state.Decision) error { return d.RestoreQueue(r.Into, r.chosen.Config, r.schedules...) })
		if err != nil && fault.KindOf(err) != fault.QueueExists {
			return err
		}
	}
	if r.Messages > 0 && !r.again {
		return nil
	}
	r.progress.Done = r.Messages == 0
	return r.spool.transact(ctx, func(d *state.Decision) error {
		if saved, found := d.Progress(r.progress.Name); r.again || !found || saved.After == r.progress.After {
			d.SaveProgress(r.progress)
		}
		return nil
	})
}

// sendBatch leaves out the messages that another run of the replay has sent meanwhile.
func (r *Replay) sendBatch(ctx context.Context, batch []history.Old, final bool) (sent int, err error) {
	for {
		batch = slices.DeleteFunc(batch, func(m history.Old) bool { return event.Seq(m.ID.Seq) <= r.progress.After })
		if len(batch) == 0 {
			return 0, nil
		}
		step := &state.ReplayBatch{From: r.progress, Last: event.Seq(batch[len(batch)-1].ID.Seq), Final: final}
		sent, err = r.deliver(ctx, batch, step)
		if err == nil {
			r.progress = step.Advanced(sent)
		}
		if !errors.Is(err, state.ErrOvertaken) {
			return sent, err
		}
		if err := r.catchUp(ctx); err != nil {
			return 0, err
		}
	}
}

func (r *Replay) catchUp(ctx context.Context) error {
	saved, err := decide(ctx, r.spool, func(d *state.Decision) (event.Progress, error) {
		saved, _ := d.Progress(r.progress.Name)
		return saved, nil
	})
	if err != nil {
		return err
	}
	if saved.After < r.progress.After {
		return fault.New(fault.Invalid, "someone has started this undo again from its beginning, so this run of it has stopped")
	}
	r.progress.After, r.progress.Sent = saved.After, saved.Sent
	return nil
}

func (r *Replay) sendAgain(ctx context.Context, batch []history.Old, step *state.ReplayBatch) (sent int, err error) {
	send := &state.Send{Queue: r.Into, Messages: make([]event.Message, len(batch)), Replay: step}
	for i, m := range batch {
		send.Messages[i], send.HasUniqueKeys = m.Message, send.HasUniqueKeys || m.UniqueKey != ""
		if m.DelayMillis == 0 {
			send.Undelayed = append(send.Undelayed, i)
		}
		if r.Undoes != nil {
			step.Records = append(step.Records, r.recordToRestore(m.Record))
		}
	}
	receipt, err := r.spool.send(ctx, send, nil)
	return len(batch) - len(receipt.Duplicates), err
}

// recordToRestore gives a dead letter its attempts back only in the queue that it was removed
// from. In any other they would count against it, and in its origin it is no dead letter.
func (r *Replay) recordToRestore(record event.Record) event.Record {
	if r.Into != r.Undoes.Queue {
		record.Retries, record.Receives = 0, 0
	}
	if r.Into == record.Origin {
		record.Origin = ""
	}
	return record
}
