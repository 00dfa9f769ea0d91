package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// leaveBehind has a survivor miss a lease on the message "kept", and a message with its own lease.
func (c *cluster) leaveBehind(spool *engine.Spool, survivor string) (lost []engine.Delivery) {
	c.put(spool, "kept")
	c.settle()
	require.NoError(c.t, c.stop(survivor))
	c.put(spool, "lost")
	return []engine.Delivery{c.takeOne(spool), c.takeOne(spool)}
}

// requireNewEpoch repeats what was lost, so that only the epoch tells the tokens apart.
func (c *cluster) requireNewEpoch(spool *engine.Spool, lost []engine.Delivery) {
	c.t.Helper()
	c.requireHolds(spool, "kept")
	c.put(spool, "new")
	kept, fresh := c.takeOne(spool), c.takeOne(spool)
	require.Equal(c.t, lost[0].ID, kept.ID)
	require.Greater(c.t, fresh.ID.Epoch, lost[1].ID.Epoch)
	for _, d := range lost {
		requireKind(c.t, fault.StaleToken, spool.Ack(ctx, d.Lease))
	}
	c.requireHolds(spool, "kept", "new")
}

func TestSpoolIsRescuedFromOneSurvivor(t *testing.T) {
	inCluster(t, 5, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 3})
		survivor, gone := status.Nodes[2], status.Nodes[:2]
		requireKind(t, fault.Invalid, spool.Replicas().Rescue(ctx, survivor, func(admin.RecoveryPoint) bool { return true }))
		lost := c.leaveBehind(spool, survivor)
		c.cutPower(gone...)
		c.start(survivor)
		c.await(settleBound, func() error { return c.node(survivor).Join(ctx) })

		spool = c.spool(survivor, "s")
		var offered admin.RecoveryPoint
		require.NoError(t, spool.Replicas().Rescue(ctx, survivor, func(r admin.RecoveryPoint) bool { offered = r; return false }))
		require.True(t, offered.HasCopy)
		require.EqualValues(t, 1, offered.Messages)
		require.False(t, spool.Own().Available)

		require.NoError(t, spool.Replicas().Rescue(ctx, survivor, func(admin.RecoveryPoint) bool { return true }))
		c.requireNewEpoch(spool, lost)

		c.start(gone...) // They are a majority of the old group, and must not bring it back.
		c.settle()
		spool, _ = c.primaryAmong("s", machineNames[:5]...)
		c.requireHolds(spool, "kept", "new")
		require.Len(t, c.replicasIn(spool.Dir()), 3)
	})
}

func TestSpoolWithNoCopyLeftIsRescuedEmpty(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 1})
		c.put(spool, "lost")
		lost := c.takeOne(spool)
		c.wipe(status.Primary)
		c.start(status.Primary)
		c.sleep(5 * time.Second)
		spool = c.spool(status.Primary, "s")
		requireKind(t, fault.Unavailable, errOf(spool.Describe(ctx)))

		require.NoError(t, spool.Replicas().Rescue(ctx, status.Primary, func(r admin.RecoveryPoint) bool { return !r.HasCopy }))
		require.NoError(t, errOf(spool.CreateQueue(ctx, "q", engine.DefaultSettings())))
		c.put(spool, "new")
		require.NotEqual(t, lost.ID, c.takeOne(spool).ID)
		requireKind(t, fault.StaleToken, spool.Ack(ctx, lost.Lease))
	})
}

func TestClusterIsRescuedFromOneNode(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 3})
		survivor, gone := status.Nodes[2], status.Nodes[:2]
		lost := c.leaveBehind(spool, survivor)
		c.cutPower(gone...)

		var offered []admin.RecoveryPoint
		options := engine.Options{FS: c.machines[survivor].disk, Clock: clock.NewManual(epoch.Add(c.time()))}
		require.NoError(t, options.Directory(dataDir).Rescue(func(r []admin.RecoveryPoint) bool { offered = r; return true }))
		require.Len(t, offered, 2)
		require.EqualValues(t, 1, offered[1].Messages)

		c.machines[survivor].peers = nil
		c.start(survivor)
		c.requireNewEpoch(c.spool(survivor, "s"), lost)

		require.NoError(t, c.stop(survivor))
		c.form(survivor, "n4", "n5")
		spool, _ = c.primaryAmong("s", survivor, "n4", "n5")
		c.start(gone...) // They go on calling it, as the cluster that it has left.
		c.sleep(5 * time.Second)
		c.requireHolds(spool, "kept", "new")
		require.Len(t, spool.Own().Replicas, 3)
	})
}
