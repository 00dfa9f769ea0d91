// Package mesh is what the nodes of a cluster know of each other: who is there,
// who belongs, and which node serves which spool. It carries the packets of all
// their Raft groups. A lone node has a mesh with nobody in it.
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
	Self *SelfFile
	// Name is empty, and Network nil, on a lone node.
	Name    string
	Network peer.Network
	// Listed are the addresses that the node was started with, its own among them.
	Listed map[string]string
	Clock  clock.Clock
	Log    zerolog.Logger
	Host   Host
}

// Host is the node, as its mesh calls it. Only Stream may block.
type Host interface {
	// Deliver must keep no hold on the packet.
	Deliver(spool uint64, from string, packet []byte)
	// Sought says that some node is waiting for a spool's primary.
	Sought(spool uint64)
	// NodesChanged says that a node has come, gone or begun to leave, or that this one has found its cluster.
	NodesChanged()
	// Restored says that this node has been started from an old copy of its files.
	// The host ends the replicas whose votes it may have forgotten, and calls Reborn.
	Restored()
	// Stream owns the connection.
	Stream(from string, use Use, spool uint64, conn net.Conn)
}

// Mesh is safe for concurrent use.
type Mesh struct {
	Config

	mu    sync.RWMutex
	self  Self
	peers map[string]*node
	// members are the addresses that the catalog has, by name.
	members map[string]string
	// catalog is the version that this node has acted on.
	catalog   uint64
	leaving   bool
	primaries map[uint64]primary
	// sought are the spools that have been asked after since the last ping.
	sought map[uint64]bool
	// changed is closed and replaced at any news.
	changed    chan struct{}
	cancelPing func()
	closed     bool
}

// New returns a mesh that is yet to Start.
func New(config Config) *Mesh {
	m := &Mesh{
		Config: config, self: config.Self.Get(),
		peers: map[string]*node{}, primaries: map[uint64]primary{}, sought: map[uint64]bool{}, changed: make(chan struct{}), cancelPing: func() {},
	}
	m.SetMembers(nil)
	return m
}

// Start counts a start on the disk, and begins to talk.
func (m *Mesh) Start() error {
	if m.Network == nil {
		return nil
	}
	err := m.save(func(s *Self) {
		s.Name, s.Starts, s.Run = m.Name, s.Starts+1, NewID()
		if s.Disk == 0 {
			s.Disk = NewID()
		}
	})
	if err == nil {
		m.Network.Start(m)
		m.pingAll()
	}
	return err
}

// Reborn has the peers take this node for a new disk.
func (m *Mesh) Reborn() error {
	return m.save(func(s *Self) { s.Life = Life{Disk: NewID(), Starts: 1, Run: NewID()} })
}

func (m *Mesh) save(edit func(*Self)) error {
	err := m.Self.Update(edit)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.self = m.Self.Get()
	return err
}

// Close stops all talk.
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

// SetMembers gives the nodes of the catalog. An address that the node was started with comes first.
func (m *Mesh) SetMembers(members map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.members = members
	for _, addresses := range []map[string]string{members, m.Listed} {
		for name, address := range addresses {
			if name != m.Name && m.Network != nil {
				m.peerNamed(name).address = address
			}
		}
	}
}

func (m *Mesh) peerNamed(name string) *node {
	if m.peers[name] == nil {
		m.peers[name] = &node{name: name, silence: downPings}
	}
	return m.peers[name]
}

// SetFormat records the format that the cluster writes. From then on, a node
// that cannot read it is ignored.
func (m *Mesh) SetFormat(format event.Format) error {
	return m.save(func(s *Self) { s.Format = format })
}

// SetCatalog tells the peers which version of the catalog is in force here.
func (m *Mesh) SetCatalog(version uint64) { m.tellAll(func() { m.catalog = version }) }

// Leave tells the peers to take over what they can.
func (m *Mesh) Leave() {
	m.tellAll(func() { m.leaving = true })
	m.Host.NodesChanged()
}

func (m *Mesh) tellAll(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.notify()
	for _, n := range m.inOrder() {
		m.ping(n)
	}
}

