package engine_test

import (
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func readsLog(op disktest.Op) bool { return op.Name == "read" && filepath.Ext(op.Path) == ".seg" }

func (r *rig) runOutOfFiles() {
	r.disk.Intercept(func(op disktest.Op) error {
		if op.Name == "open" {
			return syscall.EMFILE
		}
		return nil
	})
}

func withWaiting(t *testing.T, messages int) *rig {
	r := withQueue(t, nil)
	r.put(slices.Repeat([]engine.Message{text("waiting")}, messages)...)
	return r
}

func TestRunningOutOfFilesFailsAReceiveAndSetsNothingAside(t *testing.T) {
	r := withWaiting(t, 50)
	r.runOutOfFiles()
	requireKind(t, fault.Unavailable, errOf(r.Receive(ctx, "q", engine.ReceiveOptions{Max: 5})))
	require.EqualValues(t, 50, r.stats().Visible)

	r.disk.Intercept(nil)
	deliveries := r.take(100)
	require.Len(t, deliveries, 50)
	for _, d := range deliveries {
		require.Zero(t, d.Retries)
	}
}

func TestAReadThatFailsOnceIsTriedAgain(t *testing.T) {
	r := withWaiting(t, 5)
	var failed atomic.Bool
	r.failWhen(func(op disktest.Op) bool { return readsLog(op) && !failed.Swap(true) })
	require.Len(t, r.take(5), 5)
}

func TestADiskThatCannotBeReadCostsAReceiveOnlyItsOwnMessages(t *testing.T) {
	r := withWaiting(t, 50)
	r.failWhen(readsLog)
	requireKind(t, fault.Unavailable, errOf(r.Receive(ctx, "q", engine.ReceiveOptions{Max: 5})))
	require.EqualValues(t, 5, r.stats().Unavailable)
}

func TestOneReceiveDoesNotWalkAWholeDamagedBacklog(t *testing.T) {
	r := withWaiting(t, 500)
	path, offset := r.locate(".seg", "waiting")
	r.disk.Corrupt(path, func(data []byte) []byte { return zeroFrom(data, offset) })
	requireKind(t, fault.Unavailable, errOf(r.Receive(ctx, "q", engine.ReceiveOptions{Max: 1})))
	require.Less(t, r.stats().Unavailable, int64(100))
}

func TestProbesDoNotPileUpBehindASlowRead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withWaiting(t, 1)
		path, offset := r.locate(".seg", "waiting")
		r.flip(path, offset)
		require.Empty(t, r.take(1))
		r.flip(path, offset)

		var reads atomic.Int64
		gate := make(chan struct{})
		r.disk.Intercept(func(op disktest.Op) error {
			if readsLog(op) {
				reads.Add(1)
				<-gate
			}
			return nil
		})
		for range 5 {
			go r.clock.Advance(5 * time.Second)
			r.pass(0)
			r.stats()
		}
		waiting := reads.Load()
		close(gate)
		require.EqualValues(t, 1, waiting)
		r.pass(0)
		require.Len(t, r.take(1), 1)
	})
}

func TestRunningOutOfFilesDoesNotKeepASegmentFromBeingPacked(t *testing.T) {
	start, _ := compactable(t)
	r := rigOn(t, start)
	require.NoError(t, r.open())
	r.runOutOfFiles()
	_ = r.Checkpoint(ctx) // It may fail.
	r.disk.Intercept(nil)
	r.checkpoint(3)
	require.LessOrEqual(t, len(files(t, r.disk, ".seg")), 2)
}
