package mesh

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// PingEvery is the time between two pings. A peer's silence is measured in this node's
// own pings and not by the clock, so that a node which was paused does not find all the
// others down when it resumes.
const PingEvery = 100 * time.Millisecond

const (
	// downPings is the silence after which a peer is down.
	downPings = 10
	// redialPings is the silence after which the connections to a peer are closed and
	// dialled again. After a partition or a change of address, the old ones may never
	// recover.
	redialPings = 30
)

// peerState is what this node knows of a peer.
type peerState struct {
	name, address string
	// silence counts the pings sent to it since the last one came from it, which is last.
	silence int
	last    ping
	cluster uint64
	// gone is nil while the peer is down, and is closed when it goes down.
	gone   chan struct{}
	warned bool
}

func (n *peerState) heard() bool { return n.silence < downPings }

func (n *peerState) setUp(up bool) (changed bool) {
	changed = up != (n.gone != nil)
	if changed && up {
		n.gone = make(chan struct{})
	} else if changed {
		close(n.gone)
		n.gone = nil
	}
	return changed
}

// ping is the body of a pingPacket. Its numbers are varints:
//
//	| flags | disk id | starts | run id | format | catalog | hears | length | address |
type ping struct {
	Incarnation
	address         string
	format, catalog uint64
	// hears is the receiver's run id if the sender has heard from it lately, and
	// otherwise 0.
	hears uint64
	// member is set if the sender's catalog has the receiver.
	member, leaving, seesLeaving bool
}

// code ignores any bytes that follow, so a later release can add fields to a ping.
func (p *ping) code(c *wire.Codec) {
	c.Flags(&p.member, &p.leaving, &p.seesLeaving)
	for _, field := range []*uint64{&p.DiskID, &p.Starts, &p.RunID, &p.format, &p.catalog, &p.hears} {
		wire.Uint(c, field)
	}
	c.String(&p.address)
}

func (m *Mesh) ping(to *peerState) {
	p := ping{Incarnation: m.identity.Incarnation, address: m.Addresses[m.Name], format: uint64(event.NewestFormat), catalog: m.catalog, leaving: m.leaving, seesLeaving: to.last.leaving}
	_, p.member = m.members[to.name]
	if to.heard() {
		p.hears = to.last.RunID
	}
	c := m.newPacket(pingPacket, 0)
	p.code(&c)
	if m.identity.RunID != 0 && !m.closed {
		m.Network.Send(to.address, c.Bytes())
	}
}

// pingAll runs every PingEvery. It marks silent peers as down, and forgets those that are
// also neither members nor configured.
func (m *Mesh) pingAll() {
	m.update(func() (changed bool) {
		for _, n := range m.sortedPeers() {
			n.silence++
			if !n.heard() {
				changed = m.setPeerUp(n, false) || changed
			}
			if n.silence > 0 && n.silence%redialPings == 0 {
				m.Network.HangUp(n.address)
				if m.members[n.name] == "" && m.Addresses[n.name] == "" {
					delete(m.peers, n.name)
					continue
				}
			}
			m.ping(n)
		}
		clear(m.asked)
		m.notify()
		m.cancelPing = m.Clock.At(m.Clock.Elapsed()+PingEvery, m.pingAll)
		return changed
	})
	m.bootstrapIfAllEmpty()
}

// update runs a change under the mutex, unless the mesh is closed. If the change reports
// that nodes have come or gone, update tells the host, after releasing the mutex.
func (m *Mesh) update(run func() (nodesChanged bool)) {
	m.mu.Lock()
	changed := !m.closed && run()
	if changed {
		m.notify()
	}
	m.mu.Unlock()
	if changed {
		m.Host.NodesChanged()
	}
}

// setPeerUp marks a peer as up or down. One that goes down is no longer taken for the
// primary of any spool.
func (m *Mesh) setPeerUp(n *peerState, up bool) (changed bool) {
	changed = n.setUp(up)
	if changed {
		m.Log.Info().Str("peer", n.name).Bool("up", up).Msg("a peer has come or gone")
		maps.DeleteFunc(m.primaries, func(_ uint64, p primary) bool { return p.node == n.name && !up })
	}
	return changed
}

// Lost implements peer.Receiver.
func (m *Mesh) Lost(address string) {
	m.update(func() (changed bool) {
		for _, n := range m.peers {
			if n.address == address {
				n.silence = max(n.silence, downPings)
				changed = m.setPeerUp(n, false) || changed
			}
		}
		return changed
	})
}

