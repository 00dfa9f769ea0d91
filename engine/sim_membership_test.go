package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func (c *cluster) setReplicas(spool *engine.Spool, replicas int) {
	c.t.Helper()
	require.NoError(c.t, spool.Replicas().SetReplication(func(r *engine.Replication) { r.Replicas = replicas }))
}

// startMove does not wait for the move to be done.
func (c *cluster) startMove(spool *engine.Spool, to string) {
	c.t.Helper()
	waiting, cancel := context.WithCancel(ctx)
	cancel()
	require.NoError(c.t, errOf(spool.Replicas().MovePrimary(waiting, to)))
}

func (c *cluster) slowDown(name string, by time.Duration) {
	c.locked(func() { c.machines[name].slowSync = by })
}

func replicaOn(status admin.SpoolStatus, node string) (admin.ReplicaStatus, bool) {
	if i := slices.IndexFunc(status.Replicas, func(r admin.ReplicaStatus) bool { return r.Node == node }); i >= 0 {
		return status.Replicas[i], true
	}
	return admin.ReplicaStatus{}, false
}

// F19
func TestNewcomerCatchesUpBeforeItVotes(t *testing.T) {
	inCluster(t, 4, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 3})
		c.put(spool, "old")
		newcomer := without(machineNames[:4], status.Nodes...)[0]
		c.slowDown(newcomer, 500*time.Millisecond)
		c.startMove(spool, newcomer)

		sawLearner := false
		c.await(settleBound, func() error {
			status := spool.Own()
			member, found := replicaOn(status, newcomer)
			if sawLearner = sawLearner || (found && !member.Voting); !member.Voting {
				require.Len(t, slices.DeleteFunc(status.Replicas, func(r admin.ReplicaStatus) bool { return !r.Voting }), 3)
				return fmt.Errorf("%s does not vote", newcomer)
			}
			return nil
		})
		require.True(t, sawLearner)
		require.EqualValues(t, 1, c.spool(newcomer, "s").Image().Messages)
	})
}

// F19
func TestMoveOutlastsTheLossOfItsPrimaryAtAnyMoment(t *testing.T) {
	for delay := time.Duration(0); delay < 400*time.Millisecond; delay += 30 * time.Millisecond {
		inCluster(t, 4, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
			newcomer := without(machineNames[:4], status.Nodes...)[0]
			c.put(spool, "before")
			c.startMove(c.spool(newcomer, "s"), newcomer)
			c.sleep(delay)
			c.tearPower(status.Primary)
			c.isolate(status.Nodes[2])
			c.sleep(2 * time.Second)
			c.reconnect()
			c.start(status.Primary)
			c.settle()
			c.requireHolds(c.spool(newcomer, "s"), "before")
		})
	}
}

func TestChangeOfReplicasDoesNotCountOnAWipedOne(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
			c.put(spool, "kept")
			c.sleep(5 * time.Second)
			c.wipe(status.Nodes[1])
			c.setReplicas(spool, replicas)
			c.sleep(5 * time.Second)
			c.requireHolds(spool, "kept")
			c.start(status.Nodes[1])
			c.settle()
		})
	}
}

func TestThirdCopyBecomesTheOnlyOnePastAWipedOne(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
		c.put(spool, "kept")
		c.wipe(status.Nodes[1])
		c.sleep(2 * time.Second)
		c.setReplicas(spool, 1)
		c.startMove(spool, status.Nodes[2])
		c.start(status.Nodes[1])
		c.settle()
		c.requireHolds(c.spool(status.Nodes[2], "s"), "kept")
	})
}

func TestReadsAreAnsweredWhileTheOtherVotersLeave(t *testing.T) {
	for seed := range uint64(5) {
		simulate(t, seed, func(c *cluster) {
			c.form("n1", "n2", "n3")
			spool, _ := c.newSpool("s", engine.Replication{Replicas: 3})
			c.setReplicas(spool, 1)
			for len(spool.Own().Replicas) > 1 {
				c.requireHolds(spool)
			}
		})
	}
}

func TestAddedNodeTakesItsShareAndRemovedNodeGivesItUp(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		for i := range 7 {
			spool, _ := c.newSpool(fmt.Sprint("s", i), engine.Replication{Replicas: 1 + i%2})
			c.put(spool, spool.Name())
		}
		requireSpread := func(nodes ...string) {
			t.Helper()
			c.settle()
			primaries, copies := make([]int, len(nodes)), make([]int, len(nodes))
			for _, status := range c.node("n2").Cluster().Status(ctx).Spools {
				primaries[slices.Index(nodes, status.Primary)]++
				for _, node := range status.Nodes {
					copies[slices.Index(nodes, node)]++
				}
				if status.Name != engine.DefaultSpool {
					c.requireHolds(c.spool(status.Primary, status.Name), status.Name)
				}
			}
			require.LessOrEqual(t, slices.Max(primaries)-slices.Min(primaries), 2, "primaries: %v", primaries)
			require.LessOrEqual(t, slices.Max(copies)-slices.Min(copies), 1, "copies: %v", copies)
		}
		requireSpread("n1", "n2", "n3")

		c.enlist("n4", "n1", "n2", "n3")
		require.NoError(t, c.node("n3").Cluster().AddNode("n4", addressOf("n4")))
		requireSpread("n1", "n2", "n3", "n4")

		c.await(settleBound, func() error { return removeNode(c.node("n2"), "n1") })
		c.cutPower("n1")
		requireSpread("n2", "n3", "n4")
	})
}

func TestPlanCapsReplicas(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		c.plans = map[string]engine.Plan{"two": {Replicas: 2}, "one": {Replicas: 1}}
		c.form("n1", "n2", "n3")
		account, err := c.node("n2").CreateAccount(engine.AccountInfo{Name: "acme", Plan: "two"})
		require.NoError(t, err)
		spool, err := account.Spool(engine.DefaultSpool)
		require.NoError(t, err)
		require.Len(t, spool.Own().Nodes, 3)

		requireLimit(t, fault.ReplicaLimit, 2, errOf(account.CreateReplicated("big", engine.Replication{Replicas: 3})))
		requireLimit(t, fault.ReplicaLimit, 2, spool.Replicas().SetReplication(func(r *engine.Replication) { r.Replicas = 3 }))
		requireKind(t, fault.Invalid, c.spool("n1", engine.DefaultSpool).Replicas().SetReplication(func(r *engine.Replication) { r.Replicas = 4 }))

		for _, step := range []struct {
			plan     string
			replicas int
		}{{"one", 1}, {"unlimited", 3}} {
			require.NoError(t, account.ForceUpdate(func(info *engine.AccountInfo) { info.Plan = step.plan }))
			c.settle()
			require.Len(t, c.replicasIn(spool.Dir()), step.replicas)
		}
	})
}

func TestARemovalEndsOnlyOnceTheCatalogCanDoWithoutTheNode(t *testing.T) {
	for _, through := range []string{"n1", "n2", "n4"} {
		inCluster(t, 4, func(c *cluster) {
			c.cutPower("n3")
			c.sleep(2 * time.Second)
			for range 3 {
				require.ErrorContains(c.t, removeNode(c.node(through), "n4"), "1 groups still count")
			}

			c.start("n3")
			c.await(settleBound, func() error { return removeNode(c.node(through), "n4") })
			c.cutPower("n3", "n4")
			c.sleep(failoverBound)
			require.NoError(c.t, errOf(c.node("n1").CreateSpool("later")))
		})
	}
}
