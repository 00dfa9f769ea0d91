package engine

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

const (
	// catchUpWait bounds the wait for this node's own copy of the catalog.
	catchUpWait = 30 * time.Second
	// spreadWait is how long a change waits for the other nodes to act on it.
	spreadWait = 3 * time.Second
)

var (
	readVersion = newCall("catalog version", false, func(ctx context.Context, s *Spool, _ struct{}) (uint64, error) {
		return decide(ctx, s, func(d *state.Decision) (uint64, error) { return catalog.Version(d), nil })
	})
	commitChange = newCall("catalog change", true, func(ctx context.Context, s *Spool, change catalog.Change) (bool, error) {
		r, err := s.local()
		if err != nil {
			return false, err
		}
		return catalog.Commit(ctx, r, change)
	})
)

// change has build work out a change from an up-to-date catalog, again if another
// comes between. It returns once every node that can be reached has acted on it.
func (n *Node) change(build func(*catalog.Change) error) error {
	return n.changeUnlessLossy(false, func(change *catalog.Change) ([]shrinkage, error) { return nil, build(change) })
}

// changeUnlessLossy is change for a build that also lists the spools which it
// shrinks. Unless it is forced, it is refused if any of them would lose data.
func (n *Node) changeUnlessLossy(force bool, build func(*catalog.Change) ([]shrinkage, error)) error {
	if n.options.Follower {
		return replica.ErrReadOnly
	}
	ctx := context.Background()
	if err := n.awaitTurn(ctx); err != nil {
		return err
	}
	defer func() { <-n.changing }()
	for {
		if err := n.catchUp(ctx); err != nil {
			return err
		}
		n.viewing.Lock()
		change := catalog.Change{Counter: n.counter}
		shrunk, err := build(&change)
		n.viewing.Unlock()
		if err != nil || len(change.Writes) == 0 {
			return err
		}
		if !force {
			// This asks other nodes, so it runs outside the mutex. The version keeps the answer current.
			if err := n.refuseLoss(ctx, shrunk); err != nil {
				return err
			}
		}
		if err := change.Finish(); err != nil {
			return err
		}
		switch taken, err := commitChange.onPrimary(ctx, n.catalog, change); {
		case fault.KindOf(err) == fault.Unconfirmed && !n.clustered():
			n.shun(change.Removed)
			return err
		case err != nil:
			return err
		case taken:
			return n.awaitSpread(ctx, change.Counter.Version)
		}
	}
}

// awaitTurn joins no line while the catalog has no primary, as each change ahead
// would wait out an election of its own.
func (n *Node) awaitTurn(ctx context.Context) error {
	select {
	case n.changing <- struct{}{}:
		return nil
	default:
	}
	if err := n.catchUp(ctx); err != nil {
		return err
	}
	waiting, cancel := n.within(ctx, catchUpWait)
	defer cancel()
	select {
	case n.changing <- struct{}{}:
		return nil
	case <-waiting.Done():
		return fault.New(fault.Unavailable, "too many changes to the catalog are waiting; nothing has changed, so try again")
	}
}

// catchUp waits until this node has every change that was made before the call.
func (n *Node) catchUp(ctx context.Context) error {
	version, err := readVersion.onPrimary(ctx, n.catalog, struct{}{})
	if err == nil && !n.await(ctx, catchUpWait, func() bool { return n.mesh.Sight(n.name()).Catalog >= version }) {
		err = fault.New(fault.Unavailable, "this node's copy of the catalog is behind")
	}
	return err
}

func (n *Node) awaitSpread(ctx context.Context, version uint64) error {
	behind := func(name string) bool {
		sight := n.mesh.Sight(name)
		return sight.Up && sight.Catalog < version
	}
	if !n.await(ctx, catchUpWait, func() bool { return !behind(n.name()) }) {
		return fault.New(fault.Unconfirmed, "the change is stored, but this node has yet to act on it")
	}
	n.await(ctx, spreadWait, func() bool { return !slices.ContainsFunc(n.memberNames(), behind) })
	return nil
}

// shun stops serving what a restart may find deleted, since it would take any new message with it.
func (n *Node) shun(removed []catalog.Record) {
	n.viewing.Lock()
	defer n.viewing.Unlock()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, record := range removed {
		switch record := record.(type) {
		case catalog.Key:
			n.keys[record.ID].ended.Store(true)
		case catalog.Spool:
			if spool := n.spools[record.Number]; spool != nil {
				delete(spool.account.spools, record.Name)
			}
		case catalog.Account:
			if account := n.accounts[record.Name]; account != nil {
				account.setTerms(record, true)
			}
		}
	}
}

// within is context.WithTimeout by the node's clock.
func (n *Node) within(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := n.options.Clock.At(n.options.Clock.Elapsed()+limit, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// await reports whether something that the mesh knows of came to hold in time.
func (n *Node) await(ctx context.Context, limit time.Duration, holds func() bool) bool {
	if holds() {
		return true
	}
	ctx, cancel := n.within(ctx, limit)
	defer cancel()
	return n.mesh.Await(ctx, holds) == nil
}

func (n *Node) pause(ctx context.Context, length time.Duration) {
	n.await(ctx, length, func() bool { return false })
}
