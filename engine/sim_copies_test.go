package engine_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func fileBytes(m *machine) (all string) {
	for _, content := range contents(m.disk) {
		all += content
	}
	return all
}

// copiesOf counts the machines that would have a payload after a power cut.
func (c *cluster) copiesOf(payload string) (copies int) {
	for _, m := range c.machines {
		if strings.Contains(fileBytes(&machine{disk: m.disk.Durable()}), payload) {
			copies++
		}
	}
	return copies
}

// putTwice sends a message, and requires two copies of it by the time of the answer.
func (c *cluster) putTwice(spool *engine.Spool, payload string) {
	c.t.Helper()
	c.put(spool, payload)
	require.GreaterOrEqual(c.t, c.copiesOf(payload), 2, "copies of %q", payload)
}

// awaitServing waits until one of some nodes answers calls for the spool "s".
func (c *cluster) awaitServing(nodes ...string) (spool *engine.Spool) {
	c.t.Helper()
	c.await(settleBound, func() (err error) {
		for _, node := range nodes {
			spool, err = c.node(node).Spool("s")
			if err == nil {
				_, err = spool.Read(ctx, "q", engine.MessageQuery{})
			}
			if err == nil {
				return nil
			}
		}
		return err
	})
	return spool
}

// unanswered is a send under way, and the machines that have synced it to their logs.
type unanswered struct {
	dir     string
	payload []byte
	synced  map[*machine]bool
}

// noteSync is told of each segment that a process syncs.
func (p *process) noteSync(path string) {
	var content []byte
	p.mu.Lock()
	defer p.mu.Unlock()
	for send := range p.unanswered {
		if p.dead || send.dir != filepath.Dir(path) {
			continue
		}
		if content == nil {
			content = p.volume.disk.Bytes(path)
		}
		if bytes.Contains(content, send.payload) {
			send.synced[p.machine] = true
		}
	}
}

// countCopies returns how many machines synced a payload while send ran.
func (c *cluster) countCopies(spool *engine.Spool, payload []byte, send func()) (copies int) {
	watched := &unanswered{dir: dataDir + spool.Dir(), payload: payload, synced: map[*machine]bool{}}
	c.locked(func() { c.unanswered[watched] = true })
	send()
	c.locked(func() {
		delete(c.unanswered, watched)
		copies = len(watched.synced)
	})
	return copies
}

func TestSpoolOfTwoReplicasGoesOnWithTwoCopiesWhicheverNodeIsLost(t *testing.T) {
	for _, lost := range threeNodes {
		inCluster(t, 3, func(c *cluster) {
			spool, _ := c.newSpool("s", engine.Replication{Replicas: 2})
			c.putTwice(spool, "before the loss")
			c.cutPower(lost)
			spool, primary := c.primaryAmong("s", without(threeNodes, lost)...)
			c.putTwice(spool, "after the loss")

			c.wipe(primary)
			c.start(lost)
			spool = c.awaitServing(without(threeNodes, primary)...)
			c.requireHolds(spool, "before the loss", "after the loss")
		})
	}
}

func TestSpoolOnTwoNodesAnswersNothingWithOne(t *testing.T) {
	inCluster(t, 2, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
		c.cutPower(status.Nodes[1])
		requireKind(t, fault.Unconfirmed, errOf(spool.Send(ctx, "q", text("in doubt"))))
		require.Error(t, errOf(spool.Send(ctx, "q", text("refused"))))
		require.Zero(t, c.copiesOf("refused"))
	})
}

func TestNodeIsNotRemovedIfASpoolThatAsksForTwoCopiesWouldHaveOne(t *testing.T) {
	inCluster(t, 2, func(c *cluster) {
		spool, _ := c.newSpool("s", engine.Replication{Replicas: 2})
		_, err := c.node("n1").Cluster().RemoveNode(ctx, "n2")
		requireKind(t, fault.Invalid, err)
		require.ErrorContains(t, err, "spool s asks for 2 replicas")

		c.setReplicas(spool, 1)
		c.await(settleBound, func() error { return removeNode(c.node("n1"), "n2") })
	})
}

