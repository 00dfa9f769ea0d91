package history

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Reader reads a history up to one entry. Whatever is trimmed after it was made reads as
// lost.
type Reader struct {
	// First and Last are the positions that it covers. It is empty if First is greater.
	First, Last uint64
	// Timeline converts between the spool's own time and the time of day. The Reader's
	// arguments and results are times of day, except for the argument of IndexAt.
	Timeline event.Timeline

	dir      string
	fs       crypt.Files
	archive  *archive.Log
	segments []archive.Segment
	// open is the chunk that the recorder is still filling.
	open archive.Chunk
	// bases is empty unless payloads are kept.
	bases []base
}

// ErrOff refuses a read of a history that is turned off.
var ErrOff = fault.New(fault.HistoryDisabled, "the spool keeps no history, as its history setting \"enabled\" is false")

var errClosed = fault.New(fault.Unavailable, "the spool is closed")

// Reader returns a Reader that has every entry committed before the call.
func (r *Recorder) Reader(ctx context.Context) (*Reader, error) { return r.current(ctx, r.reader) }

// Tail is a Reader that serves only a Cursor. It lists no files, so it is cheap enough to
// take after every commit.
func (r *Recorder) Tail(ctx context.Context) (*Reader, error) {
	return r.current(ctx, func() (*Reader, error) { return r.tail(), nil })
}

// current brings history up to the last commit, and calls take under the mutex.
func (r *Recorder) current(ctx context.Context, take func() (*Reader, error)) (*Reader, error) {
	for ctx.Err() == nil {
		if r.maintenance.open.Err() != nil {
			return nil, errClosed
		}
		if err := r.resync(ctx); err != nil {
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

// Classify turns an error from reading history into a fault for a client. The original
// error names files, so it goes to the log instead.
func (r *Recorder) Classify(err error) error {
	if err == nil || fault.KindOf(err) != "" || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if errors.Is(err, archive.ErrClosed) {
		return errClosed
	}
	r.warn("history cannot be read", err)
	if disk.IsDamage(err) {
		return notKept("that part of history is damaged; see the server's log")
	}
	return fault.New(fault.Unavailable, "history cannot be read; see the server's log")
}

// readerThrough returns nil if history has lost its place in the log, and needs a resync.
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
	r.idleSoon()
	return take()
}

func (r *Recorder) tail() *Reader {
	reader := &Reader{First: r.start, Last: max(r.next, 1) - 1, dir: r.Dir, fs: r.FS, archive: r.archive, open: archive.Chunk{Span: r.open.finished(), Data: r.open.data}}
	reader.open.Keys = nil // They are unsorted, and the recorder is still changing them.
	return reader
}

func (r *Recorder) reader() (_ *Reader, err error) {
	reader := r.tail()
	reader.segments, err = r.archive.Segments()
	if len(reader.segments) > 0 {
		reader.First = min(reader.First, reader.segments[0].First)
	}
	if err == nil && r.settings.Payloads {
		reader.bases, err = listBases(r.FS, r.Dir)
	}
	return reader, err
}

// Open reads a history directory that no Recorder is using. It cuts off a torn tail. The
// Reader must be closed.
func Open(dir string, files crypt.Files) (*Reader, error) {
	r := &Reader{First: 1, dir: dir, fs: files, archive: archive.New(dir, files)}
	var err, basesErr error
	r.segments, err = r.archive.Segments()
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
func (r *Reader) Close() error { return r.archive.Close() }

// spans lists what is stored: the segments, and then the open chunk.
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

// Gaps lists the gaps that are known without reading any chunk. A read may find more,
// where a chunk is damaged.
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

// contiguousFrom returns the position after the last known gap.
func (r *Reader) contiguousFrom() uint64 {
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

// Extent returns how much is kept. Its Bytes count the archive, and not the bases.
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

// chunks yields the chunks that hold positions from first to last, and a Lost chunk for
// each gap among them. It may skip one for whose span want returns false.
func (r *Reader) chunks(ctx context.Context, first, last uint64, want func(archive.Span) bool) iter.Seq2[*chunkReader, error] {
	return func(yield func(*chunkReader, error) bool) {
		last, lastCold := min(last, r.Last), r.Last
		if len(r.open.Data) > 0 {
			lastCold = r.open.First - 1
		}
		for stored, err := range r.archive.Scan(first, min(last, lastCold), want) {
			if err := errors.Join(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			if !yield(openChunk(stored)) {
				return
			}
		}
		if lastCold < last && first <= last {
			yield(openChunk(r.open))
		}
	}
}

func notKept(format string, args ...any) error { return fault.New(fault.NotKept, format, args...) }

func (r *chunkReader) asGap() error {
	return notKept("history has a gap there: it lacks positions %d to %d", r.First, r.Last)
}
