package wal_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// watchedLog records which of its files are evicted, and which are recycled.
type watchedLog struct {
	disk.FS
	t                *testing.T
	log              *wal.Log
	records          []wal.Position
	evicted, renamed []string
}

func newWatchedLog(t *testing.T) *watchedLog {
	w := &watchedLog{FS: disktest.New(), t: t}
	require.NoError(t, wal.Create(dir, options(w)))
	w.log, _ = open(t, w)
	return w
}

func (w *watchedLog) Evict(path string) bool {
	w.evicted = append(w.evicted, path)
	return true
}

func (w *watchedLog) Rename(from, to string) error {
	w.renamed = append(w.renamed, from)
	return w.FS.Rename(from, to)
}

// fillTo commits records until the log has reached a segment, and calls after for each.
func (w *watchedLog) fillTo(segment uint64, after func()) {
	for w.log.End().Segment < segment {
		w.records = append(w.records, commit(w.t, w.log, filler(len(w.records), 4000)))
		after()
	}
}

func (w *watchedLog) read(record int) {
	_, err := w.log.Read(w.records[record])
	require.NoError(w.t, err)
}

func (w *watchedLog) releaseAfter(kept uint64) {
	require.NoError(w.t, w.log.Release(w.log.End(), func(id uint64) bool { return id <= kept || id+3 > w.log.End().Segment }))
}

func (w *watchedLog) close() { require.NoError(w.t, w.log.Close()) }

func TestABacklogThatNobodyReadsKeepsOnlyItsHeadAndTailInMemory(t *testing.T) {
	w := newWatchedLog(t)
	w.fillTo(12, func() { w.read(len(w.records) - 1) }) // A follower reads only the tail.
	w.close()
	require.NotContains(t, w.evicted, wal.SegmentPath(dir, 1))
	require.Subset(t, w.evicted, []string{wal.SegmentPath(dir, 5), wal.SegmentPath(dir, 9)})
	require.True(t, w.log.MayBeEvicted(9))
	require.False(t, w.log.MayBeEvicted(10))
}

func TestABacklogThatIsBeingReadStaysInMemory(t *testing.T) {
	w := newWatchedLog(t)
	w.fillTo(12, func() { w.read(len(w.records) / 4) })
	w.close()
	require.Empty(t, w.evicted)
}

func TestTheTailStaysInMemoryThoughAShrinkSkipsAnID(t *testing.T) {
	w := newWatchedLog(t)
	w.fillTo(10, func() {})
	commit(t, w.log, filler(0, 40<<10)) // Segment 11 is prepared, and then dropped.
	require.NoError(t, w.log.Shrink())
	require.EqualValues(t, 12, w.log.End().Segment)
	commit(t, w.log, filler(0, 40<<10))
	w.close()
	require.Contains(t, w.evicted, wal.SegmentPath(dir, 9))
	require.NotContains(t, w.evicted, wal.SegmentPath(dir, 10))
}

func TestTrafficBesideAnIdleBacklogRecyclesOnlyFilesThatAreInMemory(t *testing.T) {
	w := newWatchedLog(t)
	w.fillTo(14, func() {})
	w.fillTo(30, func() { w.releaseAfter(8) })
	w.close()
	require.Contains(t, w.evicted, wal.SegmentPath(dir, 9))
	for _, path := range w.evicted {
		require.NotContains(t, w.renamed, path)
	}
	require.False(t, w.log.MayBeEvicted(14))
	require.Contains(t, w.renamed, wal.SegmentPath(dir, 20))
}
