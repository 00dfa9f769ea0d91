package wal_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

type evictions struct {
	disk.FS
	paths []string
}

func (e *evictions) Evict(path string) { e.paths = append(e.paths, path) }

// evictedWhile fills a log up to its 12th segment, and calls between with each record so far.
func evictedWhile(t *testing.T, between func(log *wal.Log, records []wal.Position)) []string {
	fs := &evictions{FS: disktest.New()}
	require.NoError(t, wal.Create(dir, options(fs)))
	log, _ := open(t, fs)
	var records []wal.Position
	for log.End().Segment < 12 {
		records = append(records, commit(t, log, filler(len(records), 4000)))
		between(log, records)
	}
	require.NoError(t, log.Close())
	return fs.paths
}

func TestABacklogThatNobodyReadsKeepsOnlyItsHeadAndTailInMemory(t *testing.T) {
	evicted := evictedWhile(t, func(log *wal.Log, records []wal.Position) {
		_, err := log.Read(records[len(records)-1]) // A follower, or a queue that keeps up.
		require.NoError(t, err)
	})
	require.NotContains(t, evicted, wal.SegmentPath(dir, 2))
	require.Subset(t, evicted, []string{wal.SegmentPath(dir, 5), wal.SegmentPath(dir, 9)})
	require.NotContains(t, evicted, wal.SegmentPath(dir, 10))
}

func TestABacklogThatIsBeingReadStaysInMemory(t *testing.T) {
	require.Empty(t, evictedWhile(t, func(log *wal.Log, records []wal.Position) {
		_, err := log.Read(records[len(records)/4])
		require.NoError(t, err)
	}))
}

func TestAShortLogStaysInMemory(t *testing.T) {
	require.Empty(t, evictedWhile(t, func(log *wal.Log, _ []wal.Position) {
		require.NoError(t, log.Release(log.End(), func(uint64) bool { return false }))
	}))
}
