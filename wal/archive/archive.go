// Package archive is long-term storage for a log's entries. It holds compressed chunks,
// each covering a range of positions. Chunks are appended in the background, read in
// order and trimmed from the front.
//
// Invariant: once Sync returns nil, every later scan yields each position appended before
// it, once and in order, or reports it as lost. Damage loses chunks, but never makes the
// archive unusable.
//
// The segment files belong to github.com/tidwall/wal, and this package makes up for what
// that library lacks:
//
//   - It has no checksums, so each chunk carries its own.
//   - It does not open after a torn write, so the torn tail is cut off first.
//   - It syncs no directory and trims by rewriting a segment, so this package creates and
//     removes segments while the library is closed.
//   - Its reads race with each other, so every call to it is made under one mutex.
package archive

import (
	"errors"
	"fmt"
	"math"
	"sync"

	tidwall "github.com/tidwall/wal"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// ErrClosed reports a call after Close.
var ErrClosed = errors.New("the archive is closed")

// Log is a directory of chunks. It is safe for concurrent use.
type Log struct {
	dir string
	fs  crypt.Files

	mu sync.Mutex
	// segments is oldest first. Only the last can be empty or unsynced.
	segments []segment
	// loaded is set while segments matches the disk. A failure clears it, so that the
	// next call reads the directory again.
	loaded   bool
	unsynced bool
	library  *tidwall.Log // nil while idle
	closed   bool
	// copies counts the calls of Copy in progress.
	copies int
}

// Segment is a file of chunks with no position missing between them.
type Segment struct {
	Span
	Bytes int64 `json:"bytes"`
}

type segment struct {
	Segment
	// Number is the library's index of the segment's first record, and names the file.
	Number  uint64 `json:"number"`
	Records uint64 `json:"records"`
}

// New returns the log in dir. It reads nothing yet, and the first Append makes the
// directory. The library goes straight to the operating system, so fs.IsOS must be true.
// A call that meets a newer release's format fails with disk.ErrUnknownFormat, and
// changes nothing.
func New(dir string, fs crypt.Files) *Log { return &Log{dir: dir, fs: fs} }

// use runs one operation under the mutex, after loading the log if that is needed.
func (l *Log) use(operation func() error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	if !l.loaded {
		err = l.load()
	}
	if err == nil {
		err = operation()
	}
	l.loaded = err == nil
	if err != nil {
		_ = l.closeLibrary() // The first error is the one that explains.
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

// Idle closes the log's open file and drops the segments that it caches in memory. The
// next call opens them again.
func (l *Log) Idle() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closeLibrary()
}

// Close ends the use of the directory, which may then be removed or opened by another Log.
// Later calls fail with ErrClosed, as even a read could create or truncate files there.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return l.closeLibrary()
}

func (l *Log) closeLibrary() (err error) {
	if l.library != nil {
		err, l.library = l.library.Close(), nil
	}
	return err
}

// Segments lists the segments that hold a chunk, oldest first.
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

// Append adds a chunk of at most 256 MiB, whose positions must come after all earlier
// ones. Positions that it skips read as lost. The chunk starts a new segment if it skips
// any, or if full returns true for the last segment.
func (l *Log) Append(span Span, data []byte, full func(Segment) bool) error {
	span.Keys = condense(span.Keys)
	r, err := compress(span, data)
	if err != nil {
		return err
	}
	return l.appendRecord(r, full)
}

func (l *Log) appendRecord(r record, full func(Segment) bool) error {
	span, raw := r.Span, r.encode(l.fs.Keys)
	return l.use(func() error {
		last := l.last()
		if span.First <= last || span.Last < span.First {
			return fmt.Errorf("archive: positions %d to %d cannot follow %d", span.First, span.Last, last)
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

// last returns the highest position stored. The final segment may be empty, so it looks
// at two.
func (l *Log) last() (position uint64) {
	for _, s := range l.segments[max(0, len(l.segments)-2):] {
		position = max(position, s.Last)
	}
	return position
}

// Sync makes every chunk durable.
func (l *Log) Sync() error { return l.use(l.sync) }

func (l *Log) sync() error {
	if !l.unsynced {
		return nil
	}
	l.unsynced = false
	return disk.WithFile(l.fs, l.path(l.tail().Number), disk.File.Sync)
}

// beginSegment starts an empty segment. It syncs the previous one first, so that only the
// last segment can ever be torn.
func (l *Log) beginSegment() error {
	next := segment{Number: 1}
	if len(l.segments) > 0 {
		next.Number = l.tail().Number + l.tail().Records
	}
	if err := l.sync(); err != nil {
		return err
	}
	if err := l.closeLibrary(); err != nil {
		return err
	}
	if err := l.fs.MakeDir(l.dir); err != nil {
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
