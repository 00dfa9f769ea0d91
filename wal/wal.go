package wal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	// MaxRecordBytes is the size of the largest record.
	MaxRecordBytes = 256 << 20

	minSegmentBytes     = 64 << 10
	defaultSegmentBytes = 32 << 20
	// The active segment grows past its planned size while the next one cannot be made.
	// At segmentCeiling appends fail instead, which keeps every offset within 32 bits.
	segmentCeiling = 1 << 30
	// maxCopiedBytes is the largest last part that Append copies into its buffer. A
	// larger one is cheaper to write with a system call of its own.
	maxCopiedBytes = 128 << 10
)

// ErrFailed wraps the error that stopped a Log for good. After a failed sync the kernel
// may have dropped the unwritten pages, so a second sync could succeed without storing
// them.
var ErrFailed = errors.New("the log has stopped")

// Options configure a Log. The zero value is ready to use.
type Options struct {
	// FS holds the files (default disk.OS).
	FS disk.FS
	// SegmentBytes is the size that segments grow to with traffic, from
	// 64 KiB. It is at most 32 MiB, which is the default.
	SegmentBytes int64
}

func (o Options) withDefaults() Options {
	if o.FS == nil {
		o.FS = disk.OS()
	}
	if o.SegmentBytes == 0 {
		o.SegmentBytes = defaultSegmentBytes
	}
	o.SegmentBytes = min(max(o.SegmentBytes, minSegmentBytes), defaultSegmentBytes)
	return o
}

// Position is the place of a record's first byte. Adding to Offset moves
// within the record. The zero Position comes before every record.
type Position struct {
	Segment uint64
	Offset  int64
}

// Log is an open log.
type Log struct {
	files   *directory
	readers *readers
	torn    *TornWrite

	active  *segmentWriter
	next    chan preparation // nil until the next segment is asked for
	scratch []byte
	failure error
}

type preparation struct {
	segment *segmentWriter
	err     error
}

// Open recovers the log in dir and calls visit for each record from the given position
// on. The record is only valid during the call.
//
// Open drops a torn last write, which TornWrite then describes. It reports damage as a
// *disk.DamageError. Damage, or an error from visit, leaves the files untouched.
func Open(dir string, options Options, from Position, visit func(Position, []byte) error) (*Log, error) {
	resume, err := Replay(dir, options, from, visit)
	if err != nil {
		return nil, err
	}
	return resume()
}

// Replay does the part of Open that only reads. Calling resume does the rest: it repairs
// the log and opens it for writing. A program with several logs can thus check all of
// them before it changes any.
func Replay(dir string, options Options, from Position, visit func(Position, []byte) error) (resume func() (*Log, error), err error) {
	files, err := loadDirectory(dir, options.withDefaults())
	if err != nil {
		return nil, err
	}
	found, err := readLog(files, from, visit)
	if err != nil {
		return nil, err
	}
	return func() (*Log, error) {
		if err := found.repair(); err != nil {
			return nil, err
		}
		active, err := files.prepare(minSegmentBytes)
		if err != nil {
			return nil, err
		}
		return &Log{files: files, readers: newReaders(files), torn: found.torn, active: active}, nil
	}, nil
}

// TornWrite returns what Open dropped from the end of the log, or nil.
func (l *Log) TornWrite() *TornWrite { return l.torn }

// Append writes the parts as one record, which is durable after the next Sync.
// After an error other than ErrFailed the log is as it was, and the next Append
// takes the place of whatever fragment was written.
func (l *Log) Append(parts ...[]byte) (Position, error) {
	if l.failure != nil {
		return Position{}, l.failure
	}
	var uncopied []byte
	if last := len(parts) - 1; last >= 0 && len(parts[last]) > maxCopiedBytes {
		parts, uncopied = parts[:last], parts[last]
	}
	record := slices.Grow(l.scratch[:0], recordHeaderSize)[:recordHeaderSize]
	for _, part := range parts {
		record = append(record, part...)
	}
	if cap(record) <= 2*maxCopiedBytes {
		l.scratch = record
	}
	size := len(record) + len(uncopied) - recordHeaderSize
	if size == 0 || size > MaxRecordBytes {
		return Position{}, fmt.Errorf("wal: a record of %d bytes is outside 1 to %d", size, MaxRecordBytes)
	}
	if err := l.makeRoom(int64(recordHeaderSize + size)); err != nil {
		return Position{}, err
	}
	position := l.End()
	return position, l.active.write(record, uncopied)
}

// Sync makes every appended record durable.
func (l *Log) Sync() error {
	if l.failure == nil {
		l.stopOn(l.active.sync())
	}
	return l.failure
}

