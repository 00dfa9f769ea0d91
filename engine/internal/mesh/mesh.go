// Package mesh is what the nodes of a cluster know about each other: which are up, which
// belong to the cluster, and which is the primary of each spool. It also carries the
// packets of all their Raft groups. A lone node has a mesh with no peers.
//
// Invariant: a packet or a stream reaches the Host only if it comes from this cluster,
// and from the latest known start of its sender. All else that a mesh says is a hint, on
// which no guarantee of safety rests.
//
// # Liveness
//
// Each node pings every peer ten times a second. A peer is up while each of the two hears
// the other, so a link that works one way only counts as down. One series of pings serves
// all Raft groups, which lets an idle group stop its own heartbeats.
//
// # Starting a cluster
//
// A node with an empty directory belongs to no cluster. It joins one when a member pings
// it and says that the catalog lists it. If all configured nodes are empty, the first by
// name bootstraps a new cluster.
//
// # Detecting a restored disk
//
// Raft is unsafe if a node forgets a vote or an entry, as it does when it is started from
// an old copy of its directory. The node cannot notice that itself, so its peers do. Each
// ping has the sender's Incarnation, which counts the starts on its disk, and each node
// stores the latest that it has seen of every peer. A new start whose count has not risen
// must come from an old copy. Its packets are refused and it is told so. It then discards
// its replicas, and comes back as a new disk.
package mesh

import (
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Config is what a Mesh needs from its node.
type Config struct {
	Identity *IdentityFile
	// Name is empty, and Network nil, on a lone node.
	Name    string
	Network peer.Network
	// Addresses are those that the node was configured with, by name. Its own is among
	// them.
	Addresses map[string]string
	Clock     clock.Clock
	Log       zerolog.Logger
	Host      Host
}

// Host is the node, as its mesh calls it. Only Stream may block.
type Host interface {
	// Deliver gives a packet to a spool's Raft group. It must not keep the packet.
	Deliver(spool uint64, from string, packet []byte)
	// PrimaryWanted says that some node is waiting for a spool to have a primary.
	PrimaryWanted(spool uint64)
	// NodesChanged says that a node has come up, gone down or begun to leave, or that
	// this one has joined a cluster.
	NodesChanged()
	// Restored says that this node was started from an old copy of its directory. The
	// host discards its replicas, which may have forgotten votes, and then calls
	// ResetIncarnation.
	Restored()
	// Stream takes over a stream that a peer has opened, and must close it.
	Stream(from string, use Use, spool uint64, conn net.Conn)
}

// Mesh is safe for concurrent use.
type Mesh struct {
	Config

	mu       sync.RWMutex
	identity Identity
	peers    map[string]*peerState
	// members are the addresses that the catalog has, by name.
	members map[string]string
	// catalog is the version of the catalog that this node has acted on.
	catalog   uint64
	leaving   bool
	primaries map[uint64]primary
	// asked has the spools whose primary this node has asked for since the last ping.
	asked map[uint64]bool
	// changed is closed and replaced at every change, which wakes the callers of Await.
	changed    chan struct{}
	cancelPing func()
	closed     bool
}

// New returns a mesh that does nothing until Start.
func New(config Config) *Mesh {
	m := &Mesh{
		Config: config, identity: config.Identity.Get(),
		peers: map[string]*peerState{}, primaries: map[uint64]primary{}, asked: map[uint64]bool{}, changed: make(chan struct{}), cancelPing: func() {},
	}
	m.SetMembers(nil)
	return m
}

// Start records a new incarnation on disk, and begins to ping.
func (m *Mesh) Start() error {
	if m.Network == nil {
		return nil
	}
	err := m.save(func(s *Identity) {
		s.Name, s.Starts, s.RunID = m.Name, s.Starts+1, NewID()
		if s.DiskID == 0 {
			s.DiskID = NewID()
		}
	})
	if err == nil {
		m.Network.Start(m)
		m.pingAll()
	}
	return err
}

// ResetIncarnation gives the node a new disk id, so that its peers stop comparing its
// count of starts with the old one.
func (m *Mesh) ResetIncarnation() error {
	return m.save(func(s *Identity) { s.Incarnation = Incarnation{DiskID: NewID(), Starts: 1, RunID: NewID()} })
}

func (m *Mesh) save(edit func(*Identity)) error {
	err := m.Identity.Update(edit)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.identity = m.Identity.Get()
	return err
}

// Close marks every peer as down, and closes the network.
func (m *Mesh) Close() {
	m.mu.Lock()
	m.closed = true
	m.cancelPing()
	for _, n := range m.peers {
		n.setUp(false)
	}
	m.notify()
	m.mu.Unlock()
	if m.Network != nil {
		m.Network.Close()
	}
}

func (m *Mesh) notify() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// SetMembers gives the addresses that the catalog has, by name. Where a configured
// address differs, that one is used.
func (m *Mesh) SetMembers(members map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.members = members
	for _, addresses := range []map[string]string{members, m.Addresses} {
		for name, address := range addresses {
			if name != m.Name && m.Network != nil {
				m.peerNamed(name).address = address
			}
		}
	}
}

func (m *Mesh) peerNamed(name string) *peerState {
	if m.peers[name] == nil {
		m.peers[name] = &peerState{name: name, silence: downPings}
	}
	return m.peers[name]
}

// SetFormat records the format that the cluster writes. From then on, a node
// that cannot read it is ignored.
func (m *Mesh) SetFormat(format event.Format) error {
	return m.save(func(s *Identity) { s.Format = format })
}

// SetCatalog tells the peers which version of the catalog is in force here.
func (m *Mesh) SetCatalog(version uint64) { m.updateAndPing(func() { m.catalog = version }) }

// Leave tells the peers that this node is about to stop, so that they take over its
// spools.
func (m *Mesh) Leave() {
	m.updateAndPing(func() { m.leaving = true })
	m.Host.NodesChanged()
}

// updateAndPing makes a change under the mutex, and pings every peer at once with the
// result.
func (m *Mesh) updateAndPing(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.notify()
	for _, n := range m.sortedPeers() {
		m.ping(n)
	}
}

// sortedPeers lists the peers by name. A fixed order lets a simulation replay exactly.
func (m *Mesh) sortedPeers() (all []*peerState) {
	for _, name := range slices.Sorted(maps.Keys(m.peers)) {
		all = append(all, m.peers[name])
	}
	return all
}

// PeerStatus reports whether a node is up, and whether it is both up and not leaving.
func (m *Mesh) PeerStatus(name string) (up, staying bool) {
	status := m.Peer(name)
	return status.Up, status.Up && !status.Leaving
}

// Peer is what this node knows of another.
type Peer struct {
	// Heard is set if its pings arrive. Up is set if it also belongs to this cluster and
	// hears this node. Leaving is set once it has called Leave.
	Heard, Up, Leaving bool
	// SeesLeaving is set once it knows that this node is leaving.
	SeesLeaving bool
	// Format is the newest format that it reads, and Catalog the version of the catalog
	// that it has acted on.
	Format  event.Format
	Catalog uint64
	// Gone is closed when it goes down. It is nil if the node is down already, or is this
	// one.
	Gone <-chan struct{}
}

// Peer returns what is known of a node, which may be this one. It is zero for an
// unknown node.
func (m *Mesh) Peer(name string) Peer {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if name == m.Name {
		return Peer{Heard: true, Up: true, Leaving: m.leaving, SeesLeaving: m.leaving, Format: event.NewestFormat, Catalog: m.catalog}
	}
	if n := m.peers[name]; n != nil {
		return Peer{Heard: n.heard(), Up: n.gone != nil, Leaving: n.last.leaving, SeesLeaving: n.last.seesLeaving, Format: event.Format(n.last.format), Catalog: n.last.catalog, Gone: n.gone}
	}
	return Peer{}
}

type packetKind uint8

// The numbers cross the network.
const (
	pingPacket packetKind = iota + 1
	restoredPacket
	groupPacket
	announcePacket
	primaryQueryPacket
	streamOpening
)

// envelope starts each packet and stream. Its numbers are varints:
//
//	| kind | cluster id | sender's run id | length | sender's name | spool |
type envelope struct {
	kind         packetKind
	cluster, run uint64
	from         string
	spool        uint64
}

func (e *envelope) code(c *wire.Codec) {
	wire.Uint(c, &e.kind)
	wire.Uint(c, &e.cluster)
	wire.Uint(c, &e.run)
	c.String(&e.from)
	wire.Uint(c, &e.spool)
}

// newPacket returns an encoder that holds the envelope. The caller holds the mutex.
func (m *Mesh) newPacket(kind packetKind, spool uint64) wire.Codec {
	c := wire.Encoder(make([]byte, 0, 128))
	(&envelope{kind, m.identity.Cluster, m.identity.RunID, m.Name, spool}).code(&c)
	return c
}

// packetTo is newPacket for one node, whose address it also returns, or "" if that is unknown.
func (m *Mesh) packetTo(name string, kind packetKind, spool uint64) (c wire.Codec, address string) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.newPacket(kind, spool), m.addressOf(name)
}

