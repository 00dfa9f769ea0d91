package engine_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// firstSpoolDir is that of the first spool which a test makes.
const firstSpoolDir = "/data/spools/000002"

var threeNodes = machineNames[:3]

// filesOf lists a directory's files of one kind on a machine, oldest first.
func (c *cluster) filesOf(name, dir, suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(contents(c.machines[name].disk))), func(path string) bool {
		return filepath.Dir(path) != dir || filepath.Ext(path) != suffix
	})
}

// F1, F3
func TestPowerCutOnEveryNodeLosesNothingAcknowledged(t *testing.T) {
	for replicas := 1; replicas <= 3; replicas++ {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{Replicas: replicas})
			for _, name := range threeNodes {
				c.slowDown(name, 20*time.Millisecond)
			}
			c.put(spool, "acked", "kept")
			require.NoError(t, spool.Ack(ctx, c.takeOne(spool).Lease))
			c.put(spool, "last")
			c.cutPower(threeNodes...)
			c.start(threeNodes...)
			c.settle()
			c.requireHolds(c.spool(status.Primary, "s"), "kept", "last")
		})
	}
}

// F4
func TestWriteThatIsTornOnEveryNodeIsKeptOrDroppedWhole(t *testing.T) {
	torn := 0
	for seed := range uint64(8) {
		simulate(t, seed, func(c *cluster) {
			c.form(threeNodes...)
			spool, status := c.newSpool("s", engine.Replication{})
			c.put(spool, "acknowledged")
			c.settle()
			for _, name := range threeNodes {
				c.slowDown(name, 50*time.Millisecond)
			}
			c.meanwhile(func() error { return errOf(spool.Send(ctx, "q", bulky(1, 3000), bulky(2, 3000))) })
			c.sleep(25 * time.Millisecond)
			c.tearPower(threeNodes...)
			for range 2 {
				c.start(threeNodes...)
				c.settle()
				c.put(c.spool(status.Primary, "s"), "later")
				c.cutPower(threeNodes...)
			}
			c.start(threeNodes...)
			c.settle()
			require.Contains(t, []int64{3, 5}, c.spool(status.Primary, "s").Image().Messages)
			c.locked(func() { torn += c.seen["files: .torn"] })
		})
	}
	require.NotZero(t, torn)
}

// F5
func TestFollowerWhoseLastWriteIsCorruptedGetsItAgain(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.put(spool, "acknowledged")
		c.settle()
		c.cutPower(status.Nodes[1])
		c.corrupt(status.Nodes[1], "acknowledged", flipBit)
		c.start(status.Nodes[1])
		c.settle()
		c.startMove(spool, status.Nodes[1])
		c.settle()
		c.requireHolds(c.spool(status.Nodes[1], "s"), "acknowledged")
	})
}

// F8
func TestNodeWhoseCheckpointsAreCorruptIsRefilledAndErasesNothing(t *testing.T) {
	for _, dir := range []string{firstSpoolDir, "/data/catalog"} {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{})
			c.put(spool, "kept")
			for range 3 {
				require.NoError(t, spool.Checkpoint(ctx))
				require.NoError(t, c.node(status.Primary).CheckpointCatalog(ctx))
			}
			require.NoError(t, c.stop(status.Primary))
			checkpoints := c.filesOf(status.Primary, dir, ".checkpoint")
			require.Len(t, checkpoints, 2)
			for _, path := range checkpoints {
				c.machines[status.Primary].disk.Corrupt(path, func(data []byte) []byte { return flipBit(data, len(data)/2) })
			}
			c.start(status.Primary)
			c.settle()
			c.requireHolds(c.spool(status.Primary, "s"), "kept")
		})
	}
}

// F9
func TestReplicaThatLacksASegmentHasNoVoteUntilItIsRefilled(t *testing.T) {
	requireNoVote(t, func(c *cluster, victim string) func() {
		return func() {
			fs, segments := c.machines[victim].disk, c.filesOf(victim, firstSpoolDir, ".seg")
			holder := slices.IndexFunc(segments, func(path string) bool { return strings.Contains(string(fs.Bytes(path)), "acknowledged") })
			require.NoError(t, fs.Remove(segments[holder]))
		}
	})
}

// F11
func TestPrimaryWhoseSyncFailsStopsAndIsReplaced(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		failing, status := c.newSpool("s", engine.Replication{})
		c.put(failing, "before")
		c.failSync(status.Primary, firstSpoolDir)
		requireKind(t, fault.Unconfirmed, errOf(failing.Send(ctx, "q", text("in doubt"))))
		spool, _ := c.primaryAmong("s", status.Nodes[1:]...)
		c.put(spool, "after")
		c.sleep(10 * time.Second)
		requireKind(t, fault.NotPrimary, errOf(failing.Send(ctx, "q", text("refused"))))
		require.False(t, c.node(status.Primary).Health().Serving)

		_ = c.stop(status.Primary) // It reports that sync.
		c.start(status.Primary)
		c.settle()
		c.cutPower(status.Primary)
		c.start(status.Primary)
		c.settle()
		c.requireHolds(c.spool(status.Primary, "s"), "before", "in doubt", "after")
	})
}

