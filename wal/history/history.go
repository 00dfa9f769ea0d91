// Package history is the cold tier of a log: compressed runs of entries,
// appended in the background, read in order and trimmed from the front.
//
// Invariant: once Sync returns nil, every later scan gives each position
// appended before it once and in order, or reports it lost. Damage loses runs,
// and never the use of the log.
//
// The segments are those of github.com/tidwall/wal. That library has no
// checksums, does not open after a torn write, syncs no directory, rewrites a
// segment to trim it, and races with itself in reads. So runs carry sums, the
// tail is mended before it opens, segments are begun and removed here while it
// is closed, and every call to it is under one mutex.
package history

import (
	"errors"
	"fmt"
	"math"
	"sync"

	tidwall "github.com/tidwall/wal"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Log is a directory of runs. It is safe for concurrent use.
type Log struct {
	dir string
	fs  disk.FS

	mu sync.Mutex
	// segments is oldest first. Only the last can be empty or unsynced.
	segments []segment
	// loaded is cleared by a failure, so that the next call goes by the disk.
	loaded   bool
	unsynced bool
	library  *tidwall.Log // nil at rest
	copies   int
}

// Segment is a file of runs with no position missing between them.
type Segment struct {
	Span
	Bytes int64 `json:"bytes"`
}

type segment struct {
	Segment
	// Number is the library's for the first record, and names the file.
	Number  uint64 `json:"number"`
	Records uint64 `json:"records"`
}

// New returns the log in dir, which the first Append makes. It reads nothing
// yet. The library goes straight to the operating system, so fs.IsOS must
// hold. A call that meets a format of another release fails with
// disk.ErrUnknownFormat, and changes nothing.
func New(dir string, fs disk.FS) *Log { return &Log{dir: dir, fs: fs} }

// use runs one operation on a loaded log.
func (l *Log) use(operation func() error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.loaded {
		err = l.load()
	}
	if err == nil {
		err = operation()
	}
	l.loaded = err == nil
	if err != nil {
		_ = l.rest() // The first error is the one that explains.
	}
	return err
}

func (l *Log) tail() *segment { return &l.segments[len(l.segments)-1] }

func (l *Log) open() (_ *tidwall.Log, err error) {
	if l.library == nil {
		l.library, err = tidwall.Open(l.dir, &tidwall.Options{
			NoSync: true, NoCopy: true, AllowEmpty: true, SegmentSize: math.MaxInt, SegmentCacheSize: 1, DirPerms: 0o700, FilePerms: 0o600,
		})
	}
	return l.library, err
}

// Rest gives up the log's open file and the segments that it holds in memory,
// until the next call. It is also how a log is closed.
func (l *Log) Rest() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rest()
}

func (l *Log) rest() (err error) {
	if l.library != nil {
		err, l.library = l.library.Close(), nil
	}
	return err
}

// Segments lists those that hold a run, oldest first.
func (l *Log) Segments() (all []Segment, err error) {
	err = l.use(func() error {
		for _, s := range l.segments {
			if s.Records > 0 {
				all = append(all, s.Segment)
			}
		}
		return nil
	})
	return all, err
}

// Append adds a run of at most 256 MiB, whose positions follow all others. Any
// that it passes over are lost. It begins a new segment if full says so of the last.
func (l *Log) Append(span Span, data []byte, full func(Segment) bool) error {
	span.Keys = condense(span.Keys)
	raw, err := encodeRecord(span, data)
	if err != nil {
		return err
	}
	return l.appendRecord(span, raw, full)
}

func (l *Log) appendRecord(span Span, raw []byte, full func(Segment) bool) error {
	return l.use(func() error {
		last := l.last()
		if span.First <= last || span.Last < span.First {
			return fmt.Errorf("history: positions %d to %d cannot follow %d", span.First, span.Last, last)
		}
		if len(l.segments) == 0 || (l.tail().Records > 0 && (span.First != last+1 || full(l.tail().Segment))) {
			if err := l.beginSegment(); err != nil {
				return err
			}
		}
		library, err := l.open()
		if err != nil {
			return err
		}
		tail := l.tail()
		if err := library.Write(tail.Number+tail.Records, raw); err != nil {
			return err
		}
		tail.add(span, len(raw))
		l.unsynced = true
		return nil
	})
}

func (l *Log) last() (position uint64) {
	for _, s := range l.segments[max(0, len(l.segments)-2):] {
		position = max(position, s.Last)
	}
	return position
}

// Sync makes every run durable.
func (l *Log) Sync() error { return l.use(l.sync) }

func (l *Log) sync() error {
	if !l.unsynced {
		return nil
	}
	l.unsynced = false
	return l.editFile(l.tail().Number, disk.File.Sync)
}

func (l *Log) editFile(number uint64, edit func(disk.File) error) error {
	file, err := l.fs.Open(l.path(number))
	if err != nil {
		return err
	}
	return errors.Join(edit(file), file.Close())
}

// beginSegment syncs the last one first, so that only one can ever be torn.
func (l *Log) beginSegment() error {
	next := segment{Number: 1}
	if len(l.segments) > 0 {
		next.Number = l.tail().Number + l.tail().Records
	}
	if err := errors.Join(l.sync(), l.rest(), l.fs.MakeDir(l.dir)); err != nil {
		return err
	}
	if err := indexFormat.Save(l.fs, l.indexPath(), l.segments); err != nil {
		return err
	}
	file, err := l.fs.Create(l.path(next.Number))
	if err != nil {
		return err
	}
	l.segments = append(l.segments, next)
	return errors.Join(file.Close(), l.fs.SyncDir(l.dir))
}
