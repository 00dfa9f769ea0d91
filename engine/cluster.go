package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
)

const (
	maxNodes = 32
	// readyWait is long enough to ask the peers, and too short to hide an election.
	readyWait = 300 * time.Millisecond
	drainWait = 5 * time.Second
)

// ClusterOptions make a node one of several. Each spool then has replicas on
// some of them, and its calls work on the one that is its primary: elsewhere
// they fail as fault.NotPrimary, unless they say otherwise. Accounts, keys and
// spools can be managed from any node.
type ClusterOptions struct {
	// Node is this node's name: 1 to 63 letters, digits, dots, underscores and hyphens.
	Node string
	// Peers has a host:port by name, for up to 32 nodes and this one among them.
	// They form a new cluster if all are empty, or if one was a lone node until now.
	Peers map[string]string
	// Secret is 20 to 128 ASCII characters, without spaces, that all nodes share.
	Secret string
	// Listener is where the peers' connections arrive. The node closes it.
	Listener net.Listener
	// HasCertificates says whether the nodes have TLS certificates for their clients.
	// Nodes use TLS among themselves either way, but a member that still runs the
	// release of format 1 does so only if it has one.
	HasCertificates bool

	network peer.Network
}

var nodePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Validate reports the first setting that Open would refuse. A nil ClusterOptions is valid.
func (c *ClusterOptions) Validate() error {
	switch {
	case c == nil:
		return nil
	case c.Peers[c.Node] == "":
		return fault.New(fault.Invalid, "the peers must include this node, %.80q, with the address that the others reach it by", c.Node)
	case len(c.Peers) > maxNodes:
		return errTooManyNodes
	case !secretPattern.MatchString(c.Secret):
		return fault.New(fault.Invalid, "the cluster's secret must be 20 to 128 ASCII characters, without spaces")
	}
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Peers)) {
		address := c.Peers[name]
		if err := checkNode(name, address); err != nil {
			return err
		} else if names[address] != "" {
			return fault.New(fault.Invalid, "nodes %s and %s have the same address", names[address], name)
		}
		names[address] = name
	}
	return nil
}

var errTooManyNodes = fault.New(fault.Invalid, "a cluster has at most %d nodes (fixed bound, scope: cluster)", maxNodes)

func checkNode(name, address string) error {
	if !nodePattern.MatchString(name) {
		return fault.New(fault.Invalid, "a node's name must match %s (fixed bound, scope: name), not %.80q", nodePattern, name)
	}
	host, port, err := net.SplitHostPort(address)
	if number, _ := strconv.ParseUint(port, 10, 16); err != nil || host == "" || len(host) > 253 || number == 0 || strconv.FormatUint(number, 10) != port {
		return fault.New(fault.Invalid, "the address of node %s must be host:port, not %.80q", name, address)
	}
	return nil
}

func (n *Node) clustered() bool { return n.options.Cluster != nil }
func (n *Node) name() string    { return n.mesh.Name }

func (n *Node) memberNames() []string { return n.catalog.record.Load().Placement.Nodes }

// Join waits until the node is a member of its cluster, and has the latest
// accounts and keys. That takes a majority of the nodes, and for a new cluster
// all of them. A lone node has joined by the time Open returns, and a follower
// once it has any accounts and keys.
func (n *Node) Join(ctx context.Context) error {
	if n.options.Follower {
		err := n.mesh.Await(ctx, func() bool { return n.mesh.Sight(n.name()).Catalog > 0 })
		n.joined.Store(err == nil)
		return err
	}
	const logEvery = 10 * time.Second
	for logAt := n.options.Clock.Elapsed() + primaryWait; ; n.pause(ctx, mesh.PingEvery/2) {
		err := n.tryJoin(ctx)
		if err == nil && n.format() < event.NewestFormat {
			go n.raiseFormatWhenReady()
		}
		if kind := fault.KindOf(err); kind != fault.Unavailable && kind != fault.Unconfirmed && kind != fault.AccountExists {
			return err
		} else if ctx.Err() != nil || n.closed.Load() {
			return errors.Join(ctx.Err(), err)
		}
		if now := n.options.Clock.Elapsed(); now >= logAt {
			logAt = now + logEvery
			n.options.Logger.Warn().Strs("unreachable", n.unreachable()).Msg("waiting to join the cluster: " + n.joinHint(err))
		}
	}
}

