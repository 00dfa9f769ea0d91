package wal_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const dir = "/log"

func options(fs disk.FS) wal.Options { return wal.Options{FS: fs, SegmentBytes: 64 << 10} }

func tryOpen(fs disk.FS, from wal.Position) (log *wal.Log, records []string, err error) {
	log, err = wal.Open(dir, options(fs), from, func(_ wal.Position, record []byte) error {
		records = append(records, string(record))
		return nil
	})
	return log, records, err
}

func open(t *testing.T, fs disk.FS) (*wal.Log, []string) {
	t.Helper()
	log, records, err := tryOpen(fs, wal.Position{})
	require.NoError(t, err)
	return log, records
}

func newLog(t *testing.T) (*wal.Log, *disktest.Disk) {
	t.Helper()
	fs := disktest.New()
	require.NoError(t, wal.Create(dir, options(fs)))
	log, _ := open(t, fs)
	return log, fs
}

// commit appends records under one sync, and returns the position of the first.
func commit(t *testing.T, log *wal.Log, records ...string) (first wal.Position) {
	t.Helper()
	for i, record := range records {
		at, err := log.Append([]byte(record))
		require.NoError(t, err)
		if i == 0 {
			first = at
		}
	}
	require.NoError(t, log.Sync())
	return first
}

func filler(n, size int) string { return fmt.Sprintf("%0*d", size, n) }

func TestRecordsComeBackByScanAndByPositionOnRealFiles(t *testing.T) {
	path, small := filepath.Join(t.TempDir(), "log"), wal.Options{SegmentBytes: 64 << 10}
	require.NoError(t, wal.Create(path, small))
	require.ErrorContains(t, wal.Create(path, small), "already holds a log")
	log, err := wal.Open(path, small, wal.Position{}, nil)
	require.NoError(t, err)

	var positions []wal.Position
	for n := range 100 {
		positions = append(positions, commit(t, log, filler(n, 1+n*300)))
	}
	require.Greater(t, len(log.Segments()), 5)
	for n, at := range positions {
		record, err := log.Read(at)
		require.NoError(t, err)
		require.Equal(t, filler(n, 1+n*300), string(record))
	}
	lastByte := make([]byte, 1)
	require.NoError(t, log.ReadAt(lastByte, wal.Position{Segment: positions[7].Segment, Offset: positions[7].Offset + 7*300}))
	require.Equal(t, "7", string(lastByte))
	require.NoError(t, log.Close())

	var seen []wal.Position
	log, err = wal.Open(path, small, positions[40], func(at wal.Position, _ []byte) error {
		seen = append(seen, at)
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, positions[40:], seen)
	require.Nil(t, log.TornWrite())
	require.NoError(t, log.Close())
}

func TestAnEmptyRecordIsRefused(t *testing.T) {
	log, _ := newLog(t)
	_, err := log.Append(nil)
	require.ErrorContains(t, err, "0 bytes")
}

func TestReleasedSegmentsAreReusedWithoutTheirRecordsReturning(t *testing.T) {
	log, fs := newLog(t)
	reused := make(chan struct{}, 1000)
	fs.Intercept(func(op disktest.Op) error {
		if op.Name == "rename" && filepath.Ext(op.Path) == ".seg" {
			reused <- struct{}{}
		}
		return nil
	})
	kept := commit(t, log, "kept")
	var from wal.Position
	for n := range 400 { // Equal sizes put each stale record exactly where the next would go.
		from = commit(t, log, filler(n, 4000))
		require.NoError(t, log.Release(from, func(segment uint64) bool { return segment == kept.Segment }))
	}
	require.NotEmpty(t, reused)
	require.Less(t, fs.Used(), int64(1<<20))

	rebooted := fs.PowerCut(nil)
	_, _, err := tryOpen(rebooted, wal.Position{})
	require.ErrorContains(t, err, "is whole only from")
	log, records, err := tryOpen(rebooted, from)
	require.NoError(t, err)
	require.Equal(t, []string{filler(399, 4000)}, records)
	record, err := log.Read(kept)
	require.NoError(t, err)
	require.Equal(t, "kept", string(record))
}

func TestAnIdleLogShrinks(t *testing.T) {
	fs := disktest.New()
	require.NoError(t, wal.Create(dir, wal.Options{FS: fs}))
	log, err := wal.Open(dir, wal.Options{FS: fs}, wal.Position{}, nil)
	require.NoError(t, err)
	require.Less(t, fs.Used(), int64(70<<10))
	for range 100 {
		commit(t, log, string(bytes.Repeat([]byte("x"), 10_000)))
	}
	require.NoError(t, log.Shrink())
	require.Less(t, fs.Used(), int64(1_000_000+80<<10))
}

// The power goes at a random call, which may be part of a roll or of recovery itself.
func TestNoSyncedRecordIsLostAndNoneInvented(t *testing.T) {
	for seed := range uint64(60) {
		chance := rand.New(rand.NewPCG(seed, 0))
		_, fs := newLog(t)
		fs = fs.PowerCut(nil)
		var written []string
		synced := 0
		for range 6 {
			reboot := fs.CutPowerAfter(chance.IntN(80), rand.New(rand.NewPCG(chance.Uint64(), 0)))
			log, records, err := tryOpen(fs, wal.Position{})
			if err != nil {
				require.ErrorIs(t, err, disktest.ErrPowerCut, "seed %d", seed)
			} else {
				require.GreaterOrEqual(t, len(records), synced, "seed %d", seed)
				require.Equal(t, fmt.Sprint(written[:len(records)]), fmt.Sprint(records), "seed %d", seed)
				written, synced = records, len(records)
			}
			for err == nil {
				record := filler(chance.Int(), 20+chance.IntN(9000))
				if chance.IntN(60) == 0 { // A large one takes two writes.
					record = filler(chance.Int(), 140_000)
				}
				written = append(written, record)
				if _, err = log.Append([]byte(record[:9]), []byte(record[9:])); err == nil && chance.IntN(3) == 0 {
					if err = log.Sync(); err == nil {
						synced = len(written)
					}
				}
				if err == nil && chance.IntN(30) == 0 {
					err = log.Shrink()
				}
			}
			fs, _ = reboot()
		}
	}
}
