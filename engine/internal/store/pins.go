package store

import (
	"math"
	"sync"
	"sync/atomic"
)

// Pin keeps the log from some entry on, for a reader that is behind. Compaction ignores a
// pin whose extra log would exceed its budget, and that reader then needs a snapshot.
type Pin struct {
	pins   *pins
	from   atomic.Uint64
	budget int64
	// files, if set, is a snapshot point that is being read. Its payload files are kept
	// whatever their size.
	files *checkpoint
}

type pins struct {
	mu  sync.Mutex
	all map[*Pin]struct{}
}

// Pin returns a pin on the entries from an index, which must be released.
func (s *Store) Pin(from uint64, budget int64) *Pin { return s.pins.add(from, budget, nil) }

func (ps *pins) add(from uint64, budget int64, files *checkpoint) *Pin {
	p := &Pin{pins: ps, budget: budget, files: files}
	p.from.Store(from)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.all == nil {
		ps.all = map[*Pin]struct{}{}
	}
	ps.all[p] = struct{}{}
	return p
}

// Move says which entry is needed next.
func (p *Pin) Move(from uint64) { p.from.Store(from) }

// Release may be called more than once.
func (p *Pin) Release() {
	p.pins.mu.Lock()
	defer p.pins.mu.Unlock()
	delete(p.pins.all, p)
}

// pinned returns the first entry that must stay in the log, and the snapshot points whose
// files must stay. The entries after the checkpoint kept stay in any case.
func (s *Store) pinned(kept *checkpoint, room int64) (first uint64, points []*checkpoint) {
	s.pins.mu.Lock()
	defer s.pins.mu.Unlock()
	through := kept.progress.Applied.Index
	first = through + 1
	for p := range s.pins.all {
		if from := p.from.Load(); from < first && from >= s.entries.reach(through, min(p.budget, room)) {
			first = from
		}
		if p.files != nil {
			points = append(points, p.files)
		}
	}
	return first, points
}

// earliest returns the first entry that any pin asks for, or 0 if a pin keeps payload
// files.
func (ps *pins) earliest() uint64 {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	earliest := uint64(math.MaxUint64)
	for p := range ps.all {
		earliest = min(earliest, p.from.Load())
		if p.files != nil {
			return 0
		}
	}
	return earliest
}
