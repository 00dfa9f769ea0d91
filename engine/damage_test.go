package engine_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// flip inverts one byte, so a second flip repairs it.
func (r *rig) flip(path string, offset int) {
	r.disk.Corrupt(path, func(data []byte) []byte {
		data[offset] ^= 0xff
		return data
	})
}

// locate finds a payload in the files of one kind.
func (r *rig) locate(suffix, payload string) (path string, offset int) {
	r.t.Helper()
	for _, path := range files(r.t, r.disk, suffix) {
		if offset := bytes.Index(r.disk.Bytes(path), []byte(payload)); offset >= 0 {
			return path, offset
		}
	}
	require.FailNow(r.t, "no file holds the payload")
	return "", 0
}

// refusal is the error of an Open that must fail and leave every file as it was.
func (r *rig) refusal() error {
	r.t.Helper()
	before := contents(r.disk)
	err := r.open()
	require.Error(r.t, err)
	require.True(r.t, maps.Equal(before, contents(r.disk)), "a refused Open changed the files")
	return err
}

func requireDamage(t *testing.T, path string, err error) (offset int64) {
	t.Helper()
	damage, ok := errors.AsType[*disk.DamageError](err)
	require.True(t, ok, "not damage: %v", err)
	require.Equal(t, path, damage.Path, "error: %v", err)
	return damage.Offset
}

// tornRig has lost its last entry, whose id and lease a client had been given.
func tornRig(t *testing.T) (r *rig, lost engine.Delivery) {
	r = smallRig(t)
	r.put(engine.Message{Payload: []byte("kept"), Delay: time.Hour})
	answer := r.park(engine.ReceiveOptions{})
	r.put(text("the last write"))
	lost = (<-answer).deliveries[0]
	r.powerOff()
	r.flip(r.locate(".seg", "the last write"))
	return r, lost
}

func (r *rig) requireNoReuseOf(lost engine.Delivery) {
	r.t.Helper()
	require.Equal(r.t, []string{"kept"}, slices.Collect(maps.Values(r.held())))
	r.put(text("its successor"))
	next := r.takeOne()
	require.Greater(r.t, next.ID.Epoch, lost.ID.Epoch)
	requireKind(r.t, fault.StaleToken, r.Ack(ctx, lost.Lease))
	require.NoError(r.t, r.Ack(ctx, next.Lease))
}

func TestATornTailStartsANewEpochOnce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r, lost := tornRig(t)
		require.NoError(t, r.open())
		r.locate(".torn", "he last write")
		r.requireNoReuseOf(lost)
		for checkpoints := range 3 {
			r.checkpoint(checkpoints)
			r.restart()
			require.Equal(t, lost.ID.Epoch+1, r.put(text("later")).IDs[0].Epoch)
		}
	})
}

func TestATornTailStartsANewEpochThoughRecoveryIsCutShort(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		torn, lost := tornRig(t)
		for step, interrupted := 0, true; interrupted; step++ {
			r := rigOn(t, torn.disk.Durable())
			reboot := r.disk.CutPowerAfter(step, nil)
			_ = r.open() // It fails once the power is off.
			r.disk, interrupted = reboot()
			r.abandon()
			require.NoError(t, r.open(), "step %d", step)
			r.requireNoReuseOf(lost)
		}
	})
}

func TestDamageInTheLogIsRefusedUntilRepaired(t *testing.T) {
	for name, test := range map[string]struct {
		stop   func(*rig)
		victim string
	}{
		"before a later sync":          {(*rig).powerOff, "the first"},
		"at the end of a closed spool": {(*rig).shutDown, "the second"},
	} {
		t.Run(name, func(t *testing.T) {
			r := smallRig(t)
			r.put(text("the first"))
			r.put(text("the second"))
			test.stop(r)
			path, offset := r.locate(".seg", test.victim)
			r.flip(path, offset)
			recordAt := int(requireDamage(t, path, r.refusal()))
			require.True(t, offset-64 < recordAt && recordAt < offset, "offset %d is not the record of byte %d", recordAt, offset)

			r.flip(path, offset)
			require.NoError(t, r.open())
			require.Equal(t, []string{"the first", "the second"}, payloads(r.take(10)))
		})
	}
}

func TestAMissingOrShortenedFileIsRefused(t *testing.T) {
	source := smallRig(t)
	for range 3 {
		source.put(text("one in each segment"))
		source.restart()
	}
	source.shutDown()
	for _, path := range append(files(t, source.disk, ".seg"), spoolDir+"/manifest", dataDir+"/catalog/manifest") {
		t.Run(path, func(t *testing.T) {
			r := rigOn(t, source.disk.Durable())
			r.disk.Corrupt(path, func(data []byte) []byte { return data[:40] })
			requireDamage(t, path, r.refusal())
			require.NoError(t, r.disk.Remove(path))
			requireDamage(t, path, r.refusal())
		})
	}
}

func TestACorruptedPayloadCostsOnlyItsMessageUntilRepaired(t *testing.T) {
	for name, checkpoints := range map[string]int{"while running": 0, "through compaction and a restart": 3} {
		runInBubble(t, name, func(t *testing.T) {
			r := smallRig(t)
			r.put(text("before"), text("the victim"), text("after"), bulky(0, 8<<10))
			path, offset := r.locate(".seg", "the victim")
			r.flip(path, offset)
			sound := r.take(10)
			require.Len(t, sound, 3)
			require.Equal(t, []string{"before", "after"}, payloads(sound[:2]))
			r.ackAll(sound)
			if r.checkpoint(checkpoints); checkpoints > 0 {
				r.crash()
			}
			r.idle()
			victim := r.list("q")[0]
			require.Equal(t, engine.Unavailable, victim.State)
			_, _, err := r.Inspect(ctx, victim.Handle)
			requireKind(t, fault.Unavailable, err)
			require.NotEmpty(t, r.node.Health().Problems)

			answer := r.park(engine.ReceiveOptions{})
			r.flip(path, offset)
			r.pass(5 * time.Second)
			require.Equal(t, []string{"the victim"}, r.delivered(answer))
			require.Zero(t, r.list("q")[0].Retries)
			require.Equal(t, engine.Health{Serving: true}, r.node.Health())
		})
	}
}

