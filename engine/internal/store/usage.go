package store

import "sync/atomic"

const (
	// recordOverhead is about what the framing adds to an entry.
	recordOverhead = 28
	// minEntryCost stands for the row that each entry takes in memory.
	minEntryCost = 128
	// tidyFloor is the waste that an idle spool is allowed.
	tidyFloor = 1 << 20
)

// usage is what decides when a checkpoint is worth its cost. All are bytes.
type usage struct {
	logged, loggedAtCut atomic.Int64
	liveAtCut           atomic.Int64
	// reclaimable is what the last checkpoint had to leave for the next.
	reclaimable atomic.Int64
	// pinned would be reclaimable, once no pin is at or before pinnedThrough.
	pinned        atomic.Int64
	pinnedThrough atomic.Uint64
	shrunkAt      int64
	// checkpoint is the size of the current checkpoint's file.
	checkpoint atomic.Int64
}

// noteUnneeded keeps what is pinned from making one checkpoint after another due in vain.
func (u *usage) noteUnneeded(checkpointAt uint64, bytes int64, earliestPin uint64) {
	var pinned int64
	if earliestPin <= checkpointAt {
		pinned, bytes = bytes, 0
	}
	u.reclaimable.Store(bytes)
	u.pinnedThrough.Store(checkpointAt)
	u.pinned.Store(pinned)
}

func (s *Store) unpinned() int64 {
	if bytes := s.usage.pinned.Load(); bytes > 0 && s.pins.earliest() > s.usage.pinnedThrough.Load() {
		return bytes
	}
	return 0
}

// Load is the size of the live state.
type Load struct {
	PayloadBytes int64
	// Weight is what a checkpoint costs, so spacing them by it bounds their
	// share of the work however large the backlog grows.
	Weight int64
}

// changed is the log that a restart would replay, plus the payloads that have died.
func (u *usage) changed(load Load) int64 {
	return u.logged.Load() - u.loggedAtCut.Load() + max(0, u.liveAtCut.Load()-load.PayloadBytes)
}

// CheckpointDue reports whether a checkpoint pays, however busy the spool is.
func (s *Store) CheckpointDue(load Load) bool {
	threshold := max(2*s.options.SegmentBytes, load.Weight)
	return s.usage.changed(load) > threshold || s.usage.reclaimable.Load() > 3*threshold
}

// Wasteful reports whether a checkpoint pays when the spool is idle or the
// disk is nearly full.
func (s *Store) Wasteful(load Load) bool {
	return s.usage.changed(load)+s.usage.reclaimable.Load()+s.unpinned() > max(min(tidyFloor, s.options.SegmentBytes), load.Weight)
}

// Cramped reports whether the log since the last checkpoint is large beside the
// spare space on the disk, so that the next checkpoint cannot wait until it pays.
func (s *Store) Cramped(load Load, spare int64) bool {
	return s.usage.changed(load) > max(min(tidyFloor, s.options.SegmentBytes), spare/4)
}

// CheckpointBytes returns the size of the last checkpoint.
func (s *Store) CheckpointBytes() int64 { return s.usage.checkpoint.Load() }

func (s *Store) measureCheckpoint() {
	s.usage.checkpoint.Store(s.fileSize(file{s.current.number, checkpointSuffix}, needs{}))
}

// SegmentBytes returns the size that segments grow to.
func (s *Store) SegmentBytes() int64 { return s.options.SegmentBytes }

// Logged returns a count that rises with every entry.
func (s *Store) Logged() int64 { return s.usage.logged.Load() }

// Swollen reports whether the log has had the traffic to set much space aside.
func (s *Store) Swollen() bool { return s.usage.logged.Load()-s.usage.shrunkAt > tidyFloor/4 }

// Shrink closes the active segment, so that a checkpoint can free it, and gives
// back the space set aside for traffic.
func (s *Store) Shrink() error {
	s.usage.shrunkAt = s.usage.logged.Load()
	return s.log.Shrink()
}
