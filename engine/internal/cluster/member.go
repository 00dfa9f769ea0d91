package cluster

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Member is the role of a node that has peers. They stand in for any replica that
// it loses and send it again, so it starts even with one that is damaged.
type Member struct {
	host.Lone
	*Cluster
	// replacingWitnesses is set while the goroutine of replaceWitnesses runs.
	replacingWitnesses atomic.Bool
}

// OpenMember starts a node of a cluster. Join follows.
func OpenMember(config host.Config, options Options) (*Member, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	m := new(Member)
	if options.Network == nil {
		upgrade := peer.Upgrade{Unfinished: func() bool { return m.host.Format() == event.Format1 }, Certificates: options.HasCertificates}
		options.Network = peer.NewTCP(options.Listener, []string{options.Secret, options.OldSecret}, upgrade, config.Log)
	}
	h, err := host.Open(config, m, host.Peers{Name: options.Node, Addresses: maps.Clone(options.Peers), Network: options.Network})
	if err != nil {
		return nil, err
	}
	m.Cluster = newCluster(h)
	m.relay = newRelay(h, options.Listener)
	for _, step := range []func() error{h.CheckDirectory, h.Load, h.Start, h.Space.RestoreEmergencyFile} {
		if err := step(); err != nil {
			return nil, errors.Join(err, m.Close())
		}
	}
	return m, nil
}

// Close stops the node.
func (m *Member) Close() error { return errors.Join(m.host.Close(), m.relay.Close()) }

// CheckDirectory implements host.Role. It takes a lone node's, which then grows into a cluster.
func (m *Member) CheckDirectory(h *host.Host) error {
	switch self := h.Identity.Get(); {
	case self.ForcingNewCluster:
		return fmt.Errorf("%s is part way through a recovery; run that again", h.Dir)
	case self.Name != "" && self.Name != h.Name():
		return fmt.Errorf("%s belongs to node %q, not %q", h.Dir, self.Name, h.Name())
	}
	return m.Lone.CheckDirectory(h)
}

// CheckLoaded implements host.Role. Damage is left to the reconciler, which has the replica sent again.
func (m *Member) CheckLoaded(s *host.Spool, _ bool, err error) error {
	if store.IsDamage(err) && (!s.IsCatalog() || m.Replaceable(s)) {
		return nil
	}
	return err
}

// CheckStarted implements host.Role. The reconciler keeps trying, and Health tells of it meanwhile.
func (*Member) CheckStarted(error) error { return nil }

// Identify implements host.Role. The mesh learns the cluster from the peers.
func (*Member) Identify(*mesh.IdentityFile) error { return nil }

// Format implements host.Role.
func (*Member) Format(recorded event.Format) event.Format { return recorded }

// NotPrimary implements host.Role. The error carries the spool's number for Relay.Forward.
func (*Member) NotPrimary(spool uint64) error {
	return fault.New(fault.NotPrimary, "this node is not the spool's primary").WithMax(int64(spool))
}

// Joiner implements host.Role. The new replica offers itself to the primary under a random id.
func (m *Member) Joiner(s *host.Spool) (store.Bootstrap, bool) {
	joiner := consensus.Member{ID: mesh.NewID(), Node: m.host.Name()}
	return store.Bootstrap{ID: joiner.ID, Membership: consensus.Membership{Generation: s.Record().Generation()}}, s.Placement().Wants(joiner)
}

// Replaceable implements host.Role.
func (m *Member) Replaceable(s *host.Spool) bool {
	nodes := s.Placement().Nodes
	if s.IsCatalog() && len(nodes) == 0 { // The catalog itself is unreadable, so only the node's own file knows of peers.
		return len(m.host.Identity.Get().Peers) > 0
	}
	return slices.ContainsFunc(nodes, func(node string) bool { return node != m.host.Name() })
}

// CatalogApplied implements host.Role.
func (m *Member) CatalogApplied() error {
	m.replaceWitnesses()
	return m.adoptFormat()
}

// Accept implements host.Role.
func (m *Member) Accept(from string, use mesh.Use, s *host.Spool, conn net.Conn) {
	if use == mesh.ForRequests {
		m.relay.handOver(conn)
		return
	}
	defer conn.Close()
	defer m.host.Mesh.CloseWhenGone(from, conn)()
	if use == mesh.ForCall && s != nil {
		answerCall(s, conn)
	}
}

// Report implements host.Role.
func (m *Member) Report(h *host.Host, node *metrics.Node) (problems []string) {
	for _, name := range h.View().NodeNames() {
		if name == h.Name() {
			continue
		}
		node.PeersUp[name] = h.Mesh.Peer(name).Up
		if !node.PeersUp[name] {
			problems = append(problems, "node "+name+" cannot be reached")
		}
	}
	return append(problems, m.Lone.Report(h, node)...)
}
