package wal_test

import (
	"bytes"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestASegmentOfAnotherLogIsRefused(t *testing.T) {
	log, original := newLog(t)
	path := log.Path(commit(t, log, "ours").Segment)
	other, otherDisk := newLog(t)
	commit(t, other, "theirs")

	// No record there passes this log's sums, so the file would read as empty.
	fs := original.PowerCut(nil)
	fs.Corrupt(path, func([]byte) []byte { return otherDisk.Bytes(path) })
	requireRefusedUntouched(t, fs, path)
}

func TestRecordsInTheNextSegmentProveDamageAtTheEndOfOne(t *testing.T) {
	for name, wipedFrom := range map[string]func(at wal.Position) int64{
		"a record and the end record": func(at wal.Position) int64 { return at.Offset - headerBytes },
		"the end record":              func(at wal.Position) int64 { return at.Offset + int64(len("last of its segment")) },
	} {
		t.Run(name, func(t *testing.T) {
			log, original := newLog(t)
			last := commit(t, log, "last of its segment")
			// The log moves on, but the manifest never learns where the first segment ends.
			saves := 0
			original.Intercept(func(op disktest.Op) error {
				if op.Name == "rename" {
					saves++
				}
				if saves > 1 {
					return syscall.EIO
				}
				return nil
			})
			require.Error(t, log.Shrink())
			original.Intercept(nil)
			require.Greater(t, commit(t, log, "in the next").Segment, last.Segment)

			fs := original.PowerCut(nil)
			fs.Corrupt(log.Path(last.Segment), func(file []byte) []byte {
				clear(file[wipedFrom(last):])
				return file
			})
			requireRefusedUntouched(t, fs, log.Path(last.Segment))
		})
	}
}

func TestALogThatEndsBeforeThePositionAskedForIsRefused(t *testing.T) {
	log, fs := newLog(t)
	at := commit(t, log, "only")
	require.NoError(t, log.Close())
	for _, from := range []wal.Position{{Segment: at.Segment, Offset: at.Offset + 1000}, {Segment: at.Segment + 5}} {
		_, _, err := tryOpen(fs, from)
		require.ErrorContains(t, err, "damaged", "%+v", from)
	}
}

func TestCreateRefusesSegmentsThatHaveLostTheirManifest(t *testing.T) {
	log, fs := newLog(t)
	commit(t, log, "kept")
	require.NoError(t, log.Close())
	require.NoError(t, fs.Remove(dir+"/manifest"))
	require.ErrorContains(t, wal.Create(dir, options(fs)), "already holds a log")
}

func TestATornWriteIsSavedWholeAndACleanEndIsNone(t *testing.T) {
	log, original := newLog(t)
	commit(t, log, "safe")
	recovered, _ := open(t, original.Durable())
	require.Nil(t, recovered.TornWrite())

	const second = "written under the same sync"
	torn := commit(t, log, "torn", second)
	fs := original.Durable()
	fs.Corrupt(log.Path(torn.Segment), func(file []byte) []byte {
		clear(file[torn.Offset-headerBytes : torn.Offset])
		return file
	})
	recovered, records := open(t, fs)
	require.Equal(t, []string{"safe"}, records)
	require.NotNil(t, recovered.TornWrite())
	require.True(t, bytes.HasSuffix(fs.Bytes(recovered.TornWrite().SavedAs), []byte(second)))
}

func TestAStoppedLogChangesNoFile(t *testing.T) {
	log, fs := newLog(t)
	_, err := log.Append([]byte("in doubt"))
	require.NoError(t, err)
	fs.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" && strings.HasSuffix(op.Path, ".seg") {
			return syscall.EIO
		}
		return nil
	})
	require.ErrorIs(t, log.Sync(), wal.ErrFailed)
	fs.Intercept(nil)
	before := contents(t, fs)
	require.ErrorIs(t, log.Shrink(), wal.ErrFailed)
	require.Equal(t, before, contents(t, fs))
}
