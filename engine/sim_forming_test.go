package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func (c *cluster) requireUnready(names ...string) {
	c.t.Helper()
	for _, name := range names {
		requireKind(c.t, fault.Unavailable, c.node(name).Ready(ctx))
	}
}

func TestClusterFormsOnlyOnceEveryPeerIsThere(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		c.list("n1", "n2", "n3")
		c.start("n1", "n2")
		c.sleep(30 * time.Second)
		c.requireUnready("n1", "n2")
		require.Empty(t, c.node("n1").Accounts())

		c.start("n3")
		c.settle()
		for _, name := range machineNames[:3] {
			require.NoError(t, c.node(name).Ready(ctx))
		}
	})
}

func TestFormingOutlastsAPowerCutAtAnyMoment(t *testing.T) {
	for seed := range uint64(45) {
		simulate(t, seed, func(c *cluster) {
			c.list("n1", "n2", "n3")
			c.start("n1", "n2", "n3")
			c.sleep(time.Duration(seed) * 20 * time.Millisecond)
			victims := [][]string{{"n1"}, {"n2"}, {"n1", "n2", "n3"}}[seed%3]
			c.tearPower(victims...)
			c.start(victims...)
			c.settle()
		})
	}
}

// F10
func TestWipedNodesNeverStartASecondCluster(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		c.isolate("n3")
		c.wipe("n1")
		c.wipe("n2")
		c.start("n1", "n2")
		c.sleep(10 * time.Second)
		c.requireUnready("n1", "n2")
		c.reconnect()
		c.sleep(10 * time.Second)
		c.requireUnready("n1", "n2", "n3")
	})
}

// F10
func TestDiskOfAnotherClusterIsIgnored(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		require.NoError(t, errOf(c.node("n1").CreateSpool("foreign")))
		c.cutPower("n3")
		foreign := c.machines["n3"].disk
		for _, name := range machineNames[:3] {
			c.wipe(name)
		}
		c.form("n1", "n2", "n3")
		spool, _ := c.newSpool("s", engine.Replication{})
		c.put(spool, "kept")

		c.replaceDisk("n3", "the disk of another cluster", foreign)
		c.start("n3")
		c.sleep(10 * time.Second)
		c.requireUnready("n3")
		require.Contains(t, c.node("n1").Health().Problems, "node n3 cannot be reached")
		spool, _ = c.primaryAmong("s", "n1", "n2")
		c.requireHolds(spool, "kept")
	})
}

func TestLoneNodeGrowsIntoACluster(t *testing.T) {
	for _, lone := range []string{"n1", "n3"} {
		simulate(t, 1, func(c *cluster) {
			c.start(lone)
			spool := c.spool(lone, engine.DefaultSpool)
			require.NoError(t, errOf(spool.CreateQueue(ctx, "q", engine.DefaultSettings())))
			c.put(spool, "leased", "waiting")
			lease := c.takeOne(spool).Lease
			require.NoError(t, c.stop(lone))

			c.form("n1", "n2", "n3")
			require.Len(t, c.replicasIn(spool.Dir()), 3)
			c.wipe(lone)
			spool, _ = c.primaryAmong(engine.DefaultSpool, without(machineNames[:3], lone)...)
			require.NoError(t, spool.Ack(ctx, lease))
			c.requireHolds(spool, "waiting")
			c.start(lone)
			c.settle()
		})
	}
}
