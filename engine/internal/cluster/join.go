package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

const (
	logJoiningEvery = 10 * time.Second
	drainWait       = 5 * time.Second
)

// Join waits until the node is a member of its cluster, and has the latest catalog.
// That takes a majority of the nodes, and for a new cluster all of them.
func (m *Member) Join(ctx context.Context) error {
	h := m.host
	logAt := h.Clock.Elapsed() + host.PrimaryWait
	for {
		err := m.tryJoin(ctx)
		if err == nil && h.Format() < event.NewestFormat {
			go m.raiseFormatWhenReady()
		}
		// The default account exists already if another node was quicker to make it.
		if !mayPass(err) && fault.KindOf(err) != fault.AccountExists {
			return err
		}
		if ctx.Err() != nil || h.Closed() {
			return errors.Join(ctx.Err(), err)
		}
		if now := h.Clock.Elapsed(); now >= logAt {
			logAt = now + logJoiningEvery
			h.Log.Warn().Strs("unreachable", m.unreachable()).Msg("waiting to join the cluster: " + m.joinHint(err))
		}
		h.Sleep(ctx, mesh.PingEvery/2)
	}
}

// mayPass reports whether a change has failed for a reason that a retry can outlast.
func mayPass(err error) bool {
	kind := fault.KindOf(err)
	return kind == fault.Unavailable || kind == fault.Unconfirmed
}

func (m *Member) unreachable() []string {
	h := m.host
	names := slices.AppendSeq(h.View().NodeNames(), maps.Keys(h.Mesh.Addresses))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return h.Mesh.Peer(name).Heard })
}

func (m *Member) joinHint(cause error) string {
	switch {
	case m.host.Identity.Get().Cluster == 0:
		return "a new one forms once every listed peer is up and empty, and one that exists must have this node added"
	case errors.Is(cause, errNoPrimary):
		return "it takes a majority of the nodes"
	}
	return cause.Error()
}

func (m *Member) tryJoin(ctx context.Context) error {
	if err := m.catchUp(ctx); err != nil { // Unlike a change, this ends with the context.
		return err
	}
	if err := m.Change(m.enrol); err != nil {
		return err
	}
	if err := m.checkFormed(); err != nil {
		return err
	}
	if err := m.raiseFormat(); err != nil { // This node may be the last to be upgraded.
		return err
	}
	if err := m.declarePlans(false); err != nil {
		return err
	}
	return m.createDefaultAccount()
}

// enrol checks that this node is a member. On the node where the catalog began, it
// first makes members of the listed peers.
func (m *Member) enrol(change *catalog.Change) error {
	h, nodes := m.host, change.Base.Nodes
	if len(nodes) == 0 && h.Identity.Get().Bootstrapped {
		nodes = map[string]catalog.Node{}
		for name, address := range h.Mesh.Addresses {
			nodes[name] = catalog.Node{Name: name, Address: address}
			change.Put(nodes[name])
		}
		m.placeAll(change, nodes, true, nil)
		return nil
	}
	if _, isMember := nodes[h.Name()]; !isMember {
		return fault.New(fault.Unavailable, "this node is not one of its members")
	}
	m.placeAll(change, nodes, false, nil) // A placement of format 1 may still have a witness.
	return nil
}

// checkFormed keeps a new cluster from storing anything on fewer nodes than it is going to have.
func (m *Member) checkFormed() error {
	view := m.host.View()
	if len(view.Accounts) > 0 {
		return nil
	}
	r, err := m.host.Catalog.Replica()
	if err != nil {
		return errNoPrimary
	}
	for _, name := range view.NodeNames() {
		member, found := r.Status().Membership.On(name)
		if !found || member.Learner || !m.usable(name) {
			return fault.New(fault.Unavailable, "node %s has yet to get the catalog", name)
		}
	}
	return nil
}

// Drain hands this node's primaries over, wherever another replica is current,
// and has the other nodes stop sending it requests. It waits at most 5 seconds,
// and Close should follow. Until then the node still takes calls.
func (c *Cluster) Drain(ctx context.Context) error {
	h := c.host
	led := slices.DeleteFunc(slices.Clone(h.View().Groups), func(s *host.Spool) bool {
		node, known := h.Mesh.Primary(s.Number)
		return !known || node != h.Name()
	})
	h.Mesh.Leave()
	unaware := func(name string) bool {
		peer := h.Mesh.Peer(name)
		return peer.Up && !peer.SeesLeaving
	}
	drained := h.Await(ctx, drainWait, func() bool {
		led = slices.DeleteFunc(led, handedOver)
		return len(led) == 0 && !slices.ContainsFunc(h.View().NodeNames(), unaware)
	})
	if !drained {
		return fmt.Errorf("%d primaries were not handed over in time", len(led))
	}
	return nil
}

// handedOver also holds if there is nobody to hand over to.
func handedOver(s *host.Spool) bool {
	h, r := s.Host, s.Running()
	if node, known := h.Mesh.Primary(s.Number); r == nil || (known && node != h.Name()) {
		return true
	}
	status := r.Status()
	couldTakeOver := func(m consensus.Member) bool {
		_, staying := h.Mesh.PeerStatus(m.Node)
		lagging := slices.ContainsFunc(status.Members, func(s consensus.MemberStatus) bool { return s.ID == m.ID && s.Lagging })
		return staying && !m.Witness && !m.Learner && !lagging
	}
	return !slices.ContainsFunc(status.Membership.Members, couldTakeOver)
}