func (n *Node) unreachable() []string {
	names := slices.Concat(n.memberNames(), slices.Collect(maps.Keys(n.mesh.Listed)))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return n.mesh.Sight(name).Heard })
}

func (n *Node) joinHint(cause error) string {
	if n.self.Get().Cluster == 0 {
		return "a new one forms once every listed peer is up and empty, and one that exists must have this node added"
	} else if errors.Is(cause, errNoPrimary) {
		return "it takes a majority of the nodes"
	}
	return cause.Error()
}

func (n *Node) tryJoin(ctx context.Context) error {
	if err := n.catchUp(ctx); err != nil { // Unlike a change, this ends with the context.
		return err
	}
	err := n.change(func(change *catalog.Change) error {
		switch {
		case !n.clustered():
			return nil
		case len(n.members) == 0 && n.self.Get().Founder:
			n.grow(change)
			return nil
		case n.members[n.name()].Name == "":
			return fault.New(fault.Unavailable, "this node is not one of its members")
		}
		n.replan(change, n.members, false, nil) // A placement of format 1 may still have a witness.
		return nil
	})
	if err == nil {
		err = n.finishJoining()
	}
	n.joined.Store(err == nil)
	return err
}

// finishJoining raises the format if this node was the last to be upgraded,
// proposes this node's plans, and gives a new cluster its default account.
func (n *Node) finishJoining() error {
	_, err := n.Account(DefaultAccount)
	isNew := err != nil
	if isNew {
		if err := n.checkFormed(); err != nil {
			return err
		}
	}
	if err := n.raiseFormat(); err != nil {
		return err
	}
	if n.clustered() { // A lone node declares its plans in Open.
		if err := n.declarePlans(false); err != nil {
			return err
		}
	}
	if !isNew {
		return nil
	}
	_, err = n.CreateAccount(AccountInfo{Name: DefaultAccount, Number: defaultAccountNumber})
	return err
}

// grow makes members of the listed peers, around what was a lone node.
func (n *Node) grow(change *catalog.Change) {
	members := map[string]catalog.Node{}
	for name, address := range n.mesh.Listed {
		members[name] = catalog.Node{Name: name, Address: address}
		change.Put(members[name])
	}
	n.replan(change, members, true, nil)
}

// checkFormed keeps a new cluster from storing anything on fewer nodes than it is going to have.
func (n *Node) checkFormed() error {
	r, err := n.catalog.local()
	if err != nil {
		return errNoPrimary
	}
	for _, name := range n.memberNames() {
		if member, found := r.Status().Roster.On(name); !found || member.Learner || !n.usable(name) {
			return fault.New(fault.Unavailable, "node %s has yet to get the catalog", name)
		}
	}
	return nil
}

// Ready returns nil if a request for the default spool would be served now,
// here or through another node. It fails from the moment that Drain is called.
func (n *Node) Ready(ctx context.Context) error {
	n.mu.RLock()
	self, member := n.members[n.name()]
	n.mu.RUnlock()
	switch {
	case n.mesh.Sight(n.name()).Leaving || n.closed.Load():
		return fault.New(fault.Unavailable, "the node is stopping")
	case n.diskWatch.hung.Load():
		return errDiskHung
	case !n.joined.Load():
		return fault.New(fault.Unavailable, "the node has yet to join its cluster")
	case n.clustered() && (!member || self.Leaving):
		return fault.New(fault.Unavailable, "the node is being removed from its cluster")
	}
	spool, err := n.Spool(DefaultSpool)
	if err != nil {
		return err
	}
	ctx, cancel := n.within(ctx, readyWait)
	defer cancel()
	_, err = probe.onPrimary(ctx, spool, struct{}{})
	if errors.Is(err, context.Canceled) {
		return errNoPrimary
	}
	return err
}

