package engine

import (
	"context"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// The catalog records the format that a cluster writes. While it is upgraded one
// node at a time, the new nodes go on writing the old format, so any of them can
// still be taken back. The first node to see that every member reads a newer
// format raises it, for good.

// format returns the newest format that this node may write.
func (n *Node) format() event.Format {
	if !n.clustered() && !n.options.Follower {
		return event.NewestFormat
	}
	// The node's own file remembers the format while its catalog is being refilled.
	return max(event.Format1, n.keeper.feed.Format(), n.self.Get().Format)
}

// caps returns what bounds the decisions of the spool's primary.
func (s *Spool) caps() state.Caps {
	caps := s.account.Plan().caps()
	caps.Format, caps.AccountNumber = s.node.format(), s.account.Info().Number
	return caps
}

// everyMemberReadsNewestFormat does not trust a member that is down, which may
// come back as an older release.
func (n *Node) everyMemberReadsNewestFormat() bool {
	return !slices.ContainsFunc(n.memberNames(), func(name string) bool {
		sight := n.mesh.Sight(name)
		return !sight.Up || sight.Format < event.NewestFormat
	})
}

// raiseFormat records the newest format in the catalog, if every member reads it.
func (n *Node) raiseFormat() error {
	return n.change(func(change *catalog.Change) error {
		if change.Counter.Format < event.NewestFormat && n.everyMemberReadsNewestFormat() {
			change.RaiseFormat(event.NewestFormat)
		}
		return nil
	})
}

// raiseFormatWhenReady returns once the format is raised or the node is closed.
// It covers what no start of a node does: the last old member is removed, or a
// member that was cut off during the upgrade is reached again.
func (n *Node) raiseFormatWhenReady() {
	ctx := context.Background()
	raised := func() bool { return n.format() == event.NewestFormat }
	for {
		err := n.mesh.Await(ctx, func() bool { return raised() || n.everyMemberReadsNewestFormat() })
		if err != nil || raised() || n.closed.Load() {
			return
		}
		if err := n.raiseFormat(); err != nil {
			n.pause(ctx, mesh.PingEvery)
		}
	}
}