func TestRescuedSpoolWaitsForItsSecondCopy(t *testing.T) {
	inCluster(t, 5, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 3})
		c.put(spool, "kept")
		c.settle()
		survivor, spare := status.Nodes[2], without(machineNames[:5], status.Nodes...)
		c.cutPower(status.Nodes[:2]...)
		c.sleep(failoverBound)
		for _, name := range spare {
			c.failWrites(name, dataDir+spool.Dir())
		}

		spool = c.spool(survivor, "s")
		require.NoError(t, spool.Replicas().Rescue(ctx, survivor, func(admin.RecoveryPoint) bool { return true }))
		requireKind(t, fault.Unavailable, errOf(spool.Send(ctx, "q", text("on one"))))

		c.eachProcess(spare, func(p *process) { p.sabotage = nil })
		spool = c.awaitServing(survivor)
		c.putTwice(spool, "on two")
		c.requireHolds(spool, "kept", "on two")
	})
}

func TestSpoolOfOneReplicaServesWhileItGetsMoreUnlessItRefusesASingleCopy(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 1})
		others := without(threeNodes, status.Primary)
		for _, name := range others {
			c.failWrites(name, dataDir+spool.Dir())
		}
		c.setReplicas(spool, 2)
		c.put(spool, "as before")
		require.True(t, spool.Own().Degraded)
		require.Contains(t, c.node(status.Primary).Health().Problems, "spool s: it is down to one copy")
		var scrape strings.Builder
		require.NoError(t, c.node(status.Primary).WriteMetrics(&scrape))
		require.Contains(t, scrape.String(), "bobbin_degraded_spools 1\n")
		require.Contains(t, scrape.String(), `bobbin_spool_degraded{account="default",spool="s"} 1`)

		require.NoError(t, spool.Replicas().SetReplication(func(r *engine.Replication) { r.RefuseSingleCopy = true }))
		requireKind(t, fault.Unavailable, errOf(spool.Send(ctx, "q", text("refused"))))

		c.eachProcess(others, func(p *process) { p.sabotage = nil })
		c.settle()
		require.False(t, spool.Own().Degraded)
		c.putTwice(spool, "on two")
		c.requireHolds(spool, "as before", "on two")
	})
}

func TestRemovedCopyKeepsItsFilesUntilTwoOthersHaveWhatItHas(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 3})
		stays, leaving := status.Nodes[1], status.Nodes[2]
		rollCall := spool.Own().Committed + 1
		c.meanwhile(func() error { return errOf(c.node(status.Primary).Cluster().RemoveNode(ctx, leaving)) })
		for deadline := c.time() + settleBound; spool.Own().Committed < rollCall; c.sleep(time.Millisecond) {
			require.Less(t, c.time(), deadline)
		}
		c.sleep(10 * time.Millisecond) // Both have answered the roll call, and the removal waits for a tick.
		c.slowDown(stays, time.Minute)
		c.meanwhile(func() error { return errOf(spool.Send(ctx, "q", text("holds up the slow copy"))) })
		c.sleep(10 * time.Millisecond)
		c.putTwice(spool, "acknowledged")

		c.sleep(5 * time.Second)
		require.Len(t, spool.Replica().Status().Membership.Members, 2)
		require.Equal(t, 2, c.copiesOf("acknowledged"))
	})
}

func TestCopyThatIsElectedWithItsOwnRemovalInItsLogStepsDown(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
		c.put(spool, "kept")
		c.setReplicas(spool, 1)
		for deadline := c.time() + settleBound; len(spool.Own().Replicas) == 3; c.sleep(100 * time.Microsecond) {
			require.Less(t, c.time(), deadline)
		}
		var removed, stays string
		for _, node := range without(threeNodes, status.Primary) {
			if _, found := replicaOn(spool.Own(), node); found {
				stays = node
			} else {
				removed = node
			}
		}

		// The removed copy has not heard of the commit, and still reaches the one that stays.
		c.isolate(status.Primary)
		c.sleep(5 * time.Second)
		c.reconnect()
		c.block([]string{removed}, []string{status.Primary})
		c.block([]string{status.Primary}, []string{removed})
		c.requireHolds(c.awaitServing(status.Primary, stays), "kept")
	})
}
