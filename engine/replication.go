package engine

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
)

const (
	defaultReplicas = 3
	maxReplicas     = 5
	moveWait        = 10 * time.Second
)

// Replication is what a spool asks of the cluster. The zero value is the default.
type Replication struct {
	// Replicas is from 1 to 5, within the plan and the nodes. With 0 it is as
	// many as those allow, up to 3. A write is stored on at least two of them,
	// so a spool that asks for 2 keeps a third copy if there is a third node.
	Replicas int
	// RefuseSingleCopy has a spool that grows from one replica refuse its calls
	// until the second has filled. Otherwise it serves from the one meanwhile.
	RefuseSingleCopy bool
}

func replicationOf(record *catalog.Spool) Replication {
	return Replication{Replicas: record.Replicas, RefuseSingleCopy: record.Placement.RefuseSingleCopy}
}

// Replication returns what the spool has asked for.
func (s *Spool) Replication() Replication { return replicationOf(s.record.Load()) }

func (a *Account) checkReplicas(replicas int) error {
	switch limit, nodes := a.Plan().Replicas, max(1, len(staying(a.node.members))); {
	case replicas < 0 || replicas > maxReplicas:
		return fault.New(fault.Invalid, "a spool has 1 to %d replicas, or 0 for the default (fixed bound, scope: spool)", maxReplicas)
	case limit > 0 && replicas > limit:
		return fault.New(fault.ReplicaLimit, "a spool may have at most %d replicas (plan limit, scope: spool)", limit).WithMax(int64(limit))
	case replicas > nodes:
		return fault.New(fault.Invalid, "%d replicas need as many nodes, and there are %d", replicas, nodes)
	}
	return nil
}

// edit changes the spool's record.
func (s *Spool) edit(change func(*catalog.Change, *catalog.Spool) error) error {
	return s.node.change(func(c *catalog.Change) error {
		if s.node.spools[s.number] != s {
			return fault.New(fault.SpoolNotFound, "spool %q has been deleted", s.Name())
		}
		record := *s.record.Load()
		err := change(c, &record)
		if !reflect.DeepEqual(&record, s.record.Load()) {
			c.Put(record)
		}
		return err
	})
}

// SetReplication changes what the spool asks for, from any node. New replicas
// fill in the background, and old ones stay until they have.
func (s *Spool) SetReplication(edit func(*Replication)) error {
	return s.edit(func(_ *catalog.Change, record *catalog.Spool) error {
		asked := replicationOf(record)
		edit(&asked)
		if asked.Replicas != record.Replicas {
			if err := s.account.checkReplicas(asked.Replicas); err != nil {
				return err
			}
		}
		record.Replicas, record.Placement.RefuseSingleCopy = asked.Replicas, asked.RefuseSingleCopy
		record.Placement = s.node.planner(s.node.members).Place(record.Placement, wanted(record, s.account.Plan()), false)
		return nil
	})
}

// MovePrimary makes a node the spool's primary, now and whenever it can be, and
// works from any node. If that node has no copy it takes over the primary's,
// which may outlast the 10 seconds that the call waits: it reports whether it is done.
func (s *Spool) MovePrimary(ctx context.Context, node string) (done bool, err error) {
	n := s.node
	err = s.edit(func(_ *catalog.Change, record *catalog.Spool) error {
		if err := n.checkUsable(node); err != nil {
			return err
		}
		placement := record.Placement.WithoutWitness()
		placement.Nodes = slices.Clone(placement.Nodes)
		if !slices.Contains(placement.Nodes, node) {
			placement.Nodes[0] = node
		}
		placement.Nodes = catalog.Prefer(placement.Nodes, node)
		record.Placement = n.planner(n.members).Place(placement, len(placement.Nodes), false)
		return nil
	})
	return err == nil && n.await(ctx, moveWait, func() bool { return n.mesh.Seek(s.number) == node }), err
}

