package engine

import (
	"context"
	"maps"
	"net"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
)

func (n *Node) joinMesh() {
	config := mesh.Config{Self: n.self, Clock: n.options.Clock, Log: n.options.Logger, Host: meshHost{n}}
	if c := n.options.Cluster; c != nil {
		config.Name, config.Listed, config.Network = c.Node, maps.Clone(c.Peers), c.network
		if c.network == nil {
			upgrade := peer.Upgrade{Unfinished: func() bool { return n.format() == event.Format1 }, Certificates: c.HasCertificates}
			config.Network = peer.NewTCP(c.Listener, c.Secret, upgrade, n.options.Logger)
		}
		config.Network = n.diskWatch.over(n, config.Network)
		n.relay = newRelay(n)
	}
	n.mesh = mesh.New(config)
}

// meshHost is a node as its mesh sees it.
type meshHost struct{ *Node }

func (h meshHost) replicaOf(number uint64) *replica.Replica {
	if s := h.spoolNumbered(number); s != nil {
		return s.running.Load()
	}
	return nil
}

func (h meshHost) Deliver(spool uint64, from string, packet []byte) {
	if r := h.replicaOf(spool); r != nil {
		r.Deliver(from, packet)
	}
}

func (h meshHost) Sought(spool uint64) {
	if r := h.replicaOf(spool); r != nil {
		r.Wake()
	}
}

func (h meshHost) NodesChanged() {
	for _, s := range h.everyGroup() {
		if r := s.running.Load(); r != nil {
			r.NodesChanged()
		}
	}
	if h.catalog.running.Load() == nil {
		h.keeper.attend(h.catalog)
	}
}

func (h meshHost) Restored() { h.keeper.noteRestored() }

func (h meshHost) Stream(from string, use mesh.Use, spool uint64, conn net.Conn) {
	if use == mesh.ForRequests {
		h.relay.hand(conn)
		return
	}
	defer conn.Close()
	defer h.mesh.CloseWhenGone(from, conn)()
	if r := h.replicaOf(spool); r != nil && use == mesh.ForRefill {
		r.Refill(from, conn)
	} else if s := h.spoolNumbered(spool); s != nil && use == mesh.ForCall {
		answerCall(s, conn)
	}
}

// peersOf is the mesh as one spool's replica sees it.
type peersOf struct {
	*mesh.Mesh
	spool, generation uint64
}

func (p peersOf) Send(node string, packet consensus.Packet) {
	if packet.CarriesEntries() {
		p.SendBulk(node, p.spool, packet.Append)
	} else {
		p.Mesh.Send(node, p.spool, packet.Append)
	}
}

func (p peersOf) Broadcast(packet consensus.Packet) { p.Mesh.Broadcast(p.spool, packet.Append) }

func (p peersOf) Announce(term uint64, primary bool) {
	p.Mesh.Announce(p.spool, p.generation, term, primary)
}

func (p peersOf) Dial(ctx context.Context, node string) (net.Conn, error) {
	conn, err := p.Mesh.Dial(ctx, node, mesh.ForRefill, p.spool)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn, p.CloseWhenGone(node, conn)}, nil
}

type watchedConn struct {
	net.Conn
	unwatch func()
}

func (c watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}
