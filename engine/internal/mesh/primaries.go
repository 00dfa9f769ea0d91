package mesh

import (
	"context"
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// primary is only a hint of where to send requests. Raft decides who may answer them.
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
	m.note(spool, p, serving)
	m.sendAll(m.announcement(spool, p, serving))
}

func (m *Mesh) announcement(spool uint64, p primary, serving bool) []byte {
	c := m.seal(announcePacket, spool)
	codeAnnouncement(&c, &p, &serving)
	return c.Bytes()
}

func (m *Mesh) note(spool uint64, p primary, serving bool) {
	switch known, isKnown := m.primaries[spool]; {
	case isKnown && p.before(known):
	case serving:
		m.primaries[spool] = p
	case known.node == p.node:
		delete(m.primaries, spool)
	}
	m.notify()
}

func (m *Mesh) hearAnnouncement(e envelope, c *wire.Codec) {
	p, serving := primary{node: e.from}, false
	codeAnnouncement(c, &p, &serving)
	if c.Err() == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.note(e.spool, p, serving)
	}
}

func (m *Mesh) hearSeek(e envelope) {
	m.mu.RLock()
	p, known := m.primaries[e.spool]
	here := known && p.node == m.Name
	if address := m.addressOf(e.from); here && address != "" {
		m.Network.Send(address, m.announcement(e.spool, p, true))
	}
	m.mu.RUnlock()
	if !here {
		m.Host.Sought(e.spool)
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

// Doubt forgets that a peer serves a spool.
func (m *Mesh) Doubt(spool uint64, node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.primaries[spool].node == node && node != m.Name {
		delete(m.primaries, spool)
	}
}

// ErrClosed ends a wait on a node that is stopping.
var ErrClosed = errors.New("the node is closed")

// AwaitPrimary asks the peers until one answers. However many requests wait,
// they ask once between two pings.
func (m *Mesh) AwaitPrimary(ctx context.Context, spool uint64) (node string, err error) {
	err = m.Await(ctx, func() bool {
		node = m.Seek(spool)
		return node != ""
	})
	return node, err
}

// Seek is one step of AwaitPrimary. It returns "" while no primary is known.
func (m *Mesh) Seek(spool uint64) string {
	node, found := m.Primary(spool)
	if !found {
		m.seek(spool)
		return ""
	}
	return node
}

func (m *Mesh) seek(spool uint64) {
	m.mu.Lock()
	ask := !m.sought[spool]
	if ask {
		m.sought[spool] = true
		c := m.seal(seekPacket, spool)
		m.sendAll(c.Bytes())
	}
	m.mu.Unlock()
	if ask {
		m.Host.Sought(spool)
	}
}

// Await tests a condition at each piece of news, and in a cluster at each ping.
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