func (n *Node) checkUsable(node string) error {
	switch member, found := n.members[node]; {
	case !n.clustered():
		return errLone
	case !found:
		return fault.New(fault.NodeNotFound, "the cluster has no node %.80q", node)
	case member.Leaving || !n.usable(node):
		return fault.New(fault.Invalid, "node %s is down or leaving", node)
	}
	return nil
}

// usable passes over a node that has just lost its disk, until it has the catalog again.
func (n *Node) usable(node string) bool {
	sight := n.mesh.Sight(node)
	return sight.Up && !sight.Leaving && sight.Catalog > 0
}

func staying(members map[string]catalog.Node) (names []string) {
	for _, member := range sortedValues(members) {
		if !member.Leaving {
			names = append(names, member.Name)
		}
	}
	return names
}

// allowed is how many replicas a plan gives a spool.
func allowed(record *catalog.Spool, plan Plan) int {
	return min(cmp.Or(record.Replicas, defaultReplicas), cmp.Or(plan.Replicas, maxReplicas))
}

// wanted is allowed, except that a spool keeps the replicas that it has and asks
// for. Those go only when its plan changes, which needs consent.
func wanted(record *catalog.Spool, plan Plan) int {
	kept := min(len(record.Placement.Nodes), cmp.Or(record.Replicas, defaultReplicas))
	return max(allowed(record, plan), kept)
}

// placementOf has a spool of a lone node where it is.
func (n *Node) placementOf(s *Spool) consensus.Placement {
	placement := s.record.Load().Placement.WithoutWitness()
	if len(placement.Nodes) == 0 && n.clustered() {
		placement.Nodes = []string{n.name()}
	}
	return placement
}

func (n *Node) planner(members map[string]catalog.Node) *catalog.Planner {
	var placed []consensus.Placement
	if n.clustered() {
		for _, s := range n.allSpools() {
			placed = append(placed, n.placementOf(s))
		}
	}
	// A node that is being added has had no chance to come up.
	return catalog.NewPlanner(staying(members), func(node string) bool { return n.members[node].Name == "" || n.usable(node) }, placed)
}

// replan places every spool for the given members, and for the plans that some accounts are about to have.
func (n *Node) replan(change *catalog.Change, members map[string]catalog.Node, even bool, plans map[*Account]Plan) {
	planner := n.planner(members)
	for _, s := range n.allSpools() {
		record := *s.record.Load()
		replicas := wanted(&record, s.account.Plan())
		if plan, changing := plans[s.account]; changing {
			replicas = allowed(&record, plan)
		}
		placed := planner.Place(n.placementOf(s), replicas, even)
		if !reflect.DeepEqual(placed, record.Placement) {
			record.Placement = placed
			change.Put(record)
		}
	}
}

// founders gives each the id that its node has in the catalog's group, which a
// node that has since lost its disk no longer has.
func (n *Node) founders(generation uint64, placement consensus.Placement) (consensus.Roster, error) {
	founders := consensus.Roster{Generation: generation}
	r, err := n.catalog.local()
	if err != nil {
		return founders, errNoPrimary
	}
	for _, m := range r.Status().Roster.Members {
		if placement.Wants(m) {
			m.Learner = false
			founders.Members = append(founders.Members, m)
		}
	}
	if len(founders.Members) < min(2, max(1, len(placement.Nodes))) {
		return founders, fault.New(fault.Unavailable, "too few nodes are ready to hold the spool")
	}
	return founders, nil
}

// checkCopiesRemain refuses to leave one node to a spool that asks for more replicas by number.
func (n *Node) checkCopiesRemain(members map[string]catalog.Node) error {
	if len(staying(members)) > 1 {
		return nil
	}
	for _, s := range n.allSpools() {
		record := s.record.Load()
		if record.Replicas > 1 && len(record.Placement.Nodes) > 1 {
			return fault.New(fault.Invalid, "spool %s asks for %d replicas, and one node would be left; add a node, or set the spool to 1 replica first", s.title(), record.Replicas)
		}
	}
	return nil
}
