package fleet

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// Cluster is three nodes, which reach each other only through its Network.
type Cluster struct {
	Nodes   []*Node
	Network *Network
}

// NewCluster starts no node.
func NewCluster(binary, dir string) (_ *Cluster, err error) {
	c, secret := &Cluster{Network: newNetwork()}, "BOBBIN_CLUSTER_SECRET="+rand.Text()
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	addresses := map[*Node]string{}
	for _, name := range []string{"n1", "n2", "n3"} {
		n, err := NewNode(binary, dir, name)
		if err == nil {
			addresses[n], err = spareAddress()
		}
		if err != nil {
			return nil, err
		}
		c.Nodes = append(c.Nodes, n)
	}
	for _, from := range c.Nodes {
		var peers []string
		for _, to := range c.Nodes {
			address := addresses[to]
			if to != from {
				address, err = c.Network.link(Way{from, to}, address)
				if err != nil {
					return nil, err
				}
			}
			peers = append(peers, fmt.Sprint(to.Name, "=", address))
		}
		from.command, from.env = append(from.command, "--node", from.Name, "--peers", strings.Join(peers, ",")), []string{secret}
	}
	return c, nil
}

// Close kills the nodes, and leaves their files.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Kill()
	}
	c.Network.close()
}
