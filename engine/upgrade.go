package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

// onceUpgraded runs a step of a node's start that needs format 2. In a cluster
// that still writes format 1 it returns at once, and the step runs when the last
// member has been upgraded.
func (n *Node) onceUpgraded(step func() error) error {
	upgraded := func() bool { return n.format() >= event.Format2 }
	if upgraded() {
		return step()
	}
	go func() {
		ctx := context.Background()
		for n.mesh.Await(ctx, upgraded) == nil && !n.closed.Load() {
			err := step()
			if kind := fault.KindOf(err); kind == fault.Unavailable || kind == fault.Unconfirmed {
				n.pause(ctx, mesh.PingEvery)
				continue
			}
			if err != nil {
				n.options.Logger.Error().Err(err).Msg("this node's settings could not be stored after the upgrade; restart it")
			}
			return
		}
	}()
	return nil
}
