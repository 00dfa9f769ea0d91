package wal_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestAWriteThatFindsNoRoomGivesBackWhatItTook(t *testing.T) {
	log, fs := newLog(t)
	used := fs.Used()
	fs.SetCapacity(used + 1000)
	fs.Intercept(func(op disktest.Op) error {
		if op.Name == "create" { // The next segment would race for the room.
			return syscall.ENOSPC
		}
		return nil
	})
	_, err := log.Append([]byte(filler(1, 100_000)))
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.Equal(t, used, fs.Used())
}

func TestAReleasedSegmentThatIsTooSmallToReuseIsRemoved(t *testing.T) {
	log, fs := newLog(t)
	old := commit(t, log, "old")
	require.NoError(t, log.Shrink())
	require.NoError(t, log.Release(commit(t, log, "new"), func(uint64) bool { return false }))
	require.Len(t, contents(t, fs), 2, "the manifest and one segment")
	require.ErrorContains(t, log.ReadAt(make([]byte, 1), wal.Position{Segment: old.Segment}), "not part of the log")
}
