package history

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Reader is a history up to one entry. What is trimmed later reads as lost.
type Reader struct {
	// First and Last are the positions that it covers. It is empty if First is greater.
	First, Last uint64
	// Timeline gives the times of day that the Reader tells and is asked for. Only
	// IndexAt takes the spool's own time.
	Timeline event.Timeline

	dir      string
	fs       disk.FS
	cold     *archive.Log
	segments []archive.Segment
	open     archive.Chunk
	// bases is empty unless payloads are kept.
	bases []base
}

// ErrOff refuses a read of a history that is turned off.
var ErrOff = fault.New(fault.HistoryDisabled, "the spool keeps no history, as its history setting \"enabled\" is false")

// Reader returns one that has every entry committed before the call.
func (r *Recorder) Reader(ctx context.Context) (*Reader, error) { return r.current(ctx, r.reader) }

// Tail returns a Reader that is good only for a Cursor, and cheap enough to take at every commit.
func (r *Recorder) Tail(ctx context.Context) (*Reader, error) {
	return r.current(ctx, func() (*Reader, error) { return r.tail(), nil })
}

func (r *Recorder) current(ctx context.Context, take func() (*Reader, error)) (*Reader, error) {
	for ctx.Err() == nil {
		if r.upkeep.open.Err() != nil {
			return nil, fault.New(fault.Unavailable, "the spool is closed")
		}
		if err := r.rejoin(ctx); err != nil {
			return nil, err
		}
		reader, err := r.readerThrough(r.Source.Committed(), take)
		if err != nil {
			return nil, err
		}
		if reader != nil {
			reader.Timeline = r.Source.Timeline()
			return reader, nil
		}
	}
	return nil, ctx.Err()
}

// Explain gives a failure to read a kind. Its cause names files, so it goes to the log.
func (r *Recorder) Explain(err error) error {
	if err == nil || fault.KindOf(err) != "" || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	r.complain("history cannot be read", err)
	if _, damaged := errors.AsType[*disk.DamageError](err); damaged {
		return notKept("that part of history is damaged; see the server's log")
	}
	return fault.New(fault.Unavailable, "history cannot be read; see the server's log")
}

// readerThrough returns nil if history has lost its place in the log.
func (r *Recorder) readerThrough(committed uint64, take func() (*Reader, error)) (*Reader, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settings.Off {
		return nil, ErrOff
	}
	r.catchUp(committed)
	if r.next == 0 {
		return nil, nil
	}
	r.restSoon()
	return take()
}

func (r *Recorder) tail() *Reader {
	reader := &Reader{First: r.start, Last: max(r.next, 1) - 1, dir: r.Dir, fs: r.FS, cold: r.cold, open: archive.Chunk{Span: r.open.finished(), Data: r.open.data}}
	reader.open.Keys = nil // They are not in order yet, and still change.
	return reader
}

func (r *Recorder) reader() (_ *Reader, err error) {
	reader := r.tail()
	reader.segments, err = r.cold.Segments()
	if len(reader.segments) > 0 {
		reader.First = min(reader.First, reader.segments[0].First)
	}
	if err == nil && r.settings.Payloads {
		reader.bases, err = listBases(r.FS, r.Dir)
	}
	return reader, err
}

// Open reads a history that no Recorder has, and mends a torn tail. It must be closed.
func Open(dir string, files disk.FS) (*Reader, error) {
	r := &Reader{First: 1, dir: dir, fs: files, cold: archive.New(dir, files)}
	var err, basesErr error
	r.segments, err = r.cold.Segments()
	if len(r.segments) > 0 {
		r.First, r.Last = r.segments[0].First, r.segments[len(r.segments)-1].Last
	}
	r.bases, basesErr = listBases(files, dir)
	if len(r.segments) == 0 && len(r.bases) > 0 {
		r.Last = r.bases[len(r.bases)-1].index
		r.First = r.Last + 1
	}
	return r, errors.Join(err, basesErr)
}

// Close is for a Reader from Open.
func (r *Reader) Close() error { return r.cold.Idle() }

// spans lists the stretches that are stored.
func (r *Reader) spans() (spans []archive.Span) {
	for _, s := range r.segments {
		if s.First <= r.Last {
			spans = append(spans, s.Span)
		}
	}
	if len(r.open.Data) > 0 {
		spans = append(spans, r.open.Span)
	}
	return spans
}

// Gap is positions that history should have and does not.
type Gap struct{ First, Last uint64 }

// Gaps lists those that are known without reading. A read also finds damage.
func (r *Reader) Gaps() (gaps []Gap) {
	next := r.First
	for _, span := range append(r.spans(), archive.Span{First: r.Last + 1}) {
		if next < span.First {
			gaps = append(gaps, Gap{next, span.First - 1})
		}
		next = span.Last + 1
	}
	return gaps
}

// WholeFrom returns the position after the last known gap.
func (r *Reader) WholeFrom() uint64 {
	if gaps := r.Gaps(); len(gaps) > 0 {
		return gaps[len(gaps)-1].Last + 1
	}
	return r.First
}

// Extent says how much is kept. A time is Never if it does not apply.
type Extent struct {
	Bytes int64
	// Since is the time of the oldest event, and PayloadsSince that of the oldest base.
	Since, PayloadsSince event.Instant
}

// Extent counts the runs on disk, and not the bases.
func (r *Reader) Extent() Extent {
	extent := Extent{Since: event.Never, PayloadsSince: event.Never}
	for _, s := range r.segments {
		extent.Bytes += s.Bytes
	}
	spans := r.spans()
	if i := slices.IndexFunc(spans, func(s archive.Span) bool { return s.From != 0 }); i >= 0 {
		extent.Since = r.Timeline.Wall(event.Instant(spans[i].From))
	}
	if len(r.bases) > 0 {
		extent.PayloadsSince = r.Timeline.Wall(r.bases[0].at)
	}
	return extent
}

// runs yields those that hold positions from first to last, and what is lost
// among them. It may pass over one that want refuses.
func (r *Reader) runs(ctx context.Context, first, last uint64, want func(archive.Span) bool) iter.Seq2[*run, error] {
	return func(yield func(*run, error) bool) {
		last, lastCold := min(last, r.Last), r.Last
		if len(r.open.Data) > 0 {
			lastCold = r.open.First - 1
		}
		for stored, err := range r.cold.Scan(first, min(last, lastCold), want) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			if !yield(openRun(stored)) {
				return
			}
		}
		if lastCold < last && first <= last {
			yield(openRun(r.open))
		}
	}
}

func notKept(format string, args ...any) error { return fault.New(fault.NotKept, format, args...) }

func (r *run) asGap() error {
	return notKept("history has a gap there: it lacks positions %d to %d", r.First, r.Last)
}
