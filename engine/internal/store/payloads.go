package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// table says which file holds each payload. Payloads are logged in the order of
// their Seq and packs keep that order, so each file covers a range of its own.
type table struct {
	mu      sync.Mutex
	sources []*source
	// reading is held by readers, so that a file that has left the table is
	// not removed or reused under them.
	reading sync.RWMutex
	closed  bool
}

// source is a segment or a pack, and covers from first up to the next source.
type source struct {
	first event.Seq

	segment uint64
	blocks  []block

	packNumber uint64
	packed     int64 // the bytes put in, before compression
	pack       *snapshot.Pack

	// These are what the last checkpoint found, and are not stored.
	sparse, damaged bool
}

func (s *source) isPack() bool { return s.packNumber != 0 }

// block is the payloads of one entry.
type block struct {
	first  event.Seq
	start  uint32
	offset uint32
}

func (t *table) add(segment uint64, b block) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.sources) == 0 || t.sources[len(t.sources)-1].segment != segment {
		t.sources = append(t.sources, &source{first: b.first, segment: segment})
	}
	last := t.sources[len(t.sources)-1]
	last.blocks = append(last.blocks, b)
}

// freeze copies the last source, the only one that can still grow.
func (t *table) freeze() []*source {
	t.mu.Lock()
	defer t.mu.Unlock()
	frozen := slices.Clone(t.sources)
	if last := len(frozen) - 1; last >= 0 {
		frozen[last] = new(*frozen[last])
	}
	return frozen
}

func (t *table) replace(edit func([]*source) []*source) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sources = edit(t.sources)
}

// sourceOf returns the place of the source that covers seq, or -1.
func sourceOf(sources []*source, seq event.Seq) int {
	return sort.Search(len(sources), func(i int) bool { return sources[i].first > seq }) - 1
}

// extent is payloads that lie back to back in a file, or one in a pack.
type extent struct {
	count int
	at    wal.Position
	pack  *snapshot.Pack
	found bool
}

// locate finds the first of refs, and as many after it as one read can fetch.
func (t *table) locate(refs []event.PayloadRef) extent {
	t.mu.Lock()
	defer t.mu.Unlock()
	ref, place := refs[0], sourceOf(t.sources, refs[0].Seq)
	if place < 0 {
		return extent{count: 1}
	}
	s := t.sources[place]
	if s.isPack() {
		return extent{count: 1, pack: s.pack, found: s.pack != nil}
	}
	next, end := sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].first > ref.Seq }), ^event.Seq(0)
	if next == 0 {
		return extent{count: 1}
	}
	if next < len(s.blocks) {
		end = s.blocks[next].first
	} else if place+1 < len(t.sources) {
		end = t.sources[place+1].first
	}
	count := 1
	for count < len(refs) && refs[count].Seq == ref.Seq+event.Seq(count) && refs[count].Seq < end {
		count++
	}
	b := s.blocks[next-1]
	offset := int64(b.offset) + int64(ref.Start-b.start) + event.PayloadOverhead*int64(ref.Seq-b.first)
	return extent{count: count, at: wal.Position{Segment: s.segment, Offset: offset}, found: true}
}

func storedBytes(refs []event.PayloadRef) (bytes int) {
	for _, ref := range refs {
		bytes += event.PayloadOverhead + int(ref.Size)
	}
	return bytes
}

// ReadPayloads calls got for each of refs in turn, with its verified payload or
// the reason that there is none. The payloads lie in buffer, which it grows as
// needed and returns.
func (s *Store) ReadPayloads(refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte {
	return s.readFrom(&s.payloads, refs, buffer, got)
}

// ErrClosed reports a read from a replica that has stopped.
var ErrClosed = errors.New("the spool's files are closed")

var errNoFile = errors.New("no file holds the payload")

// IsLost tells a payload that is damaged or missing from a read that failed, and
// may work when it is tried again.
func IsLost(err error) bool {
	return IsDamage(err) || errors.Is(err, errNoFile) || errors.Is(err, snapshot.ErrNoKey) || errors.Is(err, fs.ErrNotExist)
}

func (s *Store) readFrom(sources *table, refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte {
	s.payloads.reading.RLock()
	defer s.payloads.reading.RUnlock()
	buffer = slices.Grow(buffer[:0], storedBytes(refs))
	free := buffer[:cap(buffer)]
	for i := 0; i < len(refs); {
		where := sources.locate(refs[i:])
		run := refs[i : i+where.count]
		size := storedBytes(run)
		s.readExtent(where, run, free[:size], func(payload []byte, err error) {
			got(i, payload, err)
			i++
		})
		free = free[size:]
	}
	return buffer
}

func (s *Store) readExtent(where extent, refs []event.PayloadRef, stored []byte, got func([]byte, error)) {
	switch {
	case s.payloads.closed:
		for range refs {
			got(nil, ErrClosed)
		}
	case !where.found:
		got(nil, fmt.Errorf("%s: %w of message %d", s.dir, errNoFile, refs[0].Seq))
	case where.pack != nil:
		payload, err := where.pack.Get(uint64(refs[0].Seq))
		if err == nil && len(payload) != int(refs[0].Size) {
			err = &disk.DamageError{Path: s.dir, Reason: fmt.Sprintf("the packed payload of message %d has the wrong size", refs[0].Seq)}
		}
		n := copy(stored, payload) // The pack's cache keeps the original.
		got(stored[:n:n], err)
	default:
		readErr := s.log.ReadAt(stored, where.at)
		for _, ref := range refs {
			size, err := event.PayloadOverhead+int(ref.Size), readErr
			payload, intact := event.OpenPayload(ref.Seq, stored[:size])
			if err == nil && !intact {
				err = &disk.DamageError{Path: s.log.Path(where.at.Segment), Offset: where.at.Offset, Reason: "a payload fails its checksum"}
			}
			got(payload, err)
			stored, where.at.Offset = stored[size:], where.at.Offset+int64(size)
		}
	}
}
