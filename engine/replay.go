package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// A replay goes in batches small enough that other calls hardly wait for one.
const (
	replayBatchMessages = 5000
	replayBatchBytes    = 4 << 20
)

// ReplayOptions pick the messages to send again: a range of time, or an Undo.
type ReplayOptions struct {
	// From and To take what was sent at From or later, and before To. A zero
	// From is HistoryInfo.PayloadsSince, and a zero To is now.
	From, To time.Time
	// Undo takes what the queue's last purge or deletion removed, or that at Position.
	Undo     bool
	Position Position
	// Into is the queue to send to (default: the same). Undo creates a missing
	// one, with the settings and properties that the old one had.
	Into string
	// After resumes a replay that was cut short, from its progress's Last.
	After ID
}

// Replay is a plan to send old messages again, under new ids. It must be closed,
// as history is not trimmed meanwhile.
type Replay struct {
	// Messages and Bytes are what Run will send. It leaves out a message whose unique key is held.
	Messages, Bytes int64
	Into            string
	// CreatesQueue is set if Run will create Into.
	CreatesQueue bool
	// Undoes is the purge or deletion, for an Undo.
	Undoes *Event

	spool    *Spool
	recorder *history.Recorder
	chosen   history.Selection
	// deliver sends one batch, and returns how many of it count as sent.
	deliver func(context.Context, []history.Old) (int, error)
	after   event.Seq
	release func()
}

// ReplayProgress counts what has been sent and committed.
type ReplayProgress struct {
	Sent int64
	// Last is the old id of the last message sent.
	Last ID
}

// PlanReplay reads every message that a replay would send, and changes nothing.
// It refuses as fault.HistoryDisabled unless payloads are kept, and as
// fault.NotKept what history does not cover whole.
func (s *Spool) PlanReplay(ctx context.Context, queue string, options ReplayOptions) (*Replay, error) {
	switch ranged := !options.From.IsZero() || !options.To.IsZero(); {
	case options.Undo && ranged, !options.Undo && options.Position != Position{}:
		return nil, fault.New(fault.Invalid, "a replay takes a range of time, or undo and perhaps a position, but not both")
	case !options.To.IsZero() && !options.From.Before(options.To):
		return nil, errEmptyRange
	case event.IsHidden(queue):
		return nil, settings.CheckQueueName(queue)
	}
	return s.newReplay(ctx, cmp.Or(options.Into, queue), options.After, func(r *Replay, reader *history.Reader) error {
		return r.plan(ctx, reader, queue, options)
	})
}

var errEmptyRange = fault.New(fault.Invalid, "a replay's range must start before it ends")

func (s *Spool) newReplay(ctx context.Context, into string, after ID, plan func(*Replay, *history.Reader) error) (*Replay, error) {
	recorder, err := recorderOf(ctx, s.hosted)
	if err != nil {
		return nil, err
	}
	r := &Replay{Into: into, spool: s, recorder: recorder, after: event.Seq(after.Seq), release: recorder.PauseTrimming()}
	reader, err := recorder.Reader(ctx)
	if err == nil {
		err = plan(r, reader)
	}
	if err != nil {
		r.Close()
		return nil, recorder.Classify(err)
	}
	return r, nil
}

// count reads all that is chosen, and fills in Messages and Bytes.
func (r *Replay) count(ctx context.Context) (longestTTL time.Duration, err error) {
	err = r.chosen.Each(ctx, r.after, func(m history.Old) error {
		r.Messages, r.Bytes, longestTTL = r.Messages+1, r.Bytes+int64(m.Size), max(longestTTL, time.Duration(m.TTLSeconds)*time.Second)
		return nil
	})
	return longestTTL, err
}

func (r *Replay) plan(ctx context.Context, reader *history.Reader, queue string, options ReplayOptions) (err error) {
	if options.Undo {
		r.chosen, err = reader.Removed(ctx, queue, history.Position(options.Position), r.recorder.Source.Now())
	} else {
		r.chosen, err = reader.SentBetween(queue, instantOr(options.From, 0), instantOr(options.To, event.Never))
	}
	if err != nil {
		return err
	}
	if options.Undo {
		r.Undoes = new(newEvent(*r.chosen.Removal))
	}
	r.deliver = r.sendAgain
	probe := state.Send{Queue: r.Into}
	probe.LongestTTL, err = r.count(ctx)
	if err != nil {
		return err
	}
	r.CreatesQueue, err = decide(ctx, r.spool, func(d *state.Decision) (bool, error) {
		return d.CheckReplay(&probe, r.Messages, r.Bytes, options.Undo, r.chosen.Config)
	})
	return err
}

// instantOr converts a time, rounding up, or returns otherwise for the zero time. A time
// before 1970 becomes 1, since 0 means that none was given.
func instantOr(t time.Time, otherwise event.Instant) event.Instant {
	if t.IsZero() {
		return otherwise
	}
	return event.Instant(max(1, t.Add(time.Microsecond-1).UnixMicro()))
}

// Run sends the messages in their original order, and calls report after each batch. Even
// if it fails, or report does, the progress that it returns has been sent.
func (r *Replay) Run(ctx context.Context, report func(ReplayProgress) error) (done ReplayProgress, failure error) {
	if r.CreatesQueue {
		err := r.spool.transact(ctx, func(d *state.Decision) error { return d.RestoreQueue(r.Into, r.chosen.Config) })
		if err != nil && fault.KindOf(err) != fault.QueueExists {
			return done, err
		}
	}
	var batch []history.Old
	bytes := 0
	flush := func() error {
		var sent int
		sent, failure = r.deliver(ctx, batch)
		if failure == nil {
			done = ReplayProgress{done.Sent + int64(sent), ID(batch[len(batch)-1].ID)}
			batch, bytes, r.after = nil, 0, event.Seq(done.Last.Seq)
			failure = report(done)
		}
		return failure
	}
	err := r.chosen.Each(ctx, r.after, func(m history.Old) error {
		batch, bytes = append(batch, m), bytes+int(m.Size)
		if len(batch) < replayBatchMessages && bytes < replayBatchBytes {
			return nil
		}
		return flush()
	})
	if err == nil && len(batch) > 0 {
		err = flush()
	}
	if failure != nil {
		return done, failure
	}
	return done, r.recorder.Classify(err)
}

func (r *Replay) sendAgain(ctx context.Context, batch []history.Old) (sent int, err error) {
	send := &state.Send{Queue: r.Into, Messages: make([]event.Message, len(batch))}
	for i, m := range batch {
		send.Messages[i], send.HasUniqueKeys = m.Message, send.HasUniqueKeys || m.UniqueKey != ""
		if m.DelayMillis == 0 {
			send.Undelayed = append(send.Undelayed, i)
		}
	}
	receipt, err := r.spool.send(ctx, send, nil)
	return len(batch) - len(receipt.Duplicates), err
}

// Close lets history be trimmed again.
func (r *Replay) Close() { r.release() }