// F12
func TestNodeWithAFullDiskDropsOutUntilItHasRoom(t *testing.T) {
	for place := range 2 {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{})
			full := status.Nodes[place]
			c.fillDisk(full)
			_ = errOf(spool.Send(ctx, "q", text("reaches the others"))) // A primary leaves it in doubt.
			spool, _ = c.primaryAmong("s", without(status.Nodes, full)...)
			c.put(spool, "meanwhile")
			require.False(t, c.node(full).Health().Serving)

			c.eachProcess(threeNodes, func(p *process) { p.full = false })
			c.settle()
			require.True(t, c.node(full).Health().Serving)
			c.cutPower(threeNodes...)
			c.start(threeNodes...)
			c.settle()
			c.requireHolds(c.spool(status.Primary, "s"), "reaches the others", "meanwhile")
		})
	}
}

// atEveryStep cuts a node's power at each change to the first spool's files that
// some work makes. Settling then compares that node's state with the others'.
func atEveryStep(t *testing.T, work func(c *cluster, spool *engine.Spool, victim string, arm func())) {
	for step, interrupted := 0, true; interrupted; step++ {
		simulate(t, uint64(step), func(c *cluster) {
			c.form(threeNodes...)
			spool, status := c.newSpool("s", engine.Replication{})
			victim := status.Nodes[1]
			c.put(spool, "leased", strings.Repeat("acked", 20000), "waiting")
			c.takeOne(spool)
			require.NoError(t, spool.Ack(ctx, c.takeOne(spool).Lease))
			c.settle()
			work(c, spool, victim, func() { c.cutPowerDuring(victim, firstSpoolDir, step) })
			interrupted = c.isOff(victim)
			require.True(t, interrupted || step > 10, "the work took only %d steps", step)

			c.cutPower(victim)
			c.start(victim)
			c.await(settleBound, func() error { return errOf(spool.Replicas().MovePrimary(ctx, victim)) })
			c.settle()
			c.requireHolds(c.spool(victim, "s"), "leased", "waiting")
		})
	}
}

// F13, F14
func TestPowerCutAtEveryStepOfAFollowersCheckpoint(t *testing.T) {
	atEveryStep(t, func(c *cluster, _ *engine.Spool, victim string, arm func()) {
		follower := c.spool(victim, "s")
		arm()
		_ = follower.Checkpoint(ctx) // It fails with the power.
	})
}

// F13, F14
func TestPowerCutAtEveryStepOfARefill(t *testing.T) {
	atEveryStep(t, func(c *cluster, _ *engine.Spool, victim string, arm func()) {
		c.wipe(victim)
		c.start(victim)
		arm()
		c.within(settleBound, func() bool { return c.isOff(victim) || c.unsettled() == nil })
	})
}

func (c *cluster) isOff(name string) (off bool) {
	c.locked(func() { off = c.machines[name].process == nil })
	return off
}

// F12
func TestRefillThatFillsTheDiskGoesOnOnceThereIsRoom(t *testing.T) {
	for step, filled := 0, true; filled; step++ {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{})
			c.put(spool, "kept")
			victim, writes := status.Nodes[1], 0
			c.wipe(victim)
			c.start(victim)
			c.eachProcess([]string{victim}, func(p *process) {
				p.sabotage = func(op disktest.Op) error {
					if op.Name == "write" && filepath.Dir(op.Path) == firstSpoolDir {
						writes++
					}
					p.full = writes > step
					return nil
				}
			})
			c.sleep(2 * time.Second)
			c.eachProcess([]string{victim}, func(p *process) { filled, p.full, p.sabotage = p.full, false, nil })
			require.True(t, filled || step > 5, "the refill took only %d writes", step)
			c.settle()
		})
	}
}

// F23
func TestOldMessageAndAbsentFollowerPinNoLog(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.put(spool, "old")
		c.takeOne(spool)
		c.cutPower(status.Nodes[2])
		const passed = 200 * 20000
		for i := range 200 {
			require.NoError(t, errOf(spool.Send(ctx, "q", bulky(i, passed/200))))
			require.NoError(t, spool.Ack(ctx, c.takeOne(spool).Lease))
		}
		c.sleep(30 * time.Second)
		for _, name := range status.Nodes[:2] {
			require.Less(t, c.machines[name].disk.Used(), int64(passed/5), name)
		}
		c.start(status.Nodes[2])
		c.settle()
		c.requireHolds(spool, "old")
	})
}

func TestCheckpointThatWaitsForACommitEndsWithItsReplica(t *testing.T) {
	for name, end := range map[string]func(*cluster, string){
		"stop":      func(c *cluster, node string) { require.NoError(c.t, c.stop(node)) },
		"power cut": func(c *cluster, node string) { c.cutPower(node) },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 3, func(c *cluster) {
				spool, status := c.newSpool("s", engine.Replication{})
				c.isolate(status.Primary)
				sent := c.meanwhile(func() error { return errOf(spool.Send(ctx, "q", text("in doubt"))) })
				c.sleep(20 * time.Millisecond)
				saved := c.meanwhile(func() error { return spool.Checkpoint(ctx) })
				c.sleep(20 * time.Millisecond)
				require.Empty(c.t, saved)

				end(c, status.Primary)
				c.sleep(time.Second)
				require.Error(c.t, <-sent)
				require.Len(c.t, saved, 1)
				require.Error(c.t, <-saved)
			})
		})
	}
}
