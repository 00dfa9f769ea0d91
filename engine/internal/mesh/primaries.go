package mesh

import (
	"context"
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// primary is the node that last announced itself as a spool's primary. It is only a hint
// of where to send requests: Raft decides who may answer them.
type primary struct {
	node             string
	generation, term uint64
}

func (p primary) before(other primary) bool {
	return p.generation < other.generation || (p.generation == other.generation && p.term < other.term)
}

func codeAnnouncement(c *wire.Codec, p *primary, serving *bool) {
	c.Flags(serving)
	wire.Uint(c, &p.generation)
	wire.Uint(c, &p.term)
}

// Announce tells every node that this one has begun, or ceased, to serve a spool.
func (m *Mesh) Announce(spool, generation, term uint64, serving bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := primary{m.Name, generation, term}
	if serving {
		delete(m.primaries, spool)
	}
	m.notePrimary(spool, p, serving)
	m.sendAll(m.announcement(spool, p, serving))
}

func (m *Mesh) announcement(spool uint64, p primary, serving bool) []byte {
	c := m.newPacket(announcePacket, spool)
	codeAnnouncement(&c, &p, &serving)
	return c.Bytes()
}

// notePrimary takes in an announcement, unless it is older than the one that is known.
func (m *Mesh) notePrimary(spool uint64, p primary, serving bool) {
	switch known, isKnown := m.primaries[spool]; {
	case isKnown && p.before(known):
	case serving:
		m.primaries[spool] = p
	case known.node == p.node:
		delete(m.primaries, spool)
	}
	m.notify()
}

func (m *Mesh) handleAnnouncement(e envelope, c *wire.Codec) {
	p, serving := primary{node: e.from}, false
	codeAnnouncement(c, &p, &serving)
	if c.Err() == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.notePrimary(e.spool, p, serving)
	}
}

// handlePrimaryQuery answers a peer if this node is the spool's primary. Otherwise it
// wakes the local replica, whose group may have to elect one.
func (m *Mesh) handlePrimaryQuery(e envelope) {
	m.mu.RLock()
	p, known := m.primaries[e.spool]
	here := known && p.node == m.Name
	if address := m.addressOf(e.from); here && address != "" {
		m.Network.Send(address, m.announcement(e.spool, p, true))
	}
	m.mu.RUnlock()
	if !here {
		m.Host.PrimaryWanted(e.spool)
	}
}

// Primary returns the node that serves a spool, if that is known and can be reached.
func (m *Mesh) Primary(spool uint64) (node string, found bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	p, known := m.primaries[spool]
	n := m.peers[p.node]
	return p.node, known && (p.node == m.Name || (n != nil && n.gone != nil))
}

// ForgetPrimary drops the hint that a peer is a spool's primary, after that peer has
// refused a request.
func (m *Mesh) ForgetPrimary(spool uint64, node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.primaries[spool].node == node && node != m.Name {
		delete(m.primaries, spool)
	}
}

// ErrClosed ends a wait on a node that is stopping.
var ErrClosed = errors.New("the node is closed")

// AwaitPrimary returns a spool's primary, and asks the peers until one is known.
func (m *Mesh) AwaitPrimary(ctx context.Context, spool uint64) (node string, err error) {
	err = m.Await(ctx, func() bool {
		node = m.FindPrimary(spool)
		return node != ""
	})
	return node, err
}

// FindPrimary returns a spool's primary. If none is known it returns "" and asks the
// peers, at most once between two pings however many callers are waiting.
func (m *Mesh) FindPrimary(spool uint64) string {
	if node, found := m.Primary(spool); found {
		return node
	}
	m.mu.Lock()
	ask := !m.asked[spool]
	if ask {
		m.asked[spool] = true
		c := m.newPacket(primaryQueryPacket, spool)
		m.sendAll(c.Bytes())
	}
	m.mu.Unlock()
	if ask {
		m.Host.PrimaryWanted(spool)
	}
	return ""
}

// Await returns once a condition holds. It tests the condition after every change in the
// mesh, and in a cluster also at every ping.
func (m *Mesh) Await(ctx context.Context, holds func() bool) error {
	for {
		m.mu.RLock()
		changed, closed := m.changed, m.closed
		m.mu.RUnlock()
		if holds() {
			return nil
		} else if closed {
			return ErrClosed
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