// admits reports whether a packet is from this cluster, and from the incarnation of its
// sender that handlePing last accepted.
func (m *Mesh) admits(e envelope) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return !m.closed && e.cluster != 0 && e.cluster == m.identity.Cluster && e.run != 0 && e.run == m.identity.Peers[e.from].RunID
}

// Deliver implements peer.Receiver.
func (m *Mesh) Deliver(packet []byte) {
	var e envelope
	c := wire.Decoder(packet)
	e.code(&c)
	switch {
	case c.Err() != nil:
	case e.kind == pingPacket:
		m.handlePing(e, &c)
	case e.kind == restoredPacket:
		m.handleRestored(e, &c)
	case !m.admits(e):
	case e.kind == groupPacket:
		m.Host.Deliver(e.spool, e.from, c.Bytes())
	case e.kind == announcePacket:
		m.handleAnnouncement(e, &c)
	case e.kind == primaryQueryPacket:
		m.handlePrimaryQuery(e)
	}
}

// Send sends a packet of a spool's Raft group to a node. It never blocks, and the packet
// may be lost.
func (m *Mesh) Send(to string, spool uint64, appendBody func([]byte) []byte) {
	c, address := m.packetTo(to, groupPacket, spool)
	if address != "" {
		m.Network.Send(address, appendBody(c.Bytes()))
	}
}

// SendBulk is Send for a packet that can be large. It may fall behind those of Send.
func (m *Mesh) SendBulk(to string, spool uint64, appendBody func([]byte) []byte) {
	c, address := m.packetTo(to, groupPacket, spool)
	if address != "" {
		m.Network.SendBulk(address, spool, appendBody(c.Bytes()))
	}
}

// Broadcast is Send to every peer.
func (m *Mesh) Broadcast(spool uint64, appendBody func([]byte) []byte) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	c := m.newPacket(groupPacket, spool)
	m.sendAll(appendBody(c.Bytes()))
}

func (m *Mesh) sendAll(packet []byte) {
	for _, n := range m.sortedPeers() {
		m.Network.Send(n.address, packet)
	}
}

func (m *Mesh) addressOf(name string) string {
	if n := m.peers[name]; n != nil {
		return n.address
	}
	return ""
}
