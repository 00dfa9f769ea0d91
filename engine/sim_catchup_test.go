package engine_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestStatusShowsWhereADeadPrimaryStoppedAndWhen(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		for range 50 {
			c.put(spool, "before")
		}
		c.sleep(time.Minute)
		stoppedAt, diedAt := spool.Own().Committed, epoch.Add(c.time())
		c.cutPower(status.Primary)
		survivors := status.Nodes[1:]
		spool = c.awaitServing(survivors...)
		c.put(spool, "after", "after")
		c.sleep(time.Minute)

		dead, _ := replicaOn(spool.Own(), status.Primary)
		require.Equal(t, stoppedAt, spool.Own().Committed-dead.Lag)
		require.WithinDuration(t, diedAt, dead.LastSeen, failoverBound)
		require.False(t, dead.LagUnknown)

		c.cutPower(survivors...)
		c.start(survivors...)
		dead, _ = replicaOn(c.awaitServing(survivors...).Own(), status.Primary)
		require.True(t, dead.LagUnknown)
		require.Zero(t, dead.LastSeen)
	})
}

func TestPrimaryReadsItsLogOnceForAFollowerThatWasPaused(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.pause(status.Nodes[1])
		for range 220 { // The primary keeps what a silent follower lacks in memory for 10 seconds.
			c.put(spool, "missed")
			require.NoError(t, errOf(spool.Describe(ctx)))
			c.sleep(50 * time.Millisecond)
		}
		reads := 0
		c.eachProcess([]string{status.Primary}, func(p *process) {
			p.sabotage = func(op disktest.Op) error {
				if op.Name == "read" && filepath.Ext(op.Path) == ".seg" {
					reads++
				}
				return nil
			}
		})
		c.unpause(status.Nodes[1])
		c.settle()
		const readsPerEntry = 2
		entries := int(spool.Own().Committed)
		c.locked(func() { require.LessOrEqual(t, reads, readsPerEntry*entries) })
	})
}
