package replica

// Leases, expiries and acks are never refused for lack of space, so on a full
// disk only a checkpoint can keep the log within bounds. The loop therefore keeps
// room for one, and takes one before the log can grow into that room.

// roomStep is how far the room that a checkpoint needs, or the log, may change
// before the loop looks at the disk again.
const roomStep = 32 << 10

// room is the loop's account of the disk's space, in bytes.
type room struct {
	// kept is what the node's guard keeps free for this replica's next checkpoint.
	kept int64
	// lookAt is the store's count of logged bytes at which to measure the disk.
	lookAt int64
}

func (l *loop) watchRoom() {
	l.keepRoom()
	u := &l.upkeep
	if l.store.Logged() < l.room.lookAt || u.running != nil || u.frozen != nil {
		return
	}
	l.room.lookAt = l.store.Logged() + max(roomStep, l.store.SegmentBytes()/16)
	nextCheckpoint := max(l.checkpointRoom(), l.store.CheckpointBytes())
	if l.store.Cramped(u.load, l.Space.Volume().Free-nextCheckpoint) {
		u.thoroughPasses = max(u.thoroughPasses, 1)
	}
}

// keepRoom provides for two checkpoints, as one is written before the other goes.
// A message that nobody has touched takes a few bytes in each, but one that has
// been claimed on its own takes most of its weight. Long keys and properties can
// take more, which the size of the last checkpoint shows.
func (l *loop) keepRoom() {
	needed := 2 * max(l.upkeep.load.Weight, l.store.CheckpointBytes())
	if change := needed - l.room.kept; max(change, -change) > max(roomStep, needed/64) {
		l.room.kept = needed
		l.Space.KeepRoom(l.Dir, needed)
	}
}
