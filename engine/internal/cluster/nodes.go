package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
)

var errLone = fault.New(fault.Invalid, "this node is in no cluster; start it with a name and peers to grow one")

// findNode fails for a name that is no member's.
func findNode(snapshot *catalog.Snapshot, name string) (catalog.Node, error) {
	node, found := snapshot.Nodes[name]
	switch {
	case len(snapshot.Nodes) == 0:
		return node, errLone
	case !found:
		return node, fault.New(fault.NodeNotFound, "the cluster has no node %.80q", name)
	}
	return node, nil
}

// usable reports whether a node can be given a replica now. One that has just lost
// its disk cannot, until it has the catalog again.
func (c *Cluster) usable(name string) bool {
	node := c.host.Mesh.Peer(name)
	return node.Up && !node.Leaving && node.Catalog > 0
}

func (c *Cluster) checkUsable(snapshot *catalog.Snapshot, name string) error {
	node, err := findNode(snapshot, name)
	if err == nil && (node.Leaving || !c.usable(name)) {
		return fault.New(fault.Invalid, "node %s is down or leaving", name)
	}
	return err
}

// AddNode makes a member of a node that is empty, and has been started with its
// peers. Replicas then move to it, until the spools are spread evenly. For a
// member, it changes the address or calls off a removal.
func (c *Cluster) AddNode(name, address string) error {
	return c.Change(func(change *catalog.Change) error {
		nodes := maps.Clone(change.Base.Nodes)
		if len(nodes) == 0 {
			return errLone
		}
		if err := checkNode(name, address); err != nil {
			return err
		}
		for _, other := range nodes {
			if other.Address == address && other.Name != name {
				return fault.New(fault.Invalid, "node %s has that address", other.Name)
			}
		}
		nodes[name] = catalog.Node{Name: name, Address: address}
		if len(nodes) > maxNodes {
			return errTooManyNodes
		}
		change.Put(nodes[name])
		c.placeAll(change, nodes, true, nil)
		return nil
	})
}

// RemoveNode has a node's replicas move elsewhere, and returns how many spools still
// count on it, the catalog last of all. Call it again until that is 0, or it fails as
// fault.NodeNotFound: the node is then no member, and can be switched off. It may be
// down already, unless it has the only copy of a spool.
func (c *Cluster) RemoveNode(ctx context.Context, name string) (remaining int, err error) {
	err = c.Change(func(change *catalog.Change) error { return c.markLeaving(change, name) })
	if fault.KindOf(err) == fault.NodeNotFound && c.catalogCountsOn(ctx, name) {
		return c.awaitLastReplica(ctx, name), nil
	} else if err != nil {
		return 0, err
	}
	status := c.Status(ctx)
	if catalogAwaitsOthers(status, name) {
		remaining++
	}
	for _, spool := range status.Spools {
		if !spool.Available || slices.ContainsFunc(spool.Replicas, func(r ReplicaStatus) bool { return r.Node == name }) {
			remaining++
		}
	}
	if remaining > 0 {
		return remaining, nil
	}
	err = c.Change(func(change *catalog.Change) error {
		if node := change.Base.Nodes[name]; node.Leaving {
			change.Remove(node)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return c.awaitLastReplica(ctx, name), nil
}

// catalogAwaitsOthers reports whether the catalog's group would not drop a node yet. It
// keeps a current copy for as long as any other node lacks one.
func catalogAwaitsOthers(status Status, name string) bool {
	current := func(node string) bool {
		return slices.ContainsFunc(status.Catalog.Replicas, func(r ReplicaStatus) bool { return r.Node == node && r.Voting && r.Current })
	}
	return current(name) && slices.ContainsFunc(status.Nodes, func(other NodeStatus) bool { return !current(other.Name) })
}

// awaitLastReplica waits a while for the catalog's group to drop a node that is no longer
// listed, and returns 1 if it has not, as when another node has just failed.
func (c *Cluster) awaitLastReplica(ctx context.Context, name string) (remaining int) {
	ctx, cancel := c.host.WithTimeout(ctx, host.PrimaryWait)
	defer cancel()
	for range host.PrimaryWait / consensus.TickEvery { // They are counted, since a node that is closed does not sleep.
		if !c.catalogCountsOn(ctx, name) {
			return 0
		}
		c.host.Sleep(ctx, consensus.TickEvery)
	}
	return 1
}

// catalogCountsOn is also true if the catalog's primary cannot be asked.
func (c *Cluster) catalogCountsOn(ctx context.Context, name string) bool {
	primary, err := readStatus.OnPrimary(ctx, c.host.Catalog, struct{}{})
	_, found := primary.Membership.On(name)
	return found || err != nil
}

func (c *Cluster) markLeaving(change *catalog.Change, name string) error {
	node, err := findNode(change.Base, name)
	if err != nil || node.Leaving {
		return err
	}
	node.Leaving = true
	nodes := maps.Clone(change.Base.Nodes)
	nodes[name] = node
	staying := len(catalog.Staying(nodes))
	if staying == 0 {
		return fault.New(fault.Invalid, "node %s is the last, and cannot be removed", name)
	}
	for _, spool := range catalog.Sorted(change.Base.Spools) {
		switch placed := spool.Placement.Nodes; {
		case slices.Equal(placed, []string{name}) && !c.host.Mesh.Peer(name).Up:
			return fault.New(fault.Invalid, "node %s is down and has the only copy of spool %s; bring it back, or recover or delete the spool", name, spool.Title())
		case staying == 1 && spool.Replicas > 1 && len(placed) > 1:
			return fault.New(fault.Invalid, "spool %s asks for %d replicas, and one node would be left; add a node, or set the spool to 1 replica first", spool.Title(), spool.Replicas)
		}
	}
	change.Put(node)
	c.placeAll(change, nodes, false, nil)
	return nil
}
