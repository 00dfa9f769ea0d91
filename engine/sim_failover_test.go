package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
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
