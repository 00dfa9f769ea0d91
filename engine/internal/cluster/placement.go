package cluster

import (
	"cmp"
	"reflect"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
)

const (
	defaultReplicas = 3
	maxReplicas     = 5
)

// allowedReplicas is how many a plan gives a spool.
func allowedReplicas(spool *catalog.Spool, plan catalog.Caps) int {
	return min(cmp.Or(spool.Replicas, defaultReplicas), cmp.Or(plan.Replicas, maxReplicas))
}

// wantedReplicas is allowedReplicas, except that a spool keeps the replicas that it
// has and asks for. Those go only when its plan changes, which needs consent.
func wantedReplicas(spool *catalog.Spool, plan catalog.Caps) int {
	kept := min(len(spool.Placement.Nodes), cmp.Or(spool.Replicas, defaultReplicas))
	return max(allowedReplicas(spool, plan), kept)
}

// checkReplicas refuses a number that a spool of an account asks for.
func checkReplicas(snapshot *catalog.Snapshot, account string, replicas int) error {
	switch limit, nodes := snapshot.CapsOf(account).Replicas, max(1, len(catalog.Staying(snapshot.Nodes))); {
	case replicas < 0 || replicas > maxReplicas:
		return fault.New(fault.Invalid, "a spool has 1 to %d replicas, or 0 for the default (fixed bound, scope: spool)", maxReplicas)
	case limit > 0 && replicas > limit:
		return fault.New(fault.ReplicaLimit, "a spool may have at most %d replicas (plan limit, scope: spool)", limit).WithMax(int64(limit))
	case replicas > nodes:
		return fault.New(fault.Invalid, "%d replicas need as many nodes, and there are %d", replicas, nodes)
	}
	return nil
}

// placementOf returns where a spool is now. One that was made while this node was
// lone names no node, and is on this one.
func (c *Cluster) placementOf(spool *catalog.Spool) consensus.Placement {
	placement := spool.Placement.WithoutWitness()
	if name := c.host.Name(); len(placement.Nodes) == 0 && name != "" {
		placement.Nodes = []string{name}
	}
	return placement
}

// planner places spools on the given nodes, which may differ from the snapshot's.
func (c *Cluster) planner(snapshot *catalog.Snapshot, nodes map[string]catalog.Node) *catalog.Planner {
	var placed []consensus.Placement
	for _, spool := range snapshot.Spools {
		placed = append(placed, c.placementOf(spool))
	}
	up := func(name string) bool {
		_, isMember := snapshot.Nodes[name]
		return !isMember || c.usable(name) // A node that is being added has had no chance to come up.
	}
	return catalog.NewPlanner(catalog.Staying(nodes), up, placed)
}

// place gives a record the replicas that it should have under a plan.
func (c *Cluster) place(snapshot *catalog.Snapshot, spool *catalog.Spool, plan catalog.Caps) {
	spool.Placement = c.planner(snapshot, snapshot.Nodes).Place(spool.Placement, wantedReplicas(spool, plan), false)
}

// placeAll places every spool on the given nodes, and under the plans that some
// accounts are about to have. With even set, it also spreads the load.
func (c *Cluster) placeAll(change *catalog.Change, nodes map[string]catalog.Node, even bool, newPlans map[string]catalog.Caps) {
	planner := c.planner(change.Base, nodes)
	for _, spool := range catalog.Sorted(change.Base.Spools) {
		replicas := wantedReplicas(spool, change.Base.CapsOf(spool.Account))
		if plan, changing := newPlans[spool.Account]; changing {
			replicas = allowedReplicas(spool, plan)
		}
		record := *spool
		record.Placement = planner.Place(c.placementOf(spool), replicas, even)
		if !reflect.DeepEqual(record.Placement, spool.Placement) {
			change.Put(record)
		}
	}
}

// beginGroup gives a record a new Raft group on the nodes of its placement.
//
// Each initial member gets the id that its node has in the catalog's group. A node
// that loses its disk gets a new id there, and so can never begin the group again.
func (c *Cluster) beginGroup(spool *catalog.Spool, generation uint64) error {
	r, err := c.host.Catalog.Replica()
	if err != nil {
		return errNoPrimary
	}
	initial := consensus.Membership{Generation: generation}
	for _, member := range r.Status().Membership.Members {
		if spool.Placement.Wants(member) {
			member.Learner = false
			initial.Members = append(initial.Members, member)
		}
	}
	if len(initial.Members) < min(2, max(1, len(spool.Placement.Nodes))) {
		return fault.New(fault.Unavailable, "too few nodes are ready to hold the spool")
	}
	spool.InitialMembers = initial
	return nil
}
