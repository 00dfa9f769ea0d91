package store

import (
	"slices"
	"sort"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/wal"
)

// entryIndex says where in the log each entry lies. It reaches back to the older
// checkpoint, or further for a Pin. After a restart it begins at the checkpoint that was
// loaded.
type entryIndex struct {
	mu sync.Mutex
	// before is the index of the entry that precedes locations[0].
	before    uint64
	locations []location
	// terms has the first known entry of each term. The first of them is at or before the
	// index before.
	terms []consensus.EntryID
}

// location is the place and size of an entry's record.
type location struct {
	segment      uint64
	offset, size uint32
}

func (r location) position() wal.Position {
	return wal.Position{Segment: r.segment, Offset: int64(r.offset)}
}

func (e *entryIndex) reset(after consensus.EntryID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.before, e.locations, e.terms = after.Index, nil, []consensus.EntryID{after}
}

// add records an entry, and forgets any that it replaces.
func (e *entryIndex) add(at consensus.EntryID, r location) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.locations = append(e.locations[:at.Index-e.before-1], r)
	for e.terms[len(e.terms)-1].Index >= at.Index {
		e.terms = e.terms[:len(e.terms)-1]
	}
	if e.terms[len(e.terms)-1].Term != at.Term {
		e.terms = append(e.terms, at)
	}
}

func (e *entryIndex) find(index uint64) (location, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if index <= e.before || index > e.before+uint64(len(e.locations)) {
		return location{}, false
	}
	return e.locations[index-e.before-1], true
}

// reach returns the lowest index such that the entries from it up to through take at most
// budget bytes.
func (e *entryIndex) reach(through uint64, budget int64) uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	for ; through > e.before; through-- {
		budget -= int64(e.locations[through-e.before-1].size)
		if budget < 0 {
			break
		}
	}
	return through + 1
}

func (e *entryIndex) dropBefore(first uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if first > e.before+1 {
		e.locations, e.before = slices.Clone(e.locations[first-e.before-1:]), first-1
		e.terms = e.terms[e.termOf(e.before):]
	}
}

// termOf returns the place in terms of the term that an entry belongs to.
func (e *entryIndex) termOf(index uint64) int {
	return sort.Search(len(e.terms), func(i int) bool { return e.terms[i].Index > index }) - 1
}

// Span implements consensus.Log.
func (s *Store) Span() (first, last uint64) {
	e := &s.entries
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.before + 1, e.before + uint64(len(e.locations))
}

// Term implements consensus.Log.
func (s *Store) Term(index uint64) (term uint64, known bool) {
	e := &s.entries
	e.mu.Lock()
	defer e.mu.Unlock()
	if index < e.before || index > e.before+uint64(len(e.locations)) {
		return 0, false
	}
	return e.terms[e.termOf(index)].Term, true
}

// Entry implements consensus.Log. Any goroutine may ask for a committed one.
func (s *Store) Entry(index uint64) (consensus.Entry, error) {
	s.payloads.reading.RLock()
	defer s.payloads.reading.RUnlock()
	r, found := s.entries.find(index)
	if !found {
		return consensus.Entry{}, consensus.ErrReleased
	}
	record, err := s.log.Read(r.position())
	if err != nil {
		return consensus.Entry{}, err
	}
	_, entry, err := s.parseRecord(r.position(), record)
	return entry, err
}
