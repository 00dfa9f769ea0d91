package engine

import (
	"io"

	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
)

// WriteMetrics reports on the node, and on the spools that it is the primary
// of, in Prometheus's text format. It waits for no other node and no commit.
func (n *Node) WriteMetrics(w io.Writer) error {
	scrape, node := metrics.NewScrape(), metrics.Node{Volume: n.space.Volume(), PeersUp: map[string]bool{}}
	var checkpointRoom int64
	groups := n.everyGroup()
	for _, s := range groups {
		health := s.health()
		checkpointRoom = max(checkpointRoom, health.CheckpointRoom)
		if health.Trouble != nil {
			node.Troubled++
		}
		if r, record := s.running.Load(), s.record.Load(); r != nil && s != n.catalog {
			r.Survey(metrics.Spool{Account: record.Account, Name: record.Name}, scrape)
		}
	}
	node.Spools, node.DiskLow = len(groups)-1, n.space.Low(checkpointRoom)
	for _, name := range n.memberNames() {
		if name != n.name() && n.clustered() {
			node.PeersUp[name] = n.mesh.Sight(name).Up
		}
	}
	for _, following := range n.Following() {
		node.Follower, node.FollowerLag = true, max(node.FollowerLag, following.Lag)
	}
	return scrape.Write(w, node, n.meter)
}