func (m *Mesh) inOrder() (all []*node) {
	for _, name := range slices.Sorted(maps.Keys(m.peers)) {
		all = append(all, m.peers[name])
	}
	return all
}

// Standing says whether a node can be reached, and if so whether it means to stay.
func (m *Mesh) Standing(name string) (up, staying bool) {
	sight := m.Sight(name)
	return sight.Up, sight.Up && !sight.Leaving
}

// Sight is a node as this one sees it.
type Sight struct {
	// Heard is set even if it is of no cluster, or does not hear this node.
	Heard, Up, Leaving bool
	// SeesLeaving is set once it knows that this node is leaving.
	SeesLeaving bool
	// Format is the newest that it reads, and Catalog the version that it has acted on.
	Format  event.Format
	Catalog uint64
	// Gone is closed when a node that is up goes down.
	Gone <-chan struct{}
}

// Sight returns the zero Sight for a node that has never been heard from.
func (m *Mesh) Sight(name string) Sight {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if name == m.Name {
		return Sight{Heard: true, Up: true, Leaving: m.leaving, SeesLeaving: m.leaving, Format: event.NewestFormat, Catalog: m.catalog}
	}
	if n := m.peers[name]; n != nil {
		return Sight{Heard: n.heard(), Up: n.gone != nil, Leaving: n.last.leaving, SeesLeaving: n.last.seesLeaving, Format: event.Format(n.last.format), Catalog: n.last.catalog, Gone: n.gone}
	}
	return Sight{}
}

type packetKind uint8

// The numbers cross the network.
const (
	pingPacket packetKind = iota + 1
	restoredPacket
	groupPacket
	announcePacket
	seekPacket
	streamOpening
)

// envelope starts each packet and stream.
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

// seal is called under the mutex.
func (m *Mesh) seal(kind packetKind, spool uint64) wire.Codec {
	c := wire.Encoder(make([]byte, 0, 128))
	(&envelope{kind, m.self.Cluster, m.self.Run, m.Name, spool}).code(&c)
	return c
}

// admits takes nothing from another cluster, or from a run whose ping has not passed.
func (m *Mesh) admits(e envelope) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return !m.closed && e.cluster != 0 && e.cluster == m.self.Cluster && e.run != 0 && e.run == m.self.Peers[e.from].Run
}

// Deliver implements peer.Receiver.
func (m *Mesh) Deliver(packet []byte) {
	var e envelope
	c := wire.Decoder(packet)
	switch e.code(&c); {
	case c.Err() != nil:
	case e.kind == pingPacket:
		m.hearPing(e, &c)
	case e.kind == restoredPacket:
		m.hearRestored(e, &c)
	case !m.admits(e):
	case e.kind == groupPacket:
		m.Host.Deliver(e.spool, e.from, c.Bytes())
	case e.kind == announcePacket:
		m.hearAnnouncement(e, &c)
	case e.kind == seekPacket:
		m.hearSeek(e)
	}
}

// Send gives a packet of a spool's group to a node.
func (m *Mesh) Send(to string, spool uint64, appendBody func([]byte) []byte) {
	m.mu.RLock()
	c, address := m.seal(groupPacket, spool), m.addressOf(to)
	m.mu.RUnlock()
	if address != "" {
		m.Network.Send(address, appendBody(c.Bytes()))
	}
}

// SendBulk is Send for a packet that can be large. It may fall behind those of Send.
func (m *Mesh) SendBulk(to string, spool uint64, appendBody func([]byte) []byte) {
	m.mu.RLock()
	c, address := m.seal(groupPacket, spool), m.addressOf(to)
	m.mu.RUnlock()
	if address != "" {
		m.Network.SendBulk(address, spool, appendBody(c.Bytes()))
	}
}

// Broadcast is Send to every peer.
func (m *Mesh) Broadcast(spool uint64, appendBody func([]byte) []byte) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	c := m.seal(groupPacket, spool)
	m.sendAll(appendBody(c.Bytes()))
}

func (m *Mesh) sendAll(packet []byte) {
	for _, n := range m.inOrder() {
		m.Network.Send(n.address, packet)
	}
}

func (m *Mesh) addressOf(name string) string {
	if n := m.peers[name]; n != nil {
		return n.address
	}
	return ""
}
