package engine_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// F2
func TestFollowerSyncsBeforeItAnswers(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		primary, follower, laggard := status.Nodes[0], status.Nodes[1], status.Nodes[2]
		c.isolate(laggard)
		c.slowDown(follower, 20*time.Millisecond)
		c.put(spool, "acknowledged")
		c.cutPower(primary, follower)

		c.reconnect()
		c.start(follower)
		spool, _ = c.primaryAmong("s", follower, laggard)
		c.requireHolds(spool, "acknowledged")
	})
}

// F2
func TestFollowerKeepsItsTermAcrossAPowerCut(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		deposed, status := c.newSpool("s", engine.Replication{})
		c.pause(status.Primary)
		spool, successor := c.primaryAmong("s", status.Nodes[1:]...)
		c.put(spool, "new")
		voter := without(status.Nodes[1:], successor)[0]
		c.cutPower(voter)
		c.isolate(successor)
		c.start(voter)
		c.unpause(status.Primary)
		require.Error(t, errOf(deposed.Send(ctx, "q", text("old"))))

		c.reconnect()
		c.settle()
		c.requireHolds(deposed, "new")
	})
}

// corrupt changes each file of a stopped machine that holds some text.
func (c *cluster) corrupt(name, text string, edit func(data []byte, at int) []byte) {
	c.t.Helper()
	found := false
	for path, content := range contents(c.machines[name].disk) {
		if at := strings.Index(content, text); at >= 0 {
			found = true
			c.machines[name].disk.Corrupt(path, func(data []byte) []byte { return edit(data, at) })
		}
	}
	require.True(c.t, found)
}

func flipBit(data []byte, at int) []byte {
	data[at] ^= 1
	return data
}

// requireNoVote gives a message to two of three nodes. It has one of them lose
// that, and meet the third while the other is away.
func requireNoVote(t *testing.T, lose func(c *cluster, victim string) (then func())) {
	inCluster(t, 3, func(c *cluster) {
		_, status := c.newSpool("s", engine.Replication{})
		primary, victim, laggard := status.Nodes[0], status.Nodes[1], status.Nodes[2]
		ruin := lose(c, victim)
		c.settle()
		c.isolate(laggard)
		c.put(c.spool(primary, "s"), "acknowledged", "later")
		c.cutPower(primary, victim)
		ruin()

		c.reconnect()
		c.start(victim)
		c.sleep(10 * time.Second)
		requireKind(t, fault.Unavailable, errOf(c.spool(laggard, "s").Describe(ctx)))

		c.start(primary)
		c.settle()
		c.cutPower(primary)
		spool, _ := c.primaryAmong("s", victim, laggard)
		c.requireHolds(spool, "acknowledged", "later")
	})
}

// F7
func TestDamagedReplicaHasNoVoteUntilItIsRefilled(t *testing.T) {
	for name, edit := range map[string]func([]byte, int) []byte{
		"a flipped bit": flipBit,
		"a cut file":    func(data []byte, at int) []byte { return data[:at] },
	} {
		t.Run(name, func(t *testing.T) {
			requireNoVote(t, func(c *cluster, victim string) func() {
				return func() { c.corrupt(victim, "acknowledged", edit) }
			})
		})
	}
}

// F7
func TestSpoolStopsWhenNoGoodCopyIsLeft(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.put(spool, "acknowledged", "later")
		c.settle()
		c.cutPower(status.Nodes...)
		for _, name := range status.Nodes {
			c.corrupt(name, "acknowledged", flipBit)
		}
		c.start(status.Nodes...)
		c.sleep(10 * time.Second)
		requireKind(t, fault.Unavailable, errOf(c.spool("n1", "s").Describe(ctx)))
		require.Contains(t, fileBytes(c.machines["n1"]), "later", "the damaged files are kept")
	})
}

// F7
func TestPrimaryThatFindsCorruptionHandsOverAndIsRefilled(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.put(spool, "precious")
		c.settle()
		c.corrupt(status.Primary, "precious", flipBit)
		deliveries, _ := spool.Receive(ctx, "q", engine.ReceiveOptions{}) // It may have handed over by then.
		require.Empty(t, deliveries)

		c.sleep(10 * time.Second)
		c.settle()
		require.Equal(t, "precious", string(c.takeOne(spool).Payload))
	})
}

// F7
func TestCorruptionThatNoReceiveFindsIsRepairedToo(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		require.NoError(t, errOf(spool.CreateQueue(ctx, "source", engine.DefaultSettings())))
		require.NoError(t, errOf(spool.Send(ctx, "source", text("precious"))))
		c.settle()
		c.corrupt(status.Primary, "precious", flipBit)
		require.NoError(t, errOf(spool.StartRedrive(ctx, "source", "q", 0)))

		c.sleep(15 * time.Second)
		c.settle()
		require.Equal(t, []string{"precious"}, payloads(must(spool.Receive(ctx, "source", engine.ReceiveOptions{}))))
	})
}