// Drain hands this node's primaries over, wherever another replica is current,
// and has the other nodes stop sending it requests. It waits at most 5 seconds,
// and Close should follow. Until then the node still takes calls.
func (n *Node) Drain(ctx context.Context) error {
	led := slices.DeleteFunc(n.everyGroup(), func(s *Spool) bool {
		node, known := n.mesh.Primary(s.number)
		return !known || node != n.name()
	})
	n.mesh.Leave()
	unaware := func(name string) bool {
		sight := n.mesh.Sight(name)
		return sight.Up && !sight.SeesLeaving
	}
	if !n.await(ctx, drainWait, func() bool {
		led = slices.DeleteFunc(led, (*Spool).handedOver)
		return len(led) == 0 && !slices.ContainsFunc(n.memberNames(), unaware)
	}) {
		return fmt.Errorf("%d primaries were not handed over in time", len(led))
	}
	return nil
}

// handedOver also holds if there is nobody to hand over to.
func (s *Spool) handedOver() bool {
	n, r := s.node, s.running.Load()
	if node, known := n.mesh.Primary(s.number); r == nil || (known && node != n.name()) {
		return true
	}
	status := r.Status()
	return !slices.ContainsFunc(status.Roster.Members, func(m consensus.Member) bool {
		_, staying := n.mesh.Standing(m.Node)
		return staying && !m.Witness && !m.Learner && !slices.ContainsFunc(status.Members, func(s consensus.Standing) bool { return s.ID == m.ID && s.Lagging })
	})
}

var errLone = fault.New(fault.Invalid, "this node is in no cluster; start it with a name and peers to grow one")

// AddNode makes a member of a node that is empty, and has been started with its
// peers. Replicas then move to it, until the spools are spread evenly. For a
// member, it changes the address or calls off a removal.
func (n *Node) AddNode(name, address string) error {
	if !n.clustered() {
		return errLone
	} else if err := checkNode(name, address); err != nil {
		return err
	}
	return n.change(func(change *catalog.Change) error {
		added, members := catalog.Node{Name: name, Address: address}, maps.Clone(n.members)
		for _, other := range members {
			if other.Address == address && other.Name != name {
				return fault.New(fault.Invalid, "node %s has that address", other.Name)
			}
		}
		members[name] = added
		if len(members) > maxNodes {
			return errTooManyNodes
		}
		change.Put(added)
		n.replan(change, members, true, nil)
		return nil
	})
}

// RemoveNode has a node's replicas move elsewhere, and returns how many spools
// still count on it. Call it again until that is 0: the node is then no member.
// It may be down, unless it has the only copy of a spool.
func (n *Node) RemoveNode(ctx context.Context, name string) (remaining int, err error) {
	if !n.clustered() {
		return 0, errLone
	}
	if err := n.change(func(change *catalog.Change) error { return n.markLeaving(change, name) }); err != nil {
		return 0, err
	}
	for _, spool := range n.Cluster(ctx).Spools {
		if !spool.Available || slices.ContainsFunc(spool.Replicas, func(r ReplicaStatus) bool { return r.Node == name }) {
			remaining++
		}
	}
	if remaining > 0 {
		return remaining, nil
	}
	return 0, n.change(func(change *catalog.Change) error {
		if member := n.members[name]; member.Leaving {
			change.Remove(member)
		}
		return nil
	})
}

func (n *Node) markLeaving(change *catalog.Change, name string) error {
	members := maps.Clone(n.members)
	member, found := members[name]
	if !found {
		return fault.New(fault.NodeNotFound, "the cluster has no node %.80q", name)
	} else if member.Leaving {
		return nil
	}
	member.Leaving = true
	members[name] = member
	if len(staying(members)) == 0 {
		return fault.New(fault.Invalid, "node %s is the last, and cannot be removed", name)
	}
	for _, s := range n.allSpools() {
		if slices.Equal(s.record.Load().Placement.Nodes, []string{name}) && !n.mesh.Sight(name).Up {
			return fault.New(fault.Invalid, "node %s is down and has the only copy of spool %s; bring it back, or recover or delete the spool", name, s.title())
		}
	}
	if err := n.checkCopiesRemain(members); err != nil {
		return err
	}
	change.Put(member)
	n.replan(change, members, false, nil)
	return nil
}
