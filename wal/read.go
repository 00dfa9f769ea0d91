package wal

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Read returns the record at a position that Append or Open gave, verified.
func (l *Log) Read(at Position) ([]byte, error) {
	start := at.Offset - recordHeaderSize
	raw := make([]byte, recordHeaderSize)
	if err := l.ReadAt(raw, Position{Segment: at.Segment, Offset: start}); err != nil {
		return nil, err
	}
	s, _ := l.files.lookUp(at.Segment)
	if header, valid := s.parseHeader(raw, start); valid {
		body := make([]byte, header.length)
		if err := l.ReadAt(body, at); err != nil {
			return nil, err
		}
		if s.bodySum(body) == header.bodySum {
			return body, nil
		}
	}
	return nil, &disk.DamageError{Path: l.Path(at.Segment), Offset: start, Reason: "a record fails its checksum"}
}

// ReadAt fills p with part of a record. The bytes are not verified, so that
// part needs a checksum of its own.
func (l *Log) ReadAt(p []byte, at Position) error {
	r, err := l.readers.acquire(at.Segment)
	if err != nil {
		return err
	}
	defer r.release()
	return disk.ReadFull(r.file, r.path, p, at.Offset)
}

// ReadUpTo is ReadAt for bytes that may reach past the end of the file. It is like an io.ReaderAt.
func (l *Log) ReadUpTo(p []byte, at Position) (int, error) {
	r, err := l.readers.acquire(at.Segment)
	if err != nil {
		return 0, err
	}
	defer r.release()
	return r.file.ReadAt(p, at.Offset)
}

// Path returns the name of a segment's file, for messages to an operator.
func (l *Log) Path(segment uint64) string { return l.files.path(segment) }

// maxOpenSegments is how many segments one log keeps open for reading.
const maxOpenSegments = 32

// keptOpen counts the segments that all logs keep open for reading, since they share the
// process's limit on open files.
var keptOpen atomic.Int64

// mayKeepAnotherOpen reports whether the logs together use less than a sixteenth of the
// process's limit on open files.
func mayKeepAnotherOpen() bool {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // Without it, the bound for each log stands.
	return uint64(keptOpen.Load()) < files.Cur/16
}

// readers keeps a bounded number of segments open for reading.
type readers struct {
	files *directory
	mu    sync.Mutex
	open  map[uint64]*reader
}

type reader struct {
	path  string
	file  disk.File
	inUse sync.RWMutex
	// kept is false for a reader that serves one read, and is then closed.
	kept bool
}

func (r *reader) release() {
	if r.kept {
		r.inUse.RUnlock()
	} else {
		_ = r.file.Close() // Nothing was written through it.
	}
}

func newReaders(files *directory) *readers {
	return &readers{files: files, open: map[uint64]*reader{}}
}

// acquire returns a reader, which the caller must release.
func (rs *readers) acquire(id uint64) (*reader, error) {
	rs.files.cache.noteUse(id)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.open[id]; r != nil {
		r.inUse.RLock()
		return r, nil
	}
	path := rs.files.path(id)
	if _, listed := rs.files.lookUp(id); !listed {
		return nil, fmt.Errorf("wal: %s is not part of the log", path)
	}
	// Evict before opening: a process that is out of files needs the one that this frees.
	kept := rs.makeRoom()
	file, err := rs.files.options.FS.Open(path)
	if err != nil {
		return nil, err
	}
	r := &reader{path: path, file: file, kept: kept}
	if kept {
		rs.open[id] = r
		keptOpen.Add(1)
		r.inUse.RLock()
	}
	return r, nil
}

// makeRoom reports whether one more segment can be kept open, and evicts one if that is
// what it takes. It returns false if other logs use up the limit and this one has nothing
// to evict.
func (rs *readers) makeRoom() bool {
	if len(rs.open) < maxOpenSegments && mayKeepAnotherOpen() {
		return true
	}
	for id := range rs.open { // Map order makes this a random eviction.
		rs.evict(id)
		return true
	}
	return false
}

func (rs *readers) closeIf(unwanted func(id uint64) bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for id := range rs.open {
		if unwanted(id) {
			rs.evict(id)
		}
	}
}

// evict closes a segment's file, once the reads in progress have finished with it.
func (rs *readers) evict(id uint64) {
	r := rs.open[id]
	delete(rs.open, id)
	keptOpen.Add(-1)
	r.inUse.Lock()
	defer r.inUse.Unlock()
	_ = r.file.Close() // Nothing was written through it.
}
