package wal

import (
	"fmt"
	"sync"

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
	defer r.inUse.RUnlock()
	return disk.ReadFull(r.file, r.path, p, at.Offset)
}

// Path returns the name of a segment's file, for messages to an operator.
func (l *Log) Path(segment uint64) string { return l.files.path(segment) }

const maxOpenSegments = 32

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
}

func newReaders(files *directory) *readers {
	return &readers{files: files, open: map[uint64]*reader{}}
}

// acquire returns a reader with inUse held for reading.
func (rs *readers) acquire(id uint64) (*reader, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.open[id]
	if r == nil {
		r = &reader{path: rs.files.path(id)}
		if _, listed := rs.files.lookUp(id); !listed {
			return nil, fmt.Errorf("wal: %s is not part of the log", r.path)
		}
		var err error
		if r.file, err = rs.files.options.FS.Open(r.path); err != nil {
			return nil, err
		}
		for other := range rs.open { // Map order makes this a random eviction.
			if len(rs.open) < maxOpenSegments {
				break
			}
			rs.evict(other)
		}
		rs.open[id] = r
	}
	r.inUse.RLock()
	return r, nil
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

func (rs *readers) evict(id uint64) {
	r := rs.open[id]
	delete(rs.open, id)
	r.inUse.Lock()
	defer r.inUse.Unlock()
	_ = r.file.Close() // Nothing was written through it.
}
