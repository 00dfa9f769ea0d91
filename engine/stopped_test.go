package engine_test

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// appendEntry adds an entry with sound checksums to the log of a stopped spool.
func appendEntry(t *testing.T, files disk.FS, dir string, knownCommitted bool, ev event.Event) {
	const entryRecord = 1
	var index, term uint64
	log := sure(wal.Open(dir, wal.Options{FS: files}, wal.Position{}, func(_ wal.Position, record []byte) error {
		if record[0] == entryRecord {
			var size int
			index, size = binary.Uvarint(record[2:])
			term, _ = binary.Uvarint(record[2+size:])
		}
		return nil
	}))(t)
	committedDelta := uint64(0)
	if !knownCommitted {
		committedDelta = ^uint64(0)
	}
	header := []byte{entryRecord, 0}
	for _, number := range []uint64{index + 1, term, committedDelta} {
		header = binary.AppendUvarint(header, number)
	}
	var entry event.Builder
	entry.Add(ev)
	_, err := log.Append(header, entry.Finish())
	require.NoError(t, errors.Join(err, log.Close()))
}

func TestAnImpossibleEventStopsOnlyItsSpool(t *testing.T) {
	for name, knownCommitted := range map[string]bool{"in the replay": true, "in the first commit": false} {
		runInBubble(t, name, func(t *testing.T) {
			r := smallRig(t)
			sure(r.node.CreateSpool("other"))(t)
			r.put(text("before"))
			r.shutDown()
			appendEntry(t, r.disk, spoolDir, knownCommitted, &event.Removed{QueueID: 1, Seqs: []event.Seq{1, 99}, Cause: event.ByAck})

			require.NoError(t, r.open())
			requireKind(t, fault.Unavailable, errOf(r.Describe(ctx)))
			require.False(t, r.node.Health().Serving)
			touches := r.count(func(op disktest.Op) bool { return strings.HasPrefix(op.Path, spoolDir) })
			r.idle()
			require.Zero(t, touches.Load(), "another try could only end the same way")
			r.use("other")
			r.create("q", nil)
			r.put(text("served"))
			r.shutDown()

			require.Equal(t, 1, strings.Count(r.verify(), "entry 6 cannot follow"))
			require.Contains(t, r.salvage(), "entry 6 cannot follow")
			require.Equal(t, []string{"before"}, payloads(r.take(10)))
		})
	}
}

func TestAnImpossibleEventStopsOnlyItsReplica(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		other, _ := c.newSpool("other", engine.Replication{})
		c.put(spool, "before")
		c.settle()
		victim := without(status.Nodes, status.Primary)[0]
		require.NoError(c.t, c.stop(victim))
		c.machines[victim].disk.Intercept(nil)
		appendEntry(c.t, c.machines[victim].disk, firstSpoolDir, true, &event.Removed{QueueID: 1, Seqs: []event.Seq{99}, Cause: event.ByAck})
		c.start(victim)
		c.sleep(settleBound)

		c.put(spool, "after")
		c.requireHolds(spool, "before", "after")
		require.ElementsMatch(c.t, without(status.Nodes, victim), slices.Collect(maps.Keys(c.replicasIn(spool.Dir()))))
		require.Len(c.t, c.replicasIn(other.Dir()), 3)
	})
}

func TestTheToolsReadOnPastAnImpossibleEvent(t *testing.T) {
	r := smallRig(t)
	r.put(text("acked later"), text("stays"))
	r.shutDown()
	appendEntry(t, r.disk, spoolDir, true, &event.QueueDraining{QueueID: 7})
	appendEntry(t, r.disk, spoolDir, false, &event.Removed{QueueID: 1, Seqs: []event.Seq{1}, Cause: event.ByAck})

	var kinds []string
	require.NoError(t, engine.Dump(engine.Options{FS: r.disk}.Directory(dataDir), "default", func(e engine.Event) error {
		kinds = append(kinds, e.Kind)
		return nil
	}, new(findings).note))
	require.Equal(t, []string{"epoch_started", "queue_created", "sent", "acked"}, slices.Compact(kinds))
	require.Contains(t, r.salvage(), "entry 6 is lost")
	require.Equal(t, []string{"stays"}, payloads(r.take(10)))
}

func TestALoneNodeRecoversASpoolAfterAFailedSync(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, func(s *engine.Settings) { s.LeaseTimeout = time.Hour })
		r.put(text("confirmed"))
		lease := r.takeOne().Lease
		answer := r.park(engine.ReceiveOptions{})
		r.failWhen(syncsLog)
		requireKind(t, fault.Unconfirmed, errOf(r.Send(ctx, "q", engine.Message{Payload: []byte("in doubt"), Delay: time.Hour})))
		requireKind(t, fault.Unavailable, (<-answer).err)

		r.idle()
		requireKind(t, fault.Unavailable, errOf(r.Send(ctx, "q", text("refused"))))
		requireKind(t, fault.Unavailable, r.Ack(ctx, lease))
		requireKind(t, fault.Unavailable, errOf(r.Describe(ctx)))
		requireKind(t, fault.Unavailable, r.Checkpoint(ctx))
		require.False(t, r.node.Health().Serving)

		// The recovery reads pages that the disk never got, and must store them.
		r.disk.Intercept(nil)
		r.pass(5 * time.Second)
		require.Equal(t, engine.Health{Serving: true}, r.node.Health())
		r.put(text("afterwards"))
		seen := r.held()
		require.ElementsMatch(t, []string{"confirmed", "in doubt", "afterwards"}, slices.Collect(maps.Values(seen)))
		r.crash()
		require.Equal(t, seen, r.held())
		require.NoError(t, r.Ack(ctx, lease))
	})
}

func TestALoneNodeRecoversItsCatalogAfterAFailedSync(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		r.failWhen(func(op disktest.Op) bool { return syncsLog(op) && strings.HasPrefix(op.Path, dataDir+"/catalog") })
		requireKind(t, fault.Unconfirmed, errOf(r.node.CreateSpool("in-doubt")))
		r.idle()
		r.put(text("served meanwhile"))

		r.disk.Intercept(nil)
		r.pass(5 * time.Second)
		require.Equal(t, engine.Health{Serving: true}, r.node.Health())
		sure(r.node.CreateSpool("later"))(t)
		r.use("in-doubt")
		r.create("q", nil)
		r.crash()
		require.Len(t, r.node.Spools(), 3)
	})
}

func TestASalvageThatLosesTheKeysDoesNotOpenTheServerToAll(t *testing.T) {
	r := smallRig(t)
	account := sure(r.node.Account(engine.DefaultAccount))(t)
	_, secret, err := account.CreateKey(engine.KeyInfo{Role: engine.RoleAdmin})
	require.NoError(t, err)
	r.shutDown()
	for path, content := range contents(r.disk) {
		if at := strings.Index(content, secret); at >= 0 {
			r.flip(path, at)
		}
	}

	report := r.salvage()
	require.True(t, r.node.HasKeys())
	_, newSecret, _ := strings.Cut(report, "whose secret is ")
	require.NotNil(t, r.node.KeyWithSecret([]byte(strings.Fields(newSecret)[0])))
}
