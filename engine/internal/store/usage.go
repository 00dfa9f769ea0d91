package store

import "sync/atomic"

const (
	// recordOverhead is about what the framing adds to an entry.
	recordOverhead = 28
	// minEntryCost is the least that an entry counts as, for the memory that indexing it
	// takes.
	minEntryCost = 128
	// minWasteBytes is the waste below which an idle spool is not compacted.
	minWasteBytes = 1 << 20
)

// usage holds the byte counts that decide when a checkpoint is worth its cost.
type usage struct {
	// logged counts all committed log since the store opened. loggedAtCheckpoint and
	// liveAtCheckpoint are that count, and the live payloads, at the last checkpoint.
	logged, loggedAtCheckpoint atomic.Int64
	liveAtCheckpoint           atomic.Int64
	// reclaimable is what the last checkpoint left for the next to free.
	reclaimable atomic.Int64
	// pinned becomes reclaimable once no pin is at or before the entry pinnedThrough.
	pinned        atomic.Int64
	pinnedThrough atomic.Uint64
	// shrunkAt is logged as of the last Shrink.
	shrunkAt int64
	// checkpoint is the size of the current checkpoint's file.
	checkpoint atomic.Int64
}

// noteUnneeded records the bytes that a checkpoint left unfreed. If a pin may be what
// keeps them, they do not count as reclaimable yet: otherwise they would make one
// checkpoint after another due, and none could free them.
func (u *usage) noteUnneeded(checkpointAt uint64, bytes int64, earliestPin uint64) {
	var pinned int64
	if earliestPin <= checkpointAt {
		pinned, bytes = bytes, 0
	}
	u.reclaimable.Store(bytes)
	u.pinnedThrough.Store(checkpointAt)
	u.pinned.Store(pinned)
}

// unpinned returns the pinned bytes if their pins have since moved on.
func (s *Store) unpinned() int64 {
	if bytes := s.usage.pinned.Load(); bytes > 0 && s.pins.earliest() > s.usage.pinnedThrough.Load() {
		return bytes
	}
	return 0
}

// LiveSize is the size of the live state.
type LiveSize struct {
	PayloadBytes int64
	// Weight estimates the size of a checkpoint. Waiting for at least that much change
	// between two keeps their share of the work bounded, however large the backlog grows.
	Weight int64
}

// changed is the log that a restart would replay, plus the payloads that have died.
func (u *usage) changed(load LiveSize) int64 {
	return u.logged.Load() - u.loggedAtCheckpoint.Load() + max(0, u.liveAtCheckpoint.Load()-load.PayloadBytes)
}

// CheckpointDue reports whether a checkpoint is worth its cost even on a busy spool.
func (s *Store) CheckpointDue(load LiveSize) bool {
	threshold := max(2*s.options.SegmentBytes, load.Weight)
	return s.usage.changed(load) > threshold || s.usage.reclaimable.Load() > 3*threshold
}

// NeedsCompaction reports whether a checkpoint is worth its cost on an idle spool or a
// nearly full disk.
func (s *Store) NeedsCompaction(load LiveSize) bool {
	return s.usage.changed(load)+s.usage.reclaimable.Load()+s.unpinned() > max(min(minWasteBytes, s.options.SegmentBytes), load.Weight)
}

// CheckpointUrgent reports whether the log is growing into the disk's spare space, so
// that a checkpoint must come before it is otherwise worth its cost.
func (s *Store) CheckpointUrgent(load LiveSize, spare int64) bool {
	return s.usage.changed(load) > max(min(minWasteBytes, s.options.SegmentBytes), spare/4)
}

// CheckpointBytes returns the size of the last checkpoint.
func (s *Store) CheckpointBytes() int64 { return s.usage.checkpoint.Load() }

func (s *Store) measureCheckpoint() {
	s.usage.checkpoint.Store(s.fileSize(file{s.current.number, checkpointSuffix}))
}

// SegmentBytes returns the size that segments grow to.
func (s *Store) SegmentBytes() int64 { return s.options.SegmentBytes }

// Logged returns a count that rises with every entry.
func (s *Store) Logged() int64 { return s.usage.logged.Load() }

// NeedsShrink reports whether the log has had enough traffic since the last Shrink to
// have set much space aside.
func (s *Store) NeedsShrink() bool { return s.usage.logged.Load()-s.usage.shrunkAt > minWasteBytes/4 }

// Shrink closes the active segment, so that a checkpoint can free it, and gives
// back the space set aside for traffic.
func (s *Store) Shrink() error {
	s.usage.shrunkAt = s.usage.logged.Load()
	return s.log.Shrink()
}
