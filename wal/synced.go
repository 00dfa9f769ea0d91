package wal

// Synced returns the end of the durable records in the open segment, or the
// zero Position if it has none.
func (l *Log) Synced() Position {
	if l.active.synced == segmentHeaderSize {
		return Position{}
	}
	return Position{Segment: l.active.ID, Offset: l.active.synced}
}

// RecordSynced saves in the manifest a position that Synced has returned, so that Open
// reports the loss of any record before it.
//
// Nothing in a segment can vouch for its last records: if the disk wipes them, they look
// like space that was never written. Only another file can say that they existed. The
// position is that of a finished sync, and records are never taken back, so no crash can
// leave the manifest ahead of an undamaged log.
//
// It costs two syncs, which no commit waits for.
func (l *Log) RecordSynced(end Position) error {
	d := l.files
	d.changing.Lock()
	defer d.changing.Unlock()
	return d.save(d.edit(func(m *manifest) {
		// If the segment has been closed meanwhile, its End covers these records.
		if s := m.find(end.Segment); s != nil && s.End == 0 {
			s.Synced = max(s.Synced, end.Offset)
		}
	}))
}

// InterruptedSince reports whether the log has stopped without a Close, in the given
// segment or a later one. The last records before such a crash may be missing without a
// trace.
func (l *Log) InterruptedSince(segment uint64) bool {
	l.files.mu.Lock()
	defer l.files.mu.Unlock()
	return segment < l.files.manifest.ResumedAt
}
