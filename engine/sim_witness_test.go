package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func (c *cluster) awaitDegraded(spool *engine.Spool) {
	c.t.Helper()
	c.await(failoverBound, func() error {
		if !spool.Own().Degraded {
			return errors.New("the spool is not degraded")
		}
		return nil
	})
}

func TestWitnessNeverOutranksTheCopyThatSurvives(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
		c.put(spool, "on both")
		c.block(status.Nodes[:1], status.Nodes[1:])
		sent := c.meanwhile(func() error { return errOf(spool.Send(ctx, "q", text("on one"))) })
		c.sleep(300 * time.Millisecond)
		require.Empty(t, sent, "the witness has committed an entry that has one copy")
		c.wipe(status.Primary)

		spool, _ = c.primaryAmong("s", status.Nodes[1])
		c.requireHolds(spool, "on both")
	})
}

func TestDegradedSpoolSaysSoAndWaitsForItsOnlyCopy(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
		c.cutPower(status.Nodes[1])
		c.put(spool, "on one")
		require.True(t, spool.Own().Degraded)
		require.Contains(t, c.node(status.Primary).Health().Problems, "spool s: it is down to one copy")

		c.cutPower(status.Primary)
		c.start(status.Nodes[1])
		for range 100 { // The witness has the longer log, and the copy lacks a message.
			c.sleep(100 * time.Millisecond)
			require.False(t, c.spool(status.Witness, "s").Own().Available)
			require.False(t, c.spool(status.Nodes[1], "s").Own().Available)
		}
		c.start(status.Primary)
		c.settle()
		spool = c.spool(status.Primary, "s")
		require.False(t, spool.Own().Degraded)
		c.requireHolds(spool, "on one")
		require.NotContains(t, fileBytes(c.machines[status.Witness]), "on one")
		require.Contains(t, fileBytes(c.machines[status.Nodes[1]]), "on one")
	})
}

func fileBytes(m *machine) (all string) {
	for _, content := range contents(m.disk) {
		all += content
	}
	return all
}

func TestSpoolCanRefuseToServeFromOneCopy(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 2, RefuseSingleCopy: true})
		c.put(spool, "on both")
		c.cutPower(status.Nodes[1])
		requireKind(t, fault.Unconfirmed, errOf(spool.Send(ctx, "q", text("in doubt"))))
		c.awaitDegraded(spool)
		requireKind(t, fault.Unavailable, errOf(spool.Send(ctx, "q", text("refused"))))

		c.start(status.Nodes[1])
		c.settle()
		c.put(spool, "on both again")
		c.requireHolds(spool, "on both", "in doubt", "on both again")
	})
}

func TestIdleSpoolSleepsAndWakes(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		const number = 2 // It follows the default spool.
		requireSleep := func() {
			t.Helper()
			c.sleep(5 * time.Second)
			c.locked(func() { clear(c.packets) })
			c.sleep(10 * time.Second)
			c.locked(func() { require.Zero(t, c.packets[number]) })
		}
		requireSleep()
		c.put(spool, "wakes it")
		c.locked(func() { require.NotZero(t, c.packets[number]) })
		requireSleep()

		c.cutPower(status.Primary)
		spool, _ = c.primaryAmong("s", status.Nodes[1:]...)
		c.requireHolds(spool, "wakes it")
		requireSleep()
		c.start(status.Primary)
		c.settle()
		requireSleep()
	})
}

// A copy that has not heard that its removal is committed can still be elected.
func TestRemovedCopyCannotPutTheWitnessAheadOfTheLastOne(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
		c.put(spool, "kept")
		c.setReplicas(spool, 1)
		for deadline := c.time() + settleBound; len(spool.Own().Replicas) == 3; c.sleep(100 * time.Microsecond) {
			require.Less(t, c.time(), deadline)
		}
		_, stays := replicaOn(spool.Own(), status.Witness)
		require.True(t, stays, "the copy is removed before the witness")

		c.isolate(status.Primary)
		c.sleep(5 * time.Second)
		c.reconnect()
		c.settle()
		c.requireHolds(spool, "kept")
	})
}