// bootstrapIfAllEmpty starts a new cluster if this node is the first by name, and hears
// from every peer that it belongs to none. Waiting for all of them is what keeps a node
// that has lost its disk from starting a second cluster.
func (m *Mesh) bootstrapIfAllEmpty() {
	m.mu.RLock()
	bootstrap := !m.closed && m.identity.Cluster == 0 && m.Name == slices.Min(slices.Collect(maps.Keys(m.Addresses))) &&
		!slices.ContainsFunc(m.sortedPeers(), func(n *peerState) bool { return !n.heard() || n.cluster != 0 })
	m.mu.RUnlock()
	if bootstrap {
		m.joinCluster(NewID(), true)
	}
}

func (m *Mesh) joinCluster(cluster uint64, bootstrapped bool) {
	err := m.save(func(s *Identity) {
		if s.Cluster == 0 {
			s.Cluster, s.Bootstrapped = cluster, bootstrapped
		}
	})
	if err != nil {
		m.Log.Error().Err(err).Msg("could not record the cluster's id")
	}
	m.update(func() bool { return err == nil })
}

// handlePing takes a peer's ping. It may join the peer's cluster, and checks the peer's
// incarnation, before it notes that the peer is alive.
func (m *Mesh) handlePing(e envelope, c *wire.Codec) {
	var p ping
	p.code(c)
	if c.Err() != nil || e.from == m.Name {
		return
	}
	if event.Format(p.format) < m.Identity.Get().Format { // It is too old to read what this cluster writes.
		return
	}
	if m.Identity.Get().Cluster == 0 && e.cluster != 0 && p.member {
		m.joinCluster(e.cluster, false)
	}
	self := m.Identity.Get()
	ours := e.cluster != 0 && e.cluster == self.Cluster
	known := self.Peers[e.from]
	if ours && p.precedes(known) {
		m.tellRestored(p)
		return
	}
	if ours && p.Incarnation != known {
		if err := m.saveIncarnation(e.from, p.Incarnation); err != nil {
			m.Log.Error().Err(err).Str("peer", e.from).Msg("could not record a peer's start")
			return
		}
	}
	m.update(func() bool {
		if m.peers[e.from] == nil && !ours && self.Cluster != 0 {
			return false
		}
		n := m.peerNamed(e.from)
		if m.members[n.name] == "" && m.Addresses[n.name] == "" { // This node's catalog may be behind.
			n.address = p.address
		}
		if foreign := !ours && e.cluster != 0 && self.Cluster != 0; foreign && !n.warned {
			n.warned = true
			m.Log.Error().Str("peer", n.name).Msg("a peer has the data of another cluster, and is ignored; only a node with an empty directory can join")
		}
		before, wasHeard, restarted := n.last, n.heard(), false
		if before.RunID != p.RunID { // What was waiting on its earlier start must end.
			restarted = m.setPeerUp(n, false)
		}
		n.last, n.cluster, n.silence = p, e.cluster, 0
		changed := m.setPeerUp(n, ours && p.hears == self.RunID) || restarted || p.leaving != before.leaving
		if changed || !wasHeard || before.RunID != p.RunID {
			m.ping(n)
		}
		if p.catalog != before.catalog || p.seesLeaving != before.seesLeaving {
			m.notify()
		}
		return changed
	})
}

// saveIncarnation durably records a peer's latest start, which admits its packets.
func (m *Mesh) saveIncarnation(name string, latest Incarnation) error {
	return m.save(func(s *Identity) {
		if s.Peers == nil {
			s.Peers = map[string]Incarnation{}
		}
		s.Peers[name] = latest
	})
}

// tellRestored tells a peer that it was started from an old copy. A delayed ping from a
// peer's earlier start looks the same, so the packet names the run id that is meant, and
// any other ignores it.
func (m *Mesh) tellRestored(p ping) {
	m.mu.RLock()
	c := m.newPacket(restoredPacket, 0)
	m.mu.RUnlock()
	wire.Uint(&c, &p.RunID)
	m.Network.Send(p.address, c.Bytes())
}

func (m *Mesh) handleRestored(e envelope, c *wire.Codec) {
	var run uint64
	wire.Uint(c, &run)
	if self := m.Identity.Get(); e.cluster == self.Cluster && run == self.RunID {
		m.Host.Restored()
	}
}
