package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// zeroFrom wipes a file from an offset on, which leaves no trace of a record there.
func zeroFrom(data []byte, offset int) []byte {
	clear(data[offset:])
	return data
}

// zeroBlockOf wipes the log from the start of the 4 KiB block that holds a payload.
func (r *rig) zeroBlockOf(payload string) (path string) {
	path, offset := r.locate(".seg", payload)
	r.disk.Corrupt(path, func(data []byte) []byte { return zeroFrom(data, offset-offset%4096) })
	return path
}

// putNumbered sends messages one by one, with a pause after each, and returns their ids.
func (r *rig) putNumbered(count int, pause time.Duration) (ids []engine.ID) {
	for i := range count {
		ids = append(ids, r.put(text(fmt.Sprintf("small message %03d", i))).IDs...)
		r.pass(pause)
	}
	return ids
}

func TestAZeroedLastBlockIsReportedAndSalvaged(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		ids := r.putNumbered(120, 0)
		r.pass(time.Second)
		r.pass(time.Second)
		r.powerOff()
		path := r.zeroBlockOf("small message 119")

		requireDamage(t, path, r.refusal())
		require.Contains(t, r.verify(), path+" is damaged")
		require.Contains(t, r.salvage(), "it may have sent messages")
		require.Equal(t, "small message 000", r.held()[ids[0]])
		require.NotContains(t, ids, r.put(text("afterwards")).IDs[0])
	})
}

func TestTheEndOfABusyLogIsRecordedNowAndThen(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		saves := r.count(func(op disktest.Op) bool { return op.Name == "rename" && strings.HasPrefix(op.Path, spoolDir) })
		r.putNumbered(150, 100*time.Millisecond)
		require.EqualValues(t, 1, saves.Load())
		r.powerOff()
		requireDamage(t, r.zeroBlockOf("small message 090"), r.refusal())
	})
}

func TestTheEndOfTheLogIsRecordedOnceTheDiskAllowsIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, nil)
		r.failWhen(func(op disktest.Op) bool { return op.Name == "create" })
		r.putNumbered(120, 0)
		r.idle()
		r.disk.Intercept(nil)
		r.idle()
		r.powerOff()
		requireDamage(t, r.zeroBlockOf("small message 119"), r.refusal())
	})
}

func TestAReplicaWithAZeroedEndHasNoVoteUntilItIsRefilled(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		primary, victim, laggard := status.Nodes[0], status.Nodes[1], status.Nodes[2]
		c.isolate(laggard)
		c.put(spool, "acknowledged")
		c.sleep(3 * time.Second)
		c.cutPower(primary, victim)
		c.corrupt(victim, "acknowledged", zeroFrom)

		c.reconnect()
		c.start(victim)
		c.sleep(10 * time.Second)
		requireKind(t, fault.Unavailable, errOf(c.spool(laggard, "s").Describe(ctx)))

		c.start(primary)
		c.settle()
		c.cutPower(primary)
		spool, _ = c.primaryAmong("s", victim, laggard)
		c.requireHolds(spool, "acknowledged")
	})
}

// loseLastSend cuts the power before the end of the log is recorded, and wipes
// every trace of a send. It returns what a client had been told of the message.
func (r *rig) loseLastSend() engine.MessageInfo {
	path, _ := r.locate(".seg", "kept")
	before := r.disk.Bytes(path)
	r.put(text("lost"))
	lost := r.list("q")[1]
	r.powerOff()
	r.disk.Corrupt(path, func([]byte) []byte { return before })
	return lost
}

// A token holds only the low byte of its epoch, which comes round after 256.
func TestNoIDOrHandleRecursAfterUncleanStops(t *testing.T) {
	for _, stops := range []int{1, 256} {
		t.Run(fmt.Sprint(stops), func(t *testing.T) {
			r := smallRig(t)
			r.put(text("kept"))
			leased := r.takeOne()
			kept := r.list("q")[0]
			lost := r.loseLastSend()
			require.NoError(t, r.open())
			for stop := range stops - 1 {
				if stop%8 == 0 { // Fewer segments make for quicker starts.
					r.checkpoint(1)
				}
				r.crash()
			}

			r.put(text("its successor"))
			successor := r.list("q")[1]
			require.NotEqual(t, lost.ID, successor.ID)
			requireKind(t, fault.StaleToken, r.DiscardByHandle(ctx, lost.Handle))
			require.Empty(t, sure(r.Lookup(ctx, "q", lost.ID))(t))

			require.Equal(t, map[engine.ID]string{kept.ID: "kept", successor.ID: "its successor"}, r.held())
			require.Equal(t, kept, r.list("q")[0])
			require.Len(t, sure(r.Lookup(ctx, "q", kept.ID, successor.ID))(t), 2)
			require.NoError(t, r.Ack(ctx, leased.Lease))
		})
	}
}

func TestACleanStopKeepsTheEpoch(t *testing.T) {
	r := withQueue(t, nil)
	r.crash()
	first := r.put(text("first")).IDs[0]
	r.restart()
	require.Equal(t, first.Epoch, r.put(text("second")).IDs[0].Epoch)
}

// Were that loss to pass, the next start would give out the same epoch again.
func TestTheLossOfAnEpochsStartIsReported(t *testing.T) {
	const segmentHeaderBytes = 28
	r := withQueue(t, nil)
	r.crash()
	r.put(text("in the new epoch"))
	r.powerOff()
	path, _ := r.locate(".seg", "in the new epoch")
	r.disk.Corrupt(path, func(data []byte) []byte { return zeroFrom(data, segmentHeaderBytes) })
	requireDamage(t, path, r.refusal())
}
