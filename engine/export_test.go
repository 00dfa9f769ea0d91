package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

func (s *Spool) Image() *state.Image { return s.running.Load().Image() }

// Replica is nil on a node that runs none.
func (s *Spool) Replica() *replica.Replica { return s.running.Load() }

func (s *Spool) Dir() string { return s.dir() }

// Groups returns the catalog, and then the spools.
func (n *Node) Groups() []*Spool { return n.everyGroup() }

func (n *Node) CheckpointCatalog(ctx context.Context) error { return n.catalog.Checkpoint(ctx) }

func (c *ClusterOptions) UseNetwork(network peer.Network) { c.network = network }

// Own is the spool's status as this node has it, without asking another.
func (s *Spool) Own() SpoolStatus {
	var local replica.Status
	if r := s.running.Load(); r != nil {
		local = r.Status()
	}
	return s.statusFrom(local)
}
