package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func TestHistoryAndTheUndoOfAPurgeSurviveARefill(t *testing.T) {
	for name, loseDisk := range map[string]bool{"of an empty disk": true, "of a replica that fell behind": false} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, 3, func(c *cluster) {
				spool, status := c.newSpool("s", engine.Replication{})
				first := must(spool.Send(ctx, "q", text("before the base"))).IDs[0]
				c.sleep(time.Second)
				c.cutPower(status.Primary)

				spool, _ = c.primaryAmong("s", status.Nodes[1:]...)
				require.NoError(t, spool.ConfigureHistory(ctx, withPayloads))
				c.put(spool, "after the base")
				require.NoError(t, spool.Purge(ctx, "q", engine.PurgeOptions{}))
				c.sleep(15 * time.Second) // The primary gives up keeping its log for the node that is away.
				for range 4 {
					c.put(spool, strings.Repeat("x", 40<<10))
					require.NoError(t, spool.Ack(ctx, c.takeOne(spool).Lease))
					require.NoError(t, spool.Checkpoint(ctx))
				}
				if loseDisk {
					c.wipe(status.Primary)
				}
				c.locked(func() { clear(c.machines[status.Primary].refilled) })
				c.start(status.Primary)
				c.settle()
				c.locked(func() { require.True(t, c.machines[status.Primary].refilled["s"]) })
				c.cutPower(status.Primary)
				c.start(status.Primary)
				c.settle()

				spool = c.spool(status.Primary, "s")
				require.Empty(t, must(spool.History(ctx)).Gaps)
				messageHistory := must(spool.MessageHistory(ctx, "q", first, engine.Position{}))
				require.True(t, messageHistory.Complete)
				require.Equal(t, "sent purged", kinds(messageHistory.Events))
				undo, err := spool.PlanReplay(ctx, "q", engine.ReplayOptions{Undo: true})
				require.NoError(t, err)
				defer undo.Close()
				require.NoError(t, errOf(undo.Run(ctx, func(engine.ReplayProgress) error { return nil })))
				c.requireHolds(spool, "before the base", "after the base")
			})
		})
	}
}
