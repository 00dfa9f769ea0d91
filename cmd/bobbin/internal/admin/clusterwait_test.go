package admin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestEveryNodeAndSpoolMustBeWell(t *testing.T) {
	well := func() client.Cluster {
		spool := client.SpoolReplicas{Account: "acme", Name: "eu", Available: true, Settled: true}
		return client.Cluster{Nodes: []client.Node{{Name: "n1", Up: true}, {Name: "n2", Up: true}}, Catalog: spool, Spools: []client.SpoolReplicas{spool, spool}}
	}
	require.NoError(t, shortfall(well()))
	for want, harm := range map[string]func(*client.Cluster){
		`node n2 is down`:                             func(c *client.Cluster) { c.Nodes[1].Up = false },
		`node n2 is stopping`:                         func(c *client.Cluster) { c.Nodes[1].Draining = true },
		`node n2 is up, being removed`:                func(c *client.Cluster) { c.Nodes[1].Removing = true },
		`the catalog shows "unsettled"`:               func(c *client.Cluster) { c.Catalog.Settled = false },
		`spool eu of account acme shows "unsettled"`:  func(c *client.Cluster) { c.Spools[1].Settled = false },
		`spool eu of account acme shows "one copy"`:   func(c *client.Cluster) { c.Spools[1].Degraded = true },
		`spool eu of account acme shows "no primary"`: func(c *client.Cluster) { c.Spools[1].Available = false },
	} {
		cluster := well()
		harm(&cluster)
		require.EqualError(t, shortfall(cluster), want)
	}
}
