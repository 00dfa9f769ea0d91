package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

func (s *Spool) Image() *state.Image { return s.running.Load().Image() }

func (n *Node) CheckpointCatalog(ctx context.Context) error { return n.catalog.Checkpoint(ctx) }
