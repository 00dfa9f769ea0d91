package store

import (
	"slices"
	"sort"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/wal"
)

// entries says where in the log each entry lies. It reaches back to the older
// checkpoint, or after a start to the one that was loaded.
type entries struct {
	mu sync.Mutex
	// before is the index that precedes the first row.
	before uint64
	rows   []row
	// terms has the first known entry of each term, starting at or ahead of before.
	terms []consensus.Mark
}

// row is one record.
type row struct {
	segment      uint64
	offset, size uint32
}

func (r row) position() wal.Position {
	return wal.Position{Segment: r.segment, Offset: int64(r.offset)}
}

func (e *entries) reset(after consensus.Mark) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.before, e.rows, e.terms = after.Index, nil, []consensus.Mark{after}
}

func (e *entries) add(at consensus.Mark, r row) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rows = append(e.rows[:at.Index-e.before-1], r)
	for e.terms[len(e.terms)-1].Index >= at.Index {
		e.terms = e.terms[:len(e.terms)-1]
	}
	if e.terms[len(e.terms)-1].Term != at.Term {
		e.terms = append(e.terms, at)
	}
}

func (e *entries) find(index uint64) (row, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if index <= e.before || index > e.before+uint64(len(e.rows)) {
		return row{}, false
	}
	return e.rows[index-e.before-1], true
}

// reach returns the earliest index from which the entries through a given one fit a budget.
func (e *entries) reach(through uint64, budget int64) uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	for ; through > e.before; through-- {
		budget -= int64(e.rows[through-e.before-1].size)
		if budget < 0 {
			break
		}
	}
	return through + 1
}

func (e *entries) dropBefore(first uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if first > e.before+1 {
		e.rows, e.before = slices.Clone(e.rows[first-e.before-1:]), first-1
		e.terms = e.terms[e.runOf(e.before):]
	}
}

func (e *entries) runOf(index uint64) int {
	return sort.Search(len(e.terms), func(i int) bool { return e.terms[i].Index > index }) - 1
}

// Span implements consensus.Log.
func (s *Store) Span() (first, last uint64) {
	e := &s.entries
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.before + 1, e.before + uint64(len(e.rows))
}

// Term implements consensus.Log.
func (s *Store) Term(index uint64) (term uint64, known bool) {
	e := &s.entries
	e.mu.Lock()
	defer e.mu.Unlock()
	if index < e.before || index > e.before+uint64(len(e.rows)) {
		return 0, false
	}
	return e.terms[e.runOf(index)].Term, true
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
	_, entry, err := parseRecord(record)
	return entry, err
}
