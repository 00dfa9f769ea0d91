package wal_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const headerBytes = 20

func contents(t *testing.T, fs *disktest.Disk) map[string]string {
	names, err := fs.List(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, name := range names {
		files[name] = string(fs.Bytes(dir + "/" + name))
	}
	return files
}

func requireRefusedUntouched(t *testing.T, fs *disktest.Disk, path string) (offset int64) {
	t.Helper()
	before := contents(t, fs)
	_, _, err := tryOpen(fs, wal.Position{})
	damage, isDamage := errors.AsType[*disk.DamageError](err)
	require.True(t, isDamage, "got %v", err)
	require.Equal(t, path, damage.Path)
	require.Equal(t, before, contents(t, fs))
	return damage.Offset
}

func TestATornLastWriteIsDroppedWholeAtEveryOffset(t *testing.T) {
	log, original := newLog(t)
	commit(t, log, "first")
	last := strings.Repeat("last", 20)
	at := commit(t, log, last)
	start, end := int(at.Offset)-headerBytes, int(at.Offset)+len(last)

	for name, torn := range map[string]func(file []byte, offset int){
		"cut short":       func(file []byte, offset int) { clear(file[offset:end]) },
		"start not there": func(file []byte, offset int) { clear(file[start : offset+1]) },
		"garbled":         func(file []byte, offset int) { file[offset] ^= 0x5a },
	} {
		for offset := start; offset < end; offset++ {
			fs := original.Durable()
			fs.Corrupt(log.Path(at.Segment), func(file []byte) []byte {
				torn(file, offset)
				return file
			})
			if slices.Equal(fs.Bytes(log.Path(at.Segment)), original.Bytes(log.Path(at.Segment))) {
				continue // That byte of the salt was zero already.
			}
			recovered, records := open(t, fs)
			require.Equal(t, []string{"first"}, records, "%s at %d", name, offset)
			commit(t, recovered, "again")
			_, records = open(t, fs.PowerCut(nil))
			require.Equal(t, []string{"first", "again"}, records, "%s at %d", name, offset)
		}
	}
}

func TestWritesOfOneSyncMayLandOutOfOrder(t *testing.T) {
	log, fs := newLog(t)
	commit(t, log, "synced")
	at := commit(t, log, "missing", "landed")
	fs = fs.PowerCut(nil)
	fs.Corrupt(log.Path(at.Segment), func(file []byte) []byte {
		clear(file[at.Offset-headerBytes : at.Offset+7])
		return file
	})
	_, records := open(t, fs)
	require.Equal(t, []string{"synced"}, records)
}

func flip(fs *disktest.Disk, path string, offset int64) {
	fs.Corrupt(path, func(file []byte) []byte {
		file[offset] ^= 1
		return file
	})
}

func TestACorruptedLastRecordIsKeptAndReported(t *testing.T) {
	log, fs := newLog(t)
	at := commit(t, log, "precious")
	fs = fs.PowerCut(nil)
	flip(fs, log.Path(at.Segment), at.Offset)

	recovered, records := open(t, fs)
	require.Empty(t, records)
	require.Equal(t, at.Offset-headerBytes, recovered.TornWrite().Offset)
	require.Contains(t, string(fs.Bytes(recovered.TornWrite().SavedAs)), "recious")
}

func TestAfterACleanCloseEvenTheLastRecordCannotPassForTorn(t *testing.T) {
	log, fs := newLog(t)
	at := commit(t, log, "last")
	require.NoError(t, log.Close())
	flip(fs, log.Path(at.Segment), at.Offset)
	requireRefusedUntouched(t, fs, log.Path(at.Segment))
}

// The record is all zeros, which is what a torn sector looks like.
func TestDamageBeforeALaterSyncIsRefusedAtEveryOffset(t *testing.T) {
	log, original := newLog(t)
	commit(t, log, "first")
	at := commit(t, log, string(make([]byte, 1100)))
	commit(t, log, "later")
	for offset := at.Offset - headerBytes; offset < at.Offset+1100; offset += 1 + max(0, offset-at.Offset)/8 {
		fs := original.Durable()
		flip(fs, log.Path(at.Segment), offset)
		require.Equal(t, at.Offset-headerBytes, requireRefusedUntouched(t, fs, log.Path(at.Segment)))
	}
}

func TestEveryReadIsVerified(t *testing.T) {
	log, fs := newLog(t)
	at := commit(t, log, "record")
	flip(fs, log.Path(at.Segment), at.Offset+2)
	_, err := log.Read(at)
	require.ErrorContains(t, err, "fails its checksum")
}

func TestAMissingOrShortenedSegmentIsRefused(t *testing.T) {
	log, original := newLog(t)
	var firsts []wal.Position
	for range 3 {
		require.NoError(t, log.Shrink())
		commit(t, log, "one")
		firsts = append(firsts, commit(t, log, "two"))
	}
	for _, at := range firsts {
		path := log.Path(at.Segment)
		fs := original.Durable()
		require.NoError(t, fs.Remove(path))
		requireRefusedUntouched(t, fs, path)

		fs = original.Durable()
		fs.Corrupt(path, func(file []byte) []byte { return file[:at.Offset-headerBytes] })
		requireRefusedUntouched(t, fs, path)
	}
}

func TestAnOldManifestIsRefused(t *testing.T) {
	log, fs := newLog(t)
	commit(t, log, "one")
	old := fs.Bytes(dir + "/manifest")
	require.NoError(t, log.Shrink())
	at := commit(t, log, "two")
	fs = fs.PowerCut(nil)
	fs.Corrupt(dir+"/manifest", func([]byte) []byte { return old })
	_, _, err := tryOpen(fs, wal.Position{})
	require.ErrorContains(t, err, "is damaged")
	require.Contains(t, string(fs.Bytes(log.Path(at.Segment))), "two")
}

func TestAnUnknownVersionIsRefusedUntouched(t *testing.T) {
	log, original := newLog(t)
	at := commit(t, log, "record")
	for _, path := range []string{log.Path(at.Segment), dir + "/manifest"} {
		fs := original.Durable()
		flip(fs, path, 9)
		before := contents(t, fs)
		_, _, err := tryOpen(fs, wal.Position{})
		require.ErrorIs(t, err, disk.ErrUnknownFormat)
		require.Equal(t, before, contents(t, fs))
	}
}

func TestAFailedSyncStopsTheLogAndItsBytesAreRewrittenAtRestart(t *testing.T) {
	log, fs := newLog(t)
	commit(t, log, "safe")
	_, err := log.Append([]byte("only in the cache"))
	require.NoError(t, err)
	fs.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			return syscall.EIO
		}
		return nil
	})
	require.ErrorIs(t, log.Sync(), wal.ErrFailed)
	fs.Intercept(nil)
	require.ErrorIs(t, log.Sync(), wal.ErrFailed, "a second sync would succeed falsely")
	_, err = log.Append([]byte("more"))
	require.ErrorIs(t, err, wal.ErrFailed)

	// The process restarts, but the machine does not, so the cache is still there.
	restarted, records := open(t, fs)
	require.Equal(t, []string{"safe", "only in the cache"}, records)
	commit(t, restarted, "builds on it")
	_, records = open(t, fs.PowerCut(nil))
	require.Equal(t, []string{"safe", "only in the cache", "builds on it"}, records)
}

func TestNothingIsAppendedAfterAFragment(t *testing.T) {
	log, fs := newLog(t)
	commit(t, log, "before")
	fs.SetCapacity(fs.Used() + 1000)
	_, err := log.Append([]byte(filler(1, 100_000)))
	require.ErrorIs(t, err, syscall.ENOSPC)

	fs.SetCapacity(1 << 30)
	commit(t, log, "after")
	commit(t, log, filler(2, 100_000))
	_, records := open(t, fs.PowerCut(nil))
	require.Equal(t, []string{"before", "after", filler(2, 100_000)}, records)
}