func TestACorruptedPayloadHoldsBackItsFIFOGroup(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.FIFO = true })
	in := func(group, payload string) engine.Message {
		return engine.Message{Group: group, Payload: []byte(payload)}
	}
	r.put(in("a", "the victim"), in("a", "behind it"), in("b", "elsewhere"))
	r.flip(r.locate(".seg", "the victim"))
	require.Equal(t, []string{"elsewhere"}, payloads(r.take(10)))
	require.Empty(t, r.take(10))
}

// packedRig is closed, and both of its checkpoints need the same pack.
func packedRig(t *testing.T) (*rig, map[engine.ID]string) {
	r := smallRig(t)
	live := r.sparseBacklog()
	r.checkpoint(3)
	live[r.put(text("in the log")).IDs[0]] = "in the log"
	r.shutDown()
	require.Len(t, files(t, r.disk, ".checkpoint"), 2)
	return r, live
}

func TestTheOlderCheckpointStandsInForTheNewest(t *testing.T) {
	for name, harm := range map[string]func(*rig, string){
		"flipped": func(r *rig, path string) { r.flip(path, 40) },
		"emptied": func(r *rig, path string) { r.disk.Corrupt(path, func([]byte) []byte { return nil }) },
		"missing": func(r *rig, path string) { require.NoError(r.t, r.disk.Remove(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			r, live := packedRig(t)
			for range 2 { // The second round shows that the spare was replaced.
				harm(r, slices.Max(files(t, r.disk, ".checkpoint")))
				require.NoError(t, r.open())
				require.Equal(t, live, r.held())
				r.checkpoint(1)
				r.powerOff()
			}
		})
	}
}

func TestTwoDamagedCheckpointsAreRefused(t *testing.T) {
	r, _ := packedRig(t)
	both := files(t, r.disk, ".checkpoint")
	r.flip(both[0], 40)
	r.flip(both[1], 40)
	err := r.refusal()
	requireDamage(t, both[1], err)
	require.ErrorContains(t, err, both[0])

	require.NoError(t, errors.Join(r.disk.Remove(both[0]), r.disk.Remove(both[1])))
	requireDamage(t, spoolDir+"/manifest", r.refusal())
}

func TestAPackThatCannotBeOpenedIsRefused(t *testing.T) {
	r, _ := packedRig(t)
	pack := files(t, r.disk, ".pack")[0]
	r.flip(pack, len(r.disk.Bytes(pack))-10)
	requireDamage(t, pack, r.refusal())
	require.NoError(t, r.disk.Remove(pack))
	requireDamage(t, pack, r.refusal())
}

func TestACorruptedPackCostsOnlyItsMessagesUntilRepaired(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r, live := packedRig(t)
		pack := files(t, r.disk, ".pack")[0]
		r.flip(pack, 40)
		require.NoError(t, r.open())
		r.pass(time.Hour)
		require.Contains(t, payloads(r.take(100)), "in the log")
		require.Positive(t, r.stats().Unavailable)
		r.checkpoint(3)

		r.flip(pack, 40)
		r.idle()
		require.Zero(t, r.stats().Unavailable)
		require.Equal(t, live, r.held())
	})
}

func TestAnUnknownFormatVersionIsRefused(t *testing.T) {
	source, _ := packedRig(t)
	paths := map[string]string{"catalog": dataDir + "/catalog/manifest", "manifest": spoolDir + "/manifest"}
	for _, suffix := range []string{".seg", ".checkpoint", ".pack"} {
		paths[suffix] = slices.Max(files(t, source.disk, suffix))
	}
	for name, path := range paths {
		t.Run(name, func(t *testing.T) {
			r := rigOn(t, source.disk.Durable())
			r.flip(path, disk.FormatSize-4)
			err := r.refusal()
			require.ErrorIs(t, err, disk.ErrUnknownFormat)
			require.ErrorContains(t, err, path)
		})
	}
}

func TestAnEntryFromALaterReleaseIsRefused(t *testing.T) {
	const entryRecord, unknown = 1, 127
	for name, entry := range map[string][]byte{"event kind": {1, 0, 0, 1, unknown}, "entry version": {unknown, 0, 0, 0}} {
		t.Run(name, func(t *testing.T) {
			r := smallRig(t)
			r.shutDown()
			var index uint64
			log, err := wal.Open(spoolDir, wal.Options{FS: r.disk}, wal.Position{}, func(_ wal.Position, record []byte) error {
				if record[0] == entryRecord {
					index, _ = binary.Uvarint(record[2:])
				}
				return nil
			})
			require.NoError(t, err)
			const term, committed = 2, 0
			_, err = log.Append(binary.AppendUvarint([]byte{entryRecord, 0}, index+1), []byte{term, committed}, entry)
			require.NoError(t, errors.Join(err, log.Close()))

			err = r.refusal()
			require.ErrorIs(t, err, disk.ErrUnknownFormat)
			require.ErrorContains(t, err, name)
		})
	}
}
