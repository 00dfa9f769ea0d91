package wal_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func salvage(t *testing.T, fs disk.FS) (records []string, losses []error) {
	t.Helper()
	log, err := wal.Salvage(dir, options(fs), wal.Position{}, func(_ wal.Position, record []byte) error {
		records = append(records, string(record))
		return nil
	}, func(loss error) { losses = append(losses, loss) })
	require.NoError(t, err)
	require.NoError(t, log.Close())
	return records, losses
}

// threeRecords returns a closed log, with the file and place of its middle record.
func threeRecords(t *testing.T) (fs *disktest.Disk, path string, middle wal.Position) {
	log, fs := newLog(t)
	commit(t, log, "first")
	middle = commit(t, log, "middle")
	commit(t, log, "last")
	require.NoError(t, log.Close())
	return fs, log.Path(middle.Segment), middle
}

func TestSalvageDropsAndReportsJustTheRecordThatIsDamagedAtAnyOffset(t *testing.T) {
	original, path, middle := threeRecords(t)
	for offset := middle.Offset - headerBytes; offset < middle.Offset+int64(len("middle")); offset++ {
		fs := original.Durable()
		flip(fs, path, offset)
		records, losses := salvage(t, fs)
		require.Equal(t, []string{"first", "last"}, records, "at %d", offset)
		require.Len(t, losses, 1, "at %d", offset)
	}
}

func TestSalvageReportsAFileThatIsCutAtAnyOffsetOrMissing(t *testing.T) {
	original, path, middle := threeRecords(t)
	for offset := middle.Offset - headerBytes; offset < middle.Offset+int64(len("middle")); offset++ {
		fs := original.Durable()
		fs.Corrupt(path, func(file []byte) []byte { return file[:offset] })
		records, losses := salvage(t, fs)
		require.Equal(t, []string{"first"}, records, "at %d", offset)
		require.NotEmpty(t, losses, "at %d", offset)
	}

	log, fs := newLog(t)
	path = log.Path(commit(t, log, "in a segment that was never closed").Segment)
	fs = fs.PowerCut(nil)
	require.NoError(t, fs.Remove(path))
	_, losses := salvage(t, fs)
	require.NotEmpty(t, losses)
}
