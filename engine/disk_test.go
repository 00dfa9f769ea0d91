package engine_test

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// fill sends to "q" until it is refused, and returns how many were stored.
func (r *rig) fill(size int) (stored int, refusal error) {
	for ; ; stored++ {
		if _, err := r.Send(ctx, "q", bulky(stored, size)); err != nil {
			return stored, err
		}
	}
}

func TestANearlyFullDiskRefusesOnlySends(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const size = 32 << 10
		r := withQueue(t, nil)
		r.create("other", nil)
		stored, refusal := r.fill(size)
		requireKind(t, fault.DiskFull, refusal)
		require.Greater(t, stored*size, 10<<20, "most of the disk should hold payloads")
		r.crash()
		require.EqualValues(t, stored, r.stats().Total)
		require.NoError(t, r.DeleteQueue(ctx, "other", ""))
		for i := range stored {
			d := r.takeOne()
			require.True(t, slices.Equal(bulky(i, size).Payload, d.Payload))
			require.NoError(t, r.Ack(ctx, d.Lease))
		}
		r.idle()
		require.Less(t, r.disk.Used(), int64(1<<20))
		require.Equal(t, engine.Health{Serving: true}, r.node.Health())
		r.put(bulky(0, size))
	})
}

func TestDeletingAFullQueueFreesTheDiskWithNoMoreTraffic(t *testing.T) {
	for name, then := range map[string]func(*rig){"running": func(*rig) {}, "after a crash": (*rig).crash} {
		runInBubble(t, name, func(t *testing.T) {
			r := withQueue(t, nil)
			requireKind(t, fault.DiskFull, errOf(r.fill(32<<10)))
			require.NoError(t, r.DeleteQueue(ctx, "q", ""))
			then(r)
			r.idle()
			require.Less(t, r.disk.Used(), int64(1<<20))
		})
	}
}

// hog takes all the free space, as another program would.
func (r *rig) hog(name string) (remove func()) {
	r.pass(0)
	file, err := r.disk.Create(name)
	require.NoError(r.t, err)
	space, err := r.disk.Space(dataDir)
	require.NoError(r.t, err)
	require.NoError(r.t, errors.Join(file.Truncate(space.Free), file.Sync(), r.disk.SyncDir("/")))
	return func() { require.NoError(r.t, errors.Join(r.disk.Remove(name), r.disk.SyncDir("/"))) }
}

func TestADiskFilledByAnotherProgramStillDrainsAndRestarts(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		r.put(text("first"), text("second"))
		remove := r.hog("/hog")
		r.pass(time.Second)
		requireKind(t, fault.DiskFull, errOf(r.Send(ctx, "q", text("refused"))))
		require.True(t, r.node.Health().Serving)
		require.NotEmpty(t, r.node.Health().Problems)
		r.ackAll(r.take(1))
		r.crash()
		require.Equal(t, []string{"second"}, payloads(r.take(10)))
		remove()
		r.put(text("accepted"))
	})
}

// stalledRig has tried to write large to a disk with no room for it.
func stalledRig(t *testing.T, large engine.Message) (r *rig, makeRoom func()) {
	r = withQueue(t, nil)
	r.put(text("before"))
	// The clock stands still, so the node learns of this only by writing.
	makeRoom = r.hog("/hog")
	requireKind(t, fault.Unconfirmed, errOf(r.Send(ctx, "q", large)))
	r.idle()
	requireKind(t, fault.Unavailable, errOf(r.Send(ctx, "q", text("refused"))))
	requireKind(t, fault.Unavailable, r.Checkpoint(ctx))
	require.False(t, r.node.Health().Serving)
	return r, makeRoom
}

func TestAWriteThatFindsNoRoomResumesWhenSpaceReturns(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		large := bulky(0, 1<<20)
		r, makeRoom := stalledRig(t, large)
		makeRoom()
		r.pass(time.Second)
		require.Equal(t, engine.Health{Serving: true}, r.node.Health())
		r.put(text("after"))
		r.crash()
		require.True(t, slices.Equal([]string{"before", string(large.Payload), "after"}, payloads(r.take(10))))
	})
}

func TestAWriteThatFindsNoRoomLeavesRoomToRestart(t *testing.T) {
	for name, stop := range map[string]func(*rig){"close": (*rig).abandon, "power cut": (*rig).powerOff} {
		runInBubble(t, name, func(t *testing.T) {
			r, _ := stalledRig(t, bulky(0, 1<<20))
			stop(r)
			require.NoError(t, r.open())
			left := r.take(10)
			require.Equal(t, []string{"before"}, payloads(left))
			r.ackAll(left)
		})
	}
}

func TestOneOldMessageDoesNotPinTheLog(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		old := r.put(engine.Message{Payload: []byte("old"), Delay: time.Hour})
		for range 400 { // This is more than the disk holds.
			r.put(engine.Message{Payload: make([]byte, 48<<10)})
			r.ackAll(r.take(1))
			r.pass(0)
			require.Less(t, r.disk.Used(), int64(8<<20))
		}
		r.idle()
		require.Less(t, r.disk.Used(), int64(1<<20))
		r.crash()
		require.Equal(t, map[engine.ID]string{old.IDs[0]: "old"}, r.held())
	})
}

func TestRetriesAloneDoNotGrowTheDisk(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := smallRig(t)
		r.put(text("never done"))
		for range 2500 {
			require.NoError(t, r.Release(ctx, r.takeOne().Lease, 0))
		}
		r.idle()
		require.Less(t, r.disk.Used(), int64(192<<10))
	})
}

func TestAnIdleSpoolWritesNothingAfterOneScrub(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		r.create("backlog", nil)
		require.NoError(t, errOf(r.Send(ctx, "backlog", bulky(0, 1<<20))))
		r.pass(12 * time.Hour)
		r.idle()

		changes, answer := r.count(changesDisk), r.park(engine.ReceiveOptions{})
		for range 48 {
			r.pass(time.Hour)
			require.Empty(t, r.take(1))
			require.Len(t, r.list("backlog"), 1)
		}
		require.Empty(t, r.delivered(answer))
		require.Zero(t, changes.Load())
	})
}

func TestARealDirectoryTakesOneNodeAtATime(t *testing.T) {
	dir := t.TempDir()
	first, err := engine.Open(dir, engine.Options{})
	require.NoError(t, err)
	defer first.Close()
	before, err := os.ReadFile(dir + "/spools/000001/manifest")
	require.NoError(t, err)

	require.ErrorIs(t, errOf(engine.Open(dir, engine.Options{})), disk.ErrLocked)
	after, err := os.ReadFile(dir + "/spools/000001/manifest")
	require.NoError(t, err)
	require.Equal(t, before, after)

	require.NoError(t, first.Close())
	second, err := engine.Open(dir, engine.Options{})
	require.NoError(t, err)
	require.NoError(t, second.Close())
}
