package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

var (
	roomyPlan = engine.Plan{Queues: 100}
	tightPlan = engine.Plan{Queues: 100, Replicas: 1, Retention: time.Minute}
)

// restartWithPlan restarts nodes one at a time, with a new definition of the plan "team".
func (c *cluster) restartWithPlan(team engine.Plan, names ...string) {
	c.t.Helper()
	c.plans = map[string]engine.Plan{"team": team}
	for _, name := range names {
		require.NoError(c.t, c.stop(name))
		c.start(name)
		c.await(settleBound, func() error { return c.node(name).Ready(ctx) })
	}
}

func (c *cluster) defaultAccountOn(name string) *engine.Account {
	return must(c.node(name).Account(engine.DefaultAccount))
}

// fillTeam puts the default account on the plan "team", with a message that is older than tightPlan allows.
func (c *cluster) fillTeam(nodes ...string) {
	require.NoError(c.t, c.defaultAccountOn("n1").Update(func(info *engine.AccountInfo) { info.Plan = "team" }))
	spool, _ := c.primaryAmong(engine.DefaultSpool, nodes...)
	must(spool.CreateQueue(ctx, "q", engine.DefaultSettings()))
	c.put(spool, "old")
	c.sleep(tightPlan.Retention + time.Second)
}

func (c *cluster) requireNothingShrunk(nodes ...string) {
	c.t.Helper()
	spool, _ := c.primaryAmong(engine.DefaultSpool, nodes...)
	c.requireHolds(spool, "old")
	require.Len(c.t, spool.Own().Nodes, 3)
}

func (c *cluster) awaitPlan(want engine.Plan) {
	c.t.Helper()
	c.await(settleBound, func() error {
		for _, name := range threeNodes {
			if got := c.defaultAccountOn(name).Plan(); got != want {
				return fmt.Errorf("%s has the plan %+v", name, got)
			}
		}
		return nil
	})
}

func TestAPlanShrinksOnlyWithEveryNodeAndConsent(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		c.plans = map[string]engine.Plan{"team": roomyPlan}
		c.form(threeNodes...)
		c.fillTeam(threeNodes...)

		for _, name := range threeNodes[:2] {
			c.restartWithPlan(tightPlan, name)
			require.NoError(c.t, c.node(name).Cluster().ForcePlans())
			c.awaitPlan(roomyPlan)
			c.requireNothingShrunk(threeNodes...)
		}
		require.Contains(c.t, c.node("n1").Health().Problems, "this node's settings for plan team wait for the nodes [n3] to be started with the same settings")
		c.restartWithPlan(tightPlan, "n3")
		c.requireNothingShrunk(threeNodes...)

		require.NoError(c.t, c.node("n3").Cluster().ForcePlans())
		c.awaitPlan(tightPlan)
		c.settle()
		spool, _ := c.primaryAmong(engine.DefaultSpool, threeNodes...)
		c.requireHolds(spool)
		require.Len(c.t, c.replicasIn(spool.Dir()), 1)

		// A change that loses nothing needs every node, and no consent.
		c.restartWithPlan(roomyPlan, "n1", "n2")
		require.Equal(c.t, tightPlan, c.defaultAccountOn("n3").Plan())
		c.restartWithPlan(roomyPlan, "n3")
		c.awaitPlan(roomyPlan)
		c.settle()
		require.Len(c.t, c.replicasIn(spool.Dir()), 3)
	})
}

func TestAnUpgradedNodeShrinksNothing(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		c.plans = map[string]engine.Plan{"team": roomyPlan}
		absent := formatOneCluster(c)
		c.fillTeam("n1", "n2")
		c.restartWithPlan(tightPlan, "n1", "n2")
		c.requireNothingShrunk("n1", "n2")

		c.start(absent)
		c.awaitFormat(event.Format2, threeNodes...)
		c.settle()
		c.requireNothingShrunk(threeNodes...)
		require.NoError(c.t, c.node("n1").Cluster().ForcePlans())
		c.awaitPlan(tightPlan)
	})
}

func TestAnUpgradeStoresThePlansAndDeclaredKeysOfTheRunningNodes(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		team := engine.Plan{Retention: 1000 * 24 * time.Hour}
		c.plans = map[string]engine.Plan{"team": team}
		absent := formatOneCluster(c)
		account := c.defaultAccountOn("n1")
		require.NoError(c.t, account.Update(func(info *engine.AccountInfo) { info.Plan = "team" }))
		must(account.DeclareKey(engine.KeyInfo{ID: "worker", Role: engine.RoleFull}, secretOf("worker")))
		require.NoError(c.t, c.node("n1").Cluster().KeepDeclaredKeys([]string{"worker"}))

		c.start(absent)
		c.awaitPlan(team)
		c.settle()
		require.NoError(c.t, c.node("n2").Cluster().KeepDeclaredKeys(nil))
		require.NotNil(c.t, c.node("n3").KeyWithID("worker"), "n2 never declared it")
		require.NoError(c.t, c.node("n1").Cluster().KeepDeclaredKeys(nil))
		require.Nil(c.t, c.node("n3").KeyWithID("worker"))
	})
}

func TestAShorterRetentionNeedsConsentWhileNoPrimaryCanCount(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		c.form(threeNodes...)
		_, status := c.newSpool("single", engine.Replication{Replicas: 1})
		c.cutPower(status.Primary)
		c.sleep(failoverBound)
		err := c.defaultAccountOn(without(threeNodes, status.Primary)[0]).Update(func(info *engine.AccountInfo) { info.Plan = "business" })
		requireKind(c.t, fault.ConsentNeeded, err)
		require.EqualError(c.t, err, "the change would drop any older messages (no primary could count them) of spool single")
	})
}
