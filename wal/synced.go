package wal

// A record proves that those before its last sync were durable, but nothing in
// a segment can prove that of the last records: wiped whole, they look like
// space that was never written. So the manifest, which is another file, is told
// from time to time how far the open segment is synced. Open takes a log that
// ends before that for damaged.
//
// The manifest is only ever told of a finished sync, and a segment's records are
// never taken back, so no crash can leave the manifest ahead of a sound log.

// Synced returns the end of the durable records in the open segment, or the
// zero Position if it has none.
func (l *Log) Synced() Position {
	if l.active.synced == segmentHeaderSize {
		return Position{}
	}
	return Position{Segment: l.active.ID, Offset: l.active.synced}
}

// RecordSynced saves a position that Synced has returned, so that Open reports
// the loss of any record before it. It costs two syncs, which no commit waits for.
func (l *Log) RecordSynced(end Position) error {
	d := l.files
	d.changing.Lock()
	defer d.changing.Unlock()
	return d.save(d.edit(func(m *manifest) {
		// A segment that has been closed since has its End, which says more.
		if s := m.find(end.Segment); s != nil && s.End == 0 {
			s.Synced = max(s.Synced, end.Offset)
		}
	}))
}

// InterruptedSince reports whether a run of the log has ended without a Close,
// in the given segment or a later one. The last records of such a run may be
// missing with no sign of it.
func (l *Log) InterruptedSince(segment uint64) bool {
	l.files.mu.Lock()
	defer l.files.mu.Unlock()
	return segment < l.files.manifest.ResumedAt
}
