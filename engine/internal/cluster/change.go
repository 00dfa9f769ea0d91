package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

const (
	// catchUpWait bounds the wait for this node's own copy of the catalog.
	catchUpWait = 30 * time.Second
	// spreadWait is how long a change waits for the other nodes to act on it.
	spreadWait = 3 * time.Second
)

var (
	readVersion = NewRead("catalog version", func(ctx context.Context, s *host.Spool, _ struct{}) (uint64, error) {
		return host.Decide(ctx, s, func(d *state.Decision) (uint64, error) { return catalog.Version(d), nil })
	})
	commitChange = NewWrite("catalog change", func(ctx context.Context, s *host.Spool, change *catalog.Change) (bool, error) {
		r, err := s.Replica()
		if err != nil {
			return false, err
		}
		return catalog.Commit(ctx, r, *change)
	})
)

// Change has build work out a change on the latest catalog, and again if another
// change comes between. It returns once every node that can be reached has acted on it.
func (c *Cluster) Change(build func(*catalog.Change) error) error {
	return c.changeUnlessLossy(false, func(change *catalog.Change) ([]Shrinkage, error) { return nil, build(change) })
}

// changeUnlessLossy is Change for a build that also lists the spools which it
// shrinks. Unless it is forced, it is refused if any of them would lose data.
func (c *Cluster) changeUnlessLossy(force bool, build func(*catalog.Change) ([]Shrinkage, error)) error {
	if c.readOnly != nil {
		return c.readOnly
	}
	ctx := context.Background()
	if err := c.beginChange(ctx); err != nil {
		return err
	}
	defer func() { <-c.changing }()
	for {
		if err := c.catchUp(ctx); err != nil {
			return err
		}
		change := catalog.NewChange(c.host.View().Snapshot)
		shrunk, err := build(change)
		if err != nil || len(change.Writes) == 0 {
			return err
		}
		if !force {
			if err := c.RefuseLoss(ctx, shrunk...); err != nil {
				return err
			}
		}
		if err := change.Finish(); err != nil {
			return err
		}
		taken, err := commitChange.OnPrimary(ctx, c.host.Catalog, change)
		if err != nil {
			return err
		}
		if taken {
			return c.awaitSpread(ctx, change.Counter.Version)
		}
	}
}

// beginChange waits for this node's other changes. It fails instead while the
// catalog has no primary, as each change ahead would wait out an election of its own.
func (c *Cluster) beginChange(ctx context.Context) error {
	select {
	case c.changing <- struct{}{}:
		return nil
	default:
	}
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	waiting, cancel := c.host.WithTimeout(ctx, catchUpWait)
	defer cancel()
	select {
	case c.changing <- struct{}{}:
		return nil
	case <-waiting.Done():
		return fault.New(fault.Unavailable, "too many changes to the catalog are waiting; nothing has changed, so try again")
	}
}

// catchUp waits until this node has every change that was made before the call.
func (c *Cluster) catchUp(ctx context.Context) error {
	version, err := readVersion.OnPrimary(ctx, c.host.Catalog, struct{}{})
	if err == nil && !c.awaitVersion(ctx, version) {
		return fault.New(fault.Unavailable, "this node's copy of the catalog is behind")
	}
	return err
}

// awaitVersion reports whether this node came to act on a version of the catalog in time.
func (c *Cluster) awaitVersion(ctx context.Context, version uint64) bool {
	h := c.host
	return h.Await(ctx, catchUpWait, func() bool { return h.Mesh.Peer(h.Name()).Catalog >= version })
}

func (c *Cluster) awaitSpread(ctx context.Context, version uint64) error {
	if !c.awaitVersion(ctx, version) {
		return fault.New(fault.Unconfirmed, "the change is stored, but this node has yet to act on it")
	}
	h := c.host
	behind := func(name string) bool {
		node := h.Mesh.Peer(name)
		return node.Up && node.Catalog < version
	}
	h.Await(ctx, spreadWait, func() bool { return !slices.ContainsFunc(h.View().NodeNames(), behind) })
	return nil
}
