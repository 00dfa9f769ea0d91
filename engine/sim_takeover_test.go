package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func (c *cluster) makeSimQueues(spool *engine.Spool) {
	for _, queue := range simQueues {
		require.NoError(c.t, errOf(spool.CreateQueue(ctx, queue.name, queue.settings)))
	}
}

// F16
func TestEverythingThatIsPendingFailsOver(t *testing.T) {
	for _, replicas := range []int{2, 3} {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{Replicas: replicas})
			c.makeSimQueues(spool)
			keyed := engine.Message{Payload: []byte("retried"), DedupKey: "k"}
			require.NoError(t, errOf(spool.Send(ctx, "q", keyed, engine.Message{Payload: []byte("delayed"), Delay: 30 * time.Second})))
			require.NoError(t, spool.Nack(ctx, c.takeOne(spool).Lease))
			leased := c.takeOne(spool)
			require.NoError(t, errOf(spool.Send(ctx, fifoQueue, engine.Message{Payload: []byte("first"), Group: "g"}, engine.Message{Payload: []byte("second"), Group: "g"})))
			hold := engine.ReceiveOptions{Visibility: &engine.Visibility{Timeout: time.Minute}}
			held, err := spool.Receive(ctx, fifoQueue, hold)
			require.NoError(t, err)
			require.NoError(t, errOf(spool.Send(ctx, claimQueue, text("claimed"))))
			claim, err := spool.Claim(ctx, claimQueue, 1, engine.ClaimTerms{Length: time.Minute})
			require.NoError(t, err)

			c.wipe(status.Primary)
			spool, _ = c.primaryAmong("s", status.Nodes[1:]...)
			require.Empty(t, must(spool.Receive(ctx, "q", engine.ReceiveOptions{})))
			require.Len(t, must(spool.Send(ctx, "q", keyed)).Duplicates, 1)
			require.NoError(t, spool.Nack(ctx, leased.Lease))
			require.Equal(t, 2, c.takeOne(spool).Retries)
			require.Empty(t, must(spool.Receive(ctx, fifoQueue, hold)))
			require.NoError(t, ackHold(spool, fifoQueue, held[0].Lease))
			require.Equal(t, []string{"second"}, payloads(must(spool.Receive(ctx, fifoQueue, hold))))
			require.Empty(t, must(spool.Claim(ctx, claimQueue, 1, engine.ClaimTerms{Length: time.Minute})).Messages)
			require.NoError(t, spool.AckClaimed(ctx, claimQueue, claim.Messages[0].ID, claim.ID))
			c.sleep(30 * time.Second)
			require.Equal(t, "delayed", string(c.takeOne(spool).Payload))
		})
	}
}

// F17
func TestDeadLetterIsInOneQueueWheneverItsPrimaryIsLost(t *testing.T) {
	whereabouts := map[string]bool{}
	for delay := time.Duration(0); delay < 2*time.Millisecond; delay += 400 * time.Microsecond {
		inCluster(t, 3, func(c *cluster) {
			spool, status := c.newSpool("s", engine.Replication{})
			c.makeSimQueues(spool)
			require.NoError(t, errOf(spool.Send(ctx, claimQueue, text("poison"))))
			require.NoError(t, errOf(spool.Claim(ctx, claimQueue, 1, engine.ClaimTerms{Length: time.Second})))
			c.sleep(2 * time.Second)
			if delay == 0 {
				c.isolate(status.Primary)
			}
			c.meanwhile(func() error { return errOf(spool.Claim(ctx, claimQueue, 1, engine.ClaimTerms{Length: time.Second})) })
			c.sleep(delay)
			c.tearPower(status.Primary)
			c.primaryAmong("s", status.Nodes[1:]...)
			c.reconnect()
			c.start(status.Primary)
			c.settle()

			var found []string
			for _, queue := range []string{claimQueue, deadQueue} {
				for range must(c.spool(status.Primary, "s").Read(ctx, queue, engine.MessageQuery{})) {
					found, whereabouts[queue] = append(found, queue), true
				}
			}
			require.Len(t, found, 1)
		})
	}
	require.Len(t, whereabouts, 2)
}

// F24
func TestNewPrimaryWithAnotherClockLosesNoBacklogAndFreezesNoTimer(t *testing.T) {
	for _, skew := range []time.Duration{365 * day, -365 * day} {
		simulate(t, 1, func(c *cluster) {
			c.form(threeNodes...)
			spool, status := c.newSpool("s", engine.Replication{})
			require.NoError(t, spool.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = day }))
			c.put(spool, "backlog")
			for _, name := range status.Nodes[1:] {
				c.locked(func() { c.machines[name].skew = skew })
			}
			c.cutPower(status.Primary)
			spool, successor := c.primaryAmong("s", status.Nodes[1:]...)
			require.NoError(t, errOf(spool.Send(ctx, "q", engine.Message{Payload: []byte("delayed"), Delay: time.Second})))
			require.Contains(t, strings.Join(c.node(successor).Health().Problems, "\n"), "clock")

			backlog := c.takeOne(spool)
			require.Equal(t, "backlog", string(backlog.Payload))
			c.sleep(time.Second)
			require.True(t, c.takeOne(spool).CreatedAt.After(backlog.CreatedAt))
		})
	}
}

// F26
func TestPollOnANewPrimaryWakesForTheTimersOfTheOld(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		require.NoError(t, spool.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.LeaseTimeout = 10 * time.Second }))
		began := c.time()
		require.NoError(t, errOf(spool.Send(ctx, "q", text("leased"), engine.Message{Payload: []byte("delayed"), Delay: 5 * time.Second})))
		c.takeOne(spool)
		c.cutPower(status.Primary)
		spool, _ = c.primaryAmong("s", status.Nodes[1:]...)
		for i, want := range []string{"delayed", "leased"} {
			require.Equal(t, []string{want}, payloads(must(spool.Receive(ctx, "q", engine.ReceiveOptions{Wait: 20 * time.Second}))))
			require.InDelta(t, 5*(i+1), (c.time() - began).Seconds(), 0.1)
		}
	})
}
