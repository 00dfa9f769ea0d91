package cluster

import (
	"context"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

// The catalog records the format that a cluster writes. While it is upgraded one
// node at a time, the new nodes go on writing the old format, so any of them can
// still be taken back. The first node to see that every member reads a newer
// format raises it, for good.

// allReadNewestFormat does not trust a member that is down, which may come back as an older release.
func (c *Cluster) allReadNewestFormat() bool {
	return !slices.ContainsFunc(c.host.View().NodeNames(), func(name string) bool {
		node := c.host.Mesh.Peer(name)
		return !node.Up || node.Format < event.NewestFormat
	})
}

// raiseFormat records the newest format in the catalog, if every member reads it.
func (c *Cluster) raiseFormat() error {
	return c.Change(func(change *catalog.Change) error {
		if change.Counter.Format < event.NewestFormat && c.allReadNewestFormat() {
			change.RaiseFormat(event.NewestFormat)
		}
		return nil
	})
}

// raiseFormatWhenReady returns once the format is raised or the node is closed.
// It covers what no start of a node does: the last old member is removed, or a
// member that was cut off during the upgrade is reached again.
func (m *Member) raiseFormatWhenReady() {
	h, ctx := m.host, context.Background()
	raised := func() bool { return h.Format() == event.NewestFormat }
	for {
		err := h.Mesh.Await(ctx, func() bool { return raised() || m.allReadNewestFormat() })
		if err != nil || raised() || h.Closed() {
			return
		}
		if err := m.raiseFormat(); err != nil {
			h.Sleep(ctx, mesh.PingEvery)
		}
	}
}

// adoptFormat passes a raised format on to the mesh, and to every replica.
func (m *Member) adoptFormat() error {
	h := m.host
	format := h.View().Counter.Format
	if format <= h.Identity.Get().Format {
		return nil
	}
	h.Reconfigure()
	if err := h.Mesh.SetFormat(format); err != nil {
		return err
	}
	h.Log.Info().Uint64("format", uint64(format)).Msg("every node reads the format, so the cluster writes it")
	return nil
}

// onceUpgraded runs a step of a node's start that needs format 2. In a cluster
// that still writes format 1 it returns at once, and the step runs when the last
// member has been upgraded.
func (c *Cluster) onceUpgraded(step func() error) error {
	h, ctx := c.host, context.Background()
	upgraded := func() bool { return h.Format() >= event.Format2 }
	if upgraded() {
		return step()
	}
	go func() {
		for h.Mesh.Await(ctx, upgraded) == nil && !h.Closed() {
			err := step()
			if mayPass(err) {
				h.Sleep(ctx, mesh.PingEvery)
				continue
			}
			if err != nil {
				h.Log.Error().Err(err).Msg("this node's settings could not be stored after the upgrade; restart it")
			}
			return
		}
	}()
	return nil
}

// replaceWitnesses gives a third copy to each spool whose record names a witness,
// which is format 1's voter without data. It runs in the background, since a change
// waits for the reconciler that calls it.
//
// Nodes of format 1 follow such a placement too, so a spool gets its third copy
// once the first node is upgraded, in time for the restart of the next. They put
// the witness back whenever they place the spool, and this runs again.
func (m *Member) replaceWitnesses() {
	hasWitness := func(s *host.Spool) bool { return s.Record().Placement.Witness != "" }
	needed := func() bool { return slices.ContainsFunc(m.host.View().Groups, hasWitness) && !m.host.Closed() }
	if !needed() || m.replacingWitnesses.Swap(true) {
		return
	}
	go func() {
		for needed() {
			if err := m.Change(dropWitnesses); err != nil {
				m.host.Sleep(context.Background(), mesh.PingEvery)
			}
		}
		m.replacingWitnesses.Store(false)
		m.replaceWitnesses() // A witness may have come back since the last look.
	}()
}

func dropWitnesses(change *catalog.Change) error {
	for _, spool := range change.Base.Spools {
		if record := *spool; record.Placement.Witness != "" {
			record.Placement = record.Placement.WithoutWitness()
			change.Put(record)
		}
	}
	return nil
}