func (l *Log) stopOn(err error) {
	if err != nil {
		l.failure = fmt.Errorf("%w: %w", ErrFailed, err)
	}
}

// End returns a position after every record so far and before every later one.
func (l *Log) End() Position {
	return Position{Segment: l.active.ID, Offset: l.active.offset + recordHeaderSize}
}

// makeRoom moves on to the next segment if a record does not fit in the active one.
//
// The next segment is prepared in the background from the time that the active one is
// half full. If it is not ready, or could not be made, the active segment grows instead,
// so that a commit does not wait for it. Only a segment that has grown to twice the full
// size waits.
func (l *Log) makeRoom(recordBytes int64) error {
	needed := l.active.offset + recordBytes + recordHeaderSize
	if l.next == nil && needed > l.active.Size/2 {
		l.next = make(chan preparation, 1)
		go func(ready chan<- preparation, active uint64, size int64) {
			l.files.advanceTail(active) // This comes first, so that the next segment gets any pages that it frees.
			segment, err := l.files.prepare(size)
			ready <- preparation{segment, err}
		}(l.next, l.active.ID, 4*max(l.active.Size, needed))
	}
	overdue := l.active.offset > 2*l.files.options.SegmentBytes
	if needed <= l.active.Size || (len(l.next) == 0 && !overdue) {
		return nil
	}
	next := <-l.next
	if next.err != nil {
		l.next = nil
		if needed > segmentCeiling {
			return next.err
		}
		return nil
	}
	if err := l.rollTo(next.segment); err != nil {
		l.next <- next
		return err
	}
	l.next = nil
	return nil
}

// rollTo closes the active segment and makes next the active one. It syncs the end record
// first, because recovery takes any record in a later segment as proof that this whole
// segment was durable.
func (l *Log) rollTo(next *segmentWriter) error {
	end := l.active.offset
	if err := l.active.writeEndRecord(); err != nil {
		return err
	}
	if err := l.Sync(); err != nil {
		return err
	}
	l.files.noteEnd(l.active.ID, end)
	_ = l.active.file.Close() // Synced above: closing has nothing left to report.
	l.active = next
	return nil
}

// Shrink frees the disk space that the log set aside for heavy traffic: spare files and
// the unused tail of the active segment. The log goes on in a new, small segment.
func (l *Log) Shrink() error {
	if l.failure != nil {
		return l.failure
	}
	if l.active.offset == segmentHeaderSize && l.active.Size == minSegmentBytes {
		return l.files.trim()
	}
	if err := l.dropNext(); err != nil {
		return err
	}
	return l.rollToSmall()
}

func (l *Log) rollToSmall() error {
	small, err := l.files.prepare(minSegmentBytes)
	if err != nil {
		return err
	}
	if err := l.rollTo(small); err != nil {
		l.next = make(chan preparation, 1)
		l.next <- preparation{segment: small}
		return err
	}
	return l.files.trim()
}

// dropNext gives up the segment that is being prepared, if there is one. It stays listed
// as closed and empty until the next trim.
func (l *Log) dropNext() error {
	if l.next == nil {
		return nil
	}
	next := (<-l.next).segment
	l.next = nil
	if next == nil {
		return nil
	}
	l.files.noteEnd(next.ID, segmentHeaderSize)
	return next.file.Close()
}

// Segment describes one of a log's files.
type Segment struct {
	ID    uint64
	Bytes int64
}

// Segments lists the log's files, oldest first.
func (l *Log) Segments() []Segment { return l.files.list() }

// Release frees the segments before the given position, after which Open cannot start
// earlier than that. A segment for which keep returns true is not freed, and can still be
// read by position. No read of a freed segment may be under way.
func (l *Log) Release(before Position, keep func(segment uint64) bool) error {
	l.readers.closeIf(func(id uint64) bool { return id < before.Segment && !keep(id) })
	return l.files.release(before.Segment, keep)
}

// Close syncs the log and records its end in the manifest, so that the next Open cannot
// mistake damage to the last records for a torn write.
func (l *Log) Close() error {
	l.readers.closeIf(func(uint64) bool { return true })
	if l.active == nil { // It is from Salvage.
		return nil
	}
	dropErr := l.dropNext()
	err := errors.Join(dropErr, l.Sync()) // The records are worth syncing whatever else failed.
	if err == nil {
		l.files.noteEnd(l.active.ID, l.active.offset)
		err = l.files.trim()
	}
	l.stopOn(errors.New("it is closed"))
	return errors.Join(err, l.active.file.Close())
}
