package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Remnant is what one node, or a backup, has of a spool. Going on from it loses whatever came after.
type Remnant struct {
	Account, Spool string
	// HasCopy is false if the spool would start again with no queues.
	HasCopy bool
	// Entry is the last that it knows to be committed, and At the time of its last event.
	Entry uint64
	At    time.Time
	// Messages is how many it stored then.
	Messages int64
}

func (s *Spool) remnant(held *state.Image, entry uint64) Remnant {
	return remnantOf(s.record.Load(), held, entry)
}

func remnantOf(record *catalog.Spool, held *state.Image, entry uint64) Remnant {
	found := Remnant{Account: record.Account, Spool: record.Name}
	if held != nil && held.Now() != 0 {
		found.HasCopy, found.Entry, found.At, found.Messages = true, entry, held.Legend().Timeline.Wall(held.Now()).Time(), held.Messages
	}
	return found
}

var findRemnant = newCall("remnant", false, func(_ context.Context, s *Spool, _ struct{}) (Remnant, error) {
	if r := s.running.Load(); r != nil {
		return s.remnant(r.Image(), r.Status().Committed), nil
	}
	return s.remnant(nil, 0), nil
})

// Rescue is for a spool that has lost most of its replicas for good, in a cluster
// that still has most of its nodes. If confirm agrees, the spool goes on from
// what one node has of it, in a new epoch, and gets its replicas back. Any other
// copy is set aside. A spool that has a primary is refused. One of several replicas
// serves again once a second copy has filled, for which this waits up to 10 seconds.
func (s *Spool) Rescue(ctx context.Context, node string, confirm func(Remnant) bool) error {
	n := s.node
	if err := n.change(func(*catalog.Change) error { return n.checkUsable(node) }); err != nil {
		return err
	}
	if n.await(ctx, primaryWait, func() bool { return n.mesh.Seek(s.number) != "" }) {
		return fault.New(fault.Invalid, "spool %s has a primary, and needs no recovery", s.title())
	}
	found, err := findRemnant.on(ctx, node, s, struct{}{})
	if err != nil {
		return fault.New(fault.Unavailable, "node %s did not say what it has of the spool", node)
	}
	if !confirm(found) {
		return nil
	}
	err = s.edit(func(change *catalog.Change, record *catalog.Spool) (err error) {
		record.Placement.Nodes, record.Placement.Witness = []string{node}, ""
		record.Founders, err = n.founders(change.NextNumber(n.strays), record.Placement)
		if err == nil {
			record.Placement = n.planner(n.members).Place(record.Placement, wanted(record, s.account.Plan()), false)
		}
		return err
	})
	if err != nil {
		return err
	}
	if !n.await(ctx, moveWait, func() bool { return n.mesh.Seek(s.number) != "" }) {
		return fault.New(fault.Unconfirmed, "the recovery is recorded, but node %s does not serve the spool yet; see its log", node)
	}
	n.await(ctx, moveWait, func() bool { // A large spool takes longer, and its status says so.
		status := s.Status(ctx)
		return status.Available && !status.Degraded
	})
	return nil
}

// Rescue is for a cluster that has lost most of its nodes for good. If confirm
// agrees, it makes a lone node of one that is stopped, with every spool as that
// node has it, in a new epoch. The old peers will have nothing to do with it.
// It can then grow into a cluster again, with empty nodes.
func Rescue(dir string, options Options, confirm func([]Remnant) bool) error {
	return secede(dir, options, confirm, func(self mesh.Self) error {
		if self.Name == "" {
			return fmt.Errorf("%s does not belong to a node of a cluster, so there is nothing to recover", dir)
		}
		return nil
	})
}

// secede makes a lone node of one that check accepts, or finishes doing so.
func secede(dir string, options Options, confirm func([]Remnant) bool, check func(mesh.Self) error) error {
	options.Cluster, options.Follower = nil, false
	if _, err := options.files().List(dir); err != nil {
		return err
	}
	n, err := newNode(dir, options)
	if err != nil {
		return err
	}
	remnants, err := n.survey(check)
	agreed := err == nil && confirm(remnants)
	if agreed {
		err = n.self.Update(beginSeceding)
	}
	if err = errors.Join(err, n.Close()); err != nil || !agreed {
		return err
	}
	return openAndClose(dir, options)
}

func beginSeceding(self *mesh.Self) {
	*self = mesh.Self{Cluster: mesh.NewID(), Founder: true, Unborn: self.Unborn, Seceding: true}
}

// openAndClose has a node finish seceding.
func openAndClose(dir string, options Options) error {
	options.Cluster, options.Follower = nil, false
	n, err := Open(dir, options)
	if err != nil {
		return err
	}
	return n.Close()
}

func (n *Node) survey(check func(mesh.Self) error) (remnants []Remnant, err error) {
	if err := check(n.self.Get()); err != nil && !n.self.Get().Seceding {
		return nil, err
	}
	if err := n.load(); err != nil {
		return nil, err
	}
	if n.counter.Version == 0 {
		return nil, fmt.Errorf("%s has no catalog, so nothing can be made of it", n.dir)
	}
	for _, s := range n.allSpools() {
		if s.loaded == nil {
			remnants = append(remnants, s.remnant(nil, 0))
		} else {
			remnants = append(remnants, s.remnant(s.loaded.State.Freeze(), s.loaded.Progress().Applied.Index))
		}
	}
	return remnants, nil
}

func (n *Node) refoundCatalog() error {
	if err := n.catalog.survey(); err != nil || n.catalog.loaded == nil {
		return err
	}
	return n.catalog.blame(n.catalog.loaded.Refound(0))
}

// finishSeceding may be repeated after a crash, and then only starts another epoch.
func (n *Node) finishSeceding() error {
	err := n.change(func(change *catalog.Change) (err error) {
		for _, member := range n.members {
			change.Remove(member)
		}
		for _, s := range n.allSpools() {
			record := *s.record.Load()
			record.Placement = consensus.Placement{RefuseSingleCopy: record.Placement.RefuseSingleCopy}
			record.Founders, err = n.founders(change.NextNumber(n.strays), record.Placement)
			if err != nil {
				return err
			}
			change.Put(record)
		}
		return nil
	})
	for _, s := range n.allSpools() {
		if failure := s.failure.Load(); err == nil && failure != nil {
			err = *failure
		}
	}
	if err != nil {
		return err
	}
	return n.self.Update(func(self *mesh.Self) { self.Seceding = false })
}