func TestCopyOfACorruptedOnlyCopyServesTheRest(t *testing.T) {
	for _, sent := range [][]string{{"rotted"}, {"rotted", "sound"}} {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{Replicas: 1})
			c.put(spool, sent...)
			c.corrupt(status.Primary, "rotted", flipBit)
			heir := without(threeNodes, status.Primary)[0]
			c.startMove(spool, heir)
			c.settle()
			spool = c.spool(heir, "s")
			require.NoError(t, spool.Checkpoint(ctx))
			require.ElementsMatch(t, sent[1:], payloads(must(spool.Receive(ctx, "q", engine.ReceiveOptions{Max: 2}))))
			require.EqualValues(t, 1, must(spool.Describe(ctx)).Stats.Unavailable)
		})
	}
}

// F10
func TestWipedNodeHasNoVoteUntilItIsRefilled(t *testing.T) {
	requireNoVote(t, func(c *cluster, victim string) func() { return func() { c.wipe(victim) } })
}

// F10
func TestRestoredNodeHasNoVoteUntilItIsRefilled(t *testing.T) {
	requireNoVote(t, func(c *cluster, victim string) func() {
		old := c.backUp(victim)
		return func() { c.replaceDisk(victim, "an old copy", old) }
	})
}

// F10
func TestCopyOfARunningNodeIsFoundOutByItsPrimary(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		victim := status.Nodes[1]
		old := c.machines[victim].disk.Durable()
		c.put(spool, "forgotten")
		c.settle()
		before, _ := spool.Replica().Status().Membership.On(victim)
		c.replaceDisk(victim, "an old copy", old)
		c.start(victim)
		c.settle()
		after, _ := spool.Replica().Status().Membership.On(victim)
		require.NotEqual(t, before.ID, after.ID)
	})
}

// F15
func TestTailThatWasCutBackNeverReappears(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		deposed, status := c.newSpool("s", engine.Replication{})
		c.isolate(status.Primary)
		first := c.meanwhile(func() error { return errOf(deposed.Send(ctx, "q", text("cut back"))) })
		c.sleep(50 * time.Millisecond)
		requireKind(t, fault.Unconfirmed, errOf(deposed.Send(ctx, "q", text("cut back too"))))
		requireKind(t, fault.Unconfirmed, <-first)
		spool, _ := c.primaryAmong("s", status.Nodes[1:]...)
		c.put(spool, "rewritten")
		c.reconnect()
		c.settle()
		c.requireHolds(deposed, "rewritten")

		c.cutPower(status.Nodes...)
		require.Contains(t, fileBytes(c.machines[status.Primary]), "cut back too")
		c.start(status.Nodes...)
		c.settle()
		c.requireHolds(c.spool(status.Primary, "s"), "rewritten")
	})
}

// F27
func TestSlowFollowerDoesNotSetThePace(t *testing.T) {
	for _, replicas := range []int{2, 3} {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{Replicas: replicas})
			c.slowDown(status.Nodes[1], 3*time.Second)
			began := c.time()
			c.put(spool, "with a witness, this waits until the spool is degraded")
			require.Less(t, c.time()-began, failoverBound)
			for range 500 {
				began = c.time()
				c.put(spool, "quick")
				require.Less(t, c.time()-began, 10*time.Millisecond)
				c.sleep(20 * time.Millisecond)
			}
			c.slowDown(status.Nodes[1], 0)
			c.settle()
		})
	}
}

// F27
func TestNodeWithFilesOfALaterReleaseStopsAndKeepsThem(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		c.newSpool("s", engine.Replication{})
		require.NoError(t, c.stop("n3"))
		c.corrupt("n3", "BOBBINSG", func(data []byte, _ int) []byte {
			return bytes.Replace(data, []byte("BOBBINSG\x01"), []byte("BOBBINSG\x02"), 1)
		})
		before := contents(c.machines["n3"].disk)
		c.start("n3")
		require.ErrorContains(t, c.process("n3").failure, "unknown format")
		require.Equal(t, before, contents(c.machines["n3"].disk))
		spool, _ := c.primaryAmong("s", "n1", "n2")
		c.put(spool, "served by the others")
	})
}

func TestFollowerFarBehindIsRefilledFromASnapshot(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.cutPower(status.Nodes[1])
		c.sleep(15 * time.Second)
		var sent []string
		for i := range 100 {
			sent = append(sent, fmt.Sprint(i, strings.Repeat(".", 5000)))
			c.put(spool, sent[i])
			c.sleep(150 * time.Millisecond)
		}
		require.NoError(t, spool.Checkpoint(ctx))
		require.NoError(t, spool.Checkpoint(ctx))
		c.start(status.Nodes[1])
		c.settle()
		c.locked(func() { require.Contains(t, c.log.String(), `"messages":100,"message":"refilled from a snapshot"`) })
		c.startMove(spool, status.Nodes[1])
		c.settle()
		c.requireHolds(c.spool(status.Nodes[1], "s"), sent...)
	})
}
