package mesh

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// PingEvery is the time between two pings. Silence is counted in pings and not
// by the clock, so that a node which has been paused does not blame the others.
const PingEvery = 100 * time.Millisecond

const (
	downPings = 10
	// redialPings is the silence after which a connection is given up, as it may lead nowhere.
	redialPings = 30
)

// node is a peer.
type node struct {
	name, address string
	silence       int
	last          ping
	cluster       uint64
	// gone is nil while it is down. It is up while each of the two hears the other.
	gone   chan struct{}
	warned bool
}

func (n *node) heard() bool { return n.silence < downPings }

func (n *node) setUp(up bool) (changed bool) {
	changed = up != (n.gone != nil)
	if changed && up {
		n.gone = make(chan struct{})
	} else if changed {
		close(n.gone)
		n.gone = nil
	}
	return changed
}

type ping struct {
	Life
	address         string
	format, catalog uint64
	// hears is the receiver's run, if the sender has heard from it lately.
	hears uint64
	// member is set if the sender's catalog has the receiver.
	member, leaving, seesLeaving bool
}

// code leaves alone any bytes that follow, which is how a later release adds to a ping.
func (p *ping) code(c *wire.Codec) {
	c.Flags(&p.member, &p.leaving, &p.seesLeaving)
	for _, field := range []*uint64{&p.Disk, &p.Starts, &p.Run, &p.format, &p.catalog, &p.hears} {
		wire.Uint(c, field)
	}
	c.String(&p.address)
}

func (m *Mesh) ping(to *node) {
	p := ping{Life: m.self.Life, address: m.Listed[m.Name], format: uint64(event.NewestFormat), catalog: m.catalog, leaving: m.leaving, seesLeaving: to.last.leaving}
	_, p.member = m.members[to.name]
	if to.heard() {
		p.hears = to.last.Run
	}
	c := m.seal(pingPacket, 0)
	p.code(&c)
	if m.self.Run != 0 && !m.closed {
		m.Network.Send(to.address, c.Bytes())
	}
}

func (m *Mesh) pingAll() {
	m.react(func() (changed bool) {
		for _, n := range m.inOrder() {
			n.silence++
			if !n.heard() {
				changed = m.mark(n, false) || changed
			}
			if n.silence > 0 && n.silence%redialPings == 0 {
				m.Network.HangUp(n.address)
				if m.members[n.name] == "" && m.Listed[n.name] == "" {
					delete(m.peers, n.name)
					continue
				}
			}
			m.ping(n)
		}
		clear(m.sought)
		m.notify()
		m.cancelPing = m.Clock.At(m.Clock.Elapsed()+PingEvery, m.pingAll)
		return changed
	})
	m.foundIfAllEmpty()
}

// react runs under the mutex, and tells the host afterwards.
func (m *Mesh) react(run func() (nodesChanged bool)) {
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

func (m *Mesh) mark(n *node, up bool) (changed bool) {
	changed = n.setUp(up)
	if changed {
		m.Log.Info().Str("peer", n.name).Bool("up", up).Msg("a peer has come or gone")
		maps.DeleteFunc(m.primaries, func(_ uint64, p primary) bool { return p.node == n.name && !up })
	}
	return changed
}

// Lost implements peer.Receiver.
func (m *Mesh) Lost(address string) {
	m.react(func() (changed bool) {
		for _, n := range m.peers {
			if n.address == address {
				n.silence = max(n.silence, downPings)
				changed = m.mark(n, false) || changed
			}
		}
		return changed
	})
}

// foundIfAllEmpty lets only the first by name found a cluster, and only while it
// hears every listed peer say that it has none. A node that has lost its disk
// therefore never starts a second.
func (m *Mesh) foundIfAllEmpty() {
	m.mu.RLock()
	found := !m.closed && m.self.Cluster == 0 && m.Name == slices.Min(slices.Collect(maps.Keys(m.Listed))) &&
		!slices.ContainsFunc(m.inOrder(), func(n *node) bool { return !n.heard() || n.cluster != 0 })
	m.mu.RUnlock()
	if found {
		m.enter(NewID(), true)
	}
}

func (m *Mesh) enter(cluster uint64, founder bool) {
	err := m.save(func(s *Self) {
		if s.Cluster == 0 {
			s.Cluster, s.Founder = cluster, founder
		}
	})
	if err != nil {
		m.Log.Error().Err(err).Msg("could not record the cluster's id")
	}
	m.react(func() bool { return err == nil })
}

func (m *Mesh) hearPing(e envelope, c *wire.Codec) {
	var p ping
	p.code(c)
	if c.Err() != nil || e.from == m.Name {
		return
	}
	if event.Format(p.format) < m.Self.Get().Format { // It could read nothing that it was sent.
		return
	}
	if m.Self.Get().Cluster == 0 && e.cluster != 0 && p.member {
		m.enter(e.cluster, false)
	}
	self := m.Self.Get()
	ours := e.cluster != 0 && e.cluster == self.Cluster
	if known := self.Peers[e.from]; ours && p.precedes(known) {
		m.tellRestored(p)
		return
	} else if ours && p.Life != known && !m.remember(e.from, p.Life) {
		return
	}
	m.react(func() bool {
		if m.peers[e.from] == nil && !ours && self.Cluster != 0 {
			return false
		}
		n := m.peerNamed(e.from)
		if m.members[n.name] == "" && m.Listed[n.name] == "" { // This node's catalog may be behind.
			n.address = p.address
		}
		if foreign := !ours && e.cluster != 0 && self.Cluster != 0; foreign && !n.warned {
			n.warned = true
			m.Log.Error().Str("peer", n.name).Msg("a peer has the data of another cluster, and is ignored; only a node with an empty directory can join")
		}
		before, wasHeard, restarted := n.last, n.heard(), n.last.Run != p.Run && m.mark(n, false)
		n.last, n.cluster, n.silence = p, e.cluster, 0
		changed := m.mark(n, ours && p.hears == self.Run) || restarted || p.leaving != before.leaving
		if changed || !wasHeard || before.Run != p.Run {
			m.ping(n)
		}
		if p.catalog != before.catalog || p.seesLeaving != before.seesLeaving {
			m.notify()
		}
		return changed
	})
}

func (m *Mesh) remember(name string, life Life) bool {
	err := m.save(func(s *Self) {
		if s.Peers == nil {
			s.Peers = map[string]Life{}
		}
		s.Peers[name] = life
	})
	if err != nil {
		m.Log.Error().Err(err).Str("peer", name).Msg("could not record a peer's start")
	}
	return err == nil
}

// tellRestored names the run, so that a late ping from an earlier one harms nobody.
func (m *Mesh) tellRestored(p ping) {
	m.mu.RLock()
	c := m.seal(restoredPacket, 0)
	m.mu.RUnlock()
	wire.Uint(&c, &p.Run)
	m.Network.Send(p.address, c.Bytes())
}

func (m *Mesh) hearRestored(e envelope, c *wire.Codec) {
	var run uint64
	wire.Uint(c, &run)
	if self := m.Self.Get(); e.cluster == self.Cluster && run == self.Run {
		m.Host.Restored()
	}
}
