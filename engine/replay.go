package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// ReplayOptions pick the messages to send again: a range of time, or an Undo.
type ReplayOptions struct {
	// From and To take what was sent at From or later, and before To. A zero
	// From is HistoryInfo.PayloadsSince, and a zero To is now.
	From, To time.Time
	// Key, of up to 128 printable ASCII characters, has the spool save how far the range has
	// been sent. A later replay of the queue with the same Key, From and Into sends only the rest.
	Key string
	// Undo takes what the queue's last purge or deletion removed, or that at Position. The
	// spool saves how far it comes, and a later undo sends only the rest, unless Again is set.
	Undo, Again bool
	Position    Position
	// Into is the queue to send to (default: the same, or where an undo began). Undo creates a missing
	// one, with the old one's settings and properties and, if it is the one deleted, its schedules.
	Into string
	// After leaves out the messages up to an old id, such as a progress's Last. An Undo leaves
	// out messages that it has not sent only with Again, and the spool then saves no progress.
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
	// SentBefore counts what earlier runs have sent. Finished is set for an undo that they have completed.
	SentBefore int64
	Finished   bool
	// Schedules counts those that come back with the queue.
	Schedules int

	spool    *Spool
	recorder *history.Recorder
	chosen   history.Selection
	// deliver sends one batch, and returns how many of it count as sent.
	deliver   func(context.Context, []history.Old, *state.ReplayBatch) (int, error)
	schedules []event.Schedule
	// progress has no Name if the spool is not to save it.
	progress event.Progress
	again    bool
	after    event.Seq
	release  func()
}

// PlanReplay reads every message that a replay would send, and changes nothing.
// It refuses as fault.HistoryDisabled unless payloads are kept, and as
// fault.NotKept what history does not cover whole.
func (s *Spool) PlanReplay(ctx context.Context, queue string, options ReplayOptions) (*Replay, error) {
	switch ranged := !options.From.IsZero() || !options.To.IsZero(); {
	case options.Undo && (ranged || options.Key != ""), !options.Undo && (options.Again || options.Position != Position{}):
		return nil, fault.New(fault.Invalid, "a replay takes a range of time and perhaps a key, or undo and perhaps a position and again, but not both")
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
		err = r.chooseRemoved(ctx, reader, queue, options)
	} else {
		r.chosen, err = reader.SentBetween(queue, instantOr(options.From, 0), instantOr(options.To, event.Never))
		if err == nil {
			err = r.resumeRange(ctx, reader, queue, options.Key, options.From)
		}
	}
	if err != nil || r.Finished {
		return err
	}
	r.deliver = r.sendAgain
	probe := state.Send{Queue: r.Into}
	probe.LongestTTL, err = r.count(ctx)
	if err != nil {
		return err
	}
	r.CreatesQueue, err = decide(ctx, r.spool, func(d *state.Decision) (bool, error) {
		return d.CheckReplay(&probe, r.Messages, r.Bytes, options.Undo, r.chosen.Config, r.schedules)
	})
	if r.CreatesQueue {
		r.Schedules = len(r.schedules)
	}
	return err
}

// chooseRemoved picks what a purge or a deletion took, and no undo has sent back yet.
func (r *Replay) chooseRemoved(ctx context.Context, reader *history.Reader, queue string, options ReplayOptions) (err error) {
	r.chosen, err = reader.Removed(ctx, queue, history.Position(options.Position), r.recorder.Source.Now())
	if err != nil {
		return err
	}
	r.Undoes, r.again = new(newEvent(*r.chosen.Removal)), options.Again
	removal := r.Undoes.Position
	r.progress, err = decide(ctx, r.spool, func(d *state.Decision) (event.Progress, error) {
		saved, found := d.Progress(undoName(removal))
		if found && !r.again {
			return saved, nil
		}
		if !r.again && d.MayHaveForgotten(removal.Entry) {
			return saved, fault.New(fault.NotKept, "the spool no longer knows whether that has been undone; ask for it again, to send its messages all the same")
		}
		return event.Progress{Name: undoName(removal), Undo: true, Entry: removal.Entry, Into: r.Into}, nil
	})
	if err != nil {
		return err
	}
	if options.Into == "" || r.progress.Done {
		r.Into = r.progress.Into
	}
	if r.after > r.progress.After && !r.progress.Done {
		// Progress is one mark, with all before it sent, so it cannot record a run that skips.
		// An undo in format 1 saved none, and can go on only by After.
		inFormat1 := r.chosen.Removal.Removed == nil
		if !r.again && !inFormat1 {
			return errUndoSkips
		}
		r.progress = event.Progress{}
	}
	r.progress.Into = r.Into
	r.after, r.SentBefore, r.Finished = max(r.after, r.progress.After), r.progress.Sent, r.progress.Done
	if r.Into == queue && r.Undoes.Kind == "queue_deleted" {
		r.schedules = r.chosen.Schedules
	}
	return nil
}

var errUndoSkips = fault.New(fault.Invalid, "after is beyond what this undo has sent; leave it out to send all the rest, "+
	"or add again to send only the messages after it, which does not count as undoing")

// resumeRange narrows a range to what the earlier runs under a key have left. It ends where
// the log did at the first of them, so that a replay never takes its own copies.
func (r *Replay) resumeRange(ctx context.Context, reader *history.Reader, source, key string, from time.Time) (err error) {
	if key == "" {
		return nil
	}
	if err := state.CheckKey("replay's key", "request", key); err != nil {
		return err
	}
	name, terms := source+" "+key, event.KeyOf(fmt.Sprint(instantOr(from, 0), " ", r.Into))
	r.progress, err = decide(ctx, r.spool, func(d *state.Decision) (event.Progress, error) {
		saved, found := d.Progress(name)
		if !found {
			return event.Progress{Name: name, Entry: reader.Last, Terms: terms, Into: r.Into, Through: d.LastSeq()}, nil
		}
		if saved.Terms != terms {
			return saved, fault.New(fault.KeyReused, "this key was used for a replay from another time or to another place; give each replay a key of its own")
		}
		return saved, nil
	})
	r.chosen = upTo(r.chosen, r.progress.Through)
	r.after, r.SentBefore = max(r.after, r.progress.After), r.progress.Sent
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

// Close lets history be trimmed again.
func (r *Replay) Close() { r.release() }
