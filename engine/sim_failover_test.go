package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestEachNodeCanFailInTurn(t *testing.T) {
	for _, replicas := range []int{2, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			inCluster(t, 3, func(c *cluster) {
				spool, status := c.newSpool("s", engine.Replication{Replicas: replicas})
				var sent []string
				for _, victim := range machineNames[:3] {
					c.put(spool, "before "+victim)
					lease := c.takeOne(spool).Lease
					c.put(spool, "kept")
					c.cutPower(victim)

					survivor, _ := c.primaryAmong("s", without(status.Nodes, victim)...)
					require.NoError(c.t, survivor.Ack(ctx, lease))
					sent = append(sent, "before "+victim, "kept")[1:]
					c.requireHolds(survivor, sent...)

					c.start(victim)
					c.settle()
					spool = c.spool(status.Primary, "s")
				}
			})
		})
	}
}

// F18
func TestPrimaryThatIsCutOffAnswersNothing(t *testing.T) {
	for name, cut := range map[string]func(c *cluster, one, rest []string){
		"both ways": func(c *cluster, one, _ []string) { c.isolate(one...) },
		"mute":      func(c *cluster, one, rest []string) { c.block(one, rest) },
		"deaf":      func(c *cluster, one, rest []string) { c.block(rest, one) },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 3, func(c *cluster) {
				spool, status := c.newSpool("s", engine.Replication{})
				require.NoError(t, errOf(spool.CreateQueue(ctx, "empty", engine.DefaultSettings())))
				c.put(spool, "waiting")
				poll := c.meanwhile(func() error { return errOf(spool.Receive(ctx, "empty", engine.ReceiveOptions{Wait: 20 * time.Second})) })
				c.sleep(3 * time.Second) // The group falls asleep.
				cut(c, status.Nodes[:1], status.Nodes[1:])

				began := c.time()
				read := c.meanwhile(func() error { return errOf(spool.Queue(ctx, "q")) })
				receive := c.meanwhile(func() error { return errOf(spool.Receive(ctx, "q", engine.ReceiveOptions{})) })
				require.Error(t, errOf(spool.Send(ctx, "q", text("unheard"))))
				requireKind(t, fault.NotPrimary, <-read)
				requireKind(t, fault.Unconfirmed, <-receive)
				require.NotEqual(t, fault.Unconfirmed, fault.KindOf(<-poll))
				require.Less(t, c.time()-began, failoverBound)

				successor, _ := c.primaryAmong("s", status.Nodes[1:]...)
				c.put(successor, "served")
			})
		})
	}
}

// F18
func TestPrimaryThatWasPausedServesNoStaleRead(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		deposed, status := c.newSpool("s", engine.Replication{})
		c.isolate(status.Primary)
		c.pause(status.Primary)
		spool, _ := c.primaryAmong("s", status.Nodes[1:]...)
		c.put(spool, "new")
		c.unpause(status.Primary)
		require.True(t, deposed.Own().Available, "it has yet to hear")
		requireKind(t, fault.NotPrimary, errOf(deposed.Queue(ctx, "q")))
	})
}

// F27
func TestChangesToACatalogWithNoMajorityAreRefusedTogether(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		c.isolate("n1")
		c.sleep(failoverBound)
		node, began := c.node("n1"), c.time()
		var outcomes []<-chan error
		for i := range 10 {
			outcomes = append(outcomes, c.meanwhile(func() error { return errOf(node.CreateSpool(fmt.Sprint("s", i))) }))
		}
		for _, outcome := range outcomes {
			requireKind(t, fault.Unavailable, <-outcome)
		}
		require.Less(t, c.time()-began, 4*time.Second)
	})
}

// F20
func TestRetryAfterALostReplyStoresOneMessage(t *testing.T) {
	for name, send := range map[string]func(*engine.Spool) (engine.Receipt, error){
		"dedup key": func(s *engine.Spool) (engine.Receipt, error) {
			return s.Send(ctx, "q", engine.Message{Payload: []byte("once"), DedupKey: "k"})
		},
		"idempotency key": func(s *engine.Spool) (engine.Receipt, error) { return s.SendOnce(ctx, "q", "k", text("once")) },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 3, func(c *cluster) {
				deposed, status := c.newSpool("s", engine.Replication{})
				c.block(status.Nodes[1:], status.Nodes[:1])
				requireKind(t, fault.Unconfirmed, errOf(send(deposed)))
				requireKind(t, fault.NotPrimary, errOf(deposed.Send(ctx, "q", text("refused"))))

				spool, _ := c.primaryAmong("s", status.Nodes[1:]...)
				receipt, err := send(spool)
				require.NoError(t, err)
				require.True(t, receipt.Repeat || len(receipt.Duplicates) == 1)
				c.reconnect()
				c.settle()
				c.requireHolds(deposed, "once")
			})
		})
	}
}

// F20
func TestForwardedChangeWhoseReplyIsLostIsInDoubtAndNotRepeated(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		primary := c.node("n1").Cluster().Status(ctx).Catalog.Primary
		asked := without(machineNames[:3], primary)[0]
		c.slowDown(primary, 200*time.Millisecond)
		created := c.meanwhile(func() error { return errOf(c.node(asked).CreateSpool("once")) })
		c.sleep(100 * time.Millisecond)
		c.cutPower(primary)
		requireKind(t, fault.Unconfirmed, <-created)
		c.sleep(failoverBound)
		requireKind(t, fault.SpoolExists, errOf(c.node(asked).CreateSpool("once")))
	})
}

// F21
func TestLateTokenSettlesNothingAfterAFailover(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.put(spool, "first")
		timedOut := c.takeOne(spool)
		c.cutPower(status.Primary)
		spool, _ = c.primaryAmong("s", status.Nodes[1:]...)
		c.sleep(time.Minute)
		again := c.takeOne(spool)
		requireKind(t, fault.StaleToken, spool.Ack(ctx, timedOut.Lease))
		c.requireHolds(spool, "first")

		require.NoError(t, spool.DeleteQueue(ctx, "q", ""))
		require.NoError(t, errOf(spool.CreateQueue(ctx, "q", engine.DefaultSettings())))
		c.put(spool, "second")
		c.takeOne(spool)
		c.start(status.Primary)
		c.settle()
		spool = c.spool(status.Primary, "s")
		requireKind(t, fault.StaleToken, spool.Ack(ctx, again.Lease))
		c.requireHolds(spool, "second")
	})
}

func TestDrainHandsOverWithNoCallInDoubt(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		drained := c.meanwhile(func() error { return c.node(status.Primary).Cluster().Drain(ctx) })
		requireKind(t, fault.Unavailable, c.node(status.Primary).Ready(ctx))
		var sent []string
		err := errOf(spool.Send(ctx, "q", text("m")))
		for ; err == nil; err = errOf(spool.Send(ctx, "q", text("m"))) {
			sent = append(sent, "m")
		}
		requireKind(t, fault.NotPrimary, err)
		require.NoError(t, <-drained)
		c.requireHolds(c.spool(status.Nodes[1], "s"), sent...)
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
