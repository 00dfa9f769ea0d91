package host

import (
	"context"
	"net"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
)

// meshHost passes what the mesh hears to this node's replicas.
type meshHost struct{ *Host }

// replicaOf returns nil unless the spool has one running here.
func (h meshHost) replicaOf(number uint64) *replica.Replica {
	if s := h.View().Spool(number); s != nil {
		return s.Running()
	}
	return nil
}

func (h meshHost) Deliver(spool uint64, from string, packet []byte) {
	if r := h.replicaOf(spool); r != nil {
		r.Deliver(from, packet)
	}
}

func (h meshHost) PrimaryWanted(spool uint64) {
	if r := h.replicaOf(spool); r != nil {
		r.Wake()
	}
}

func (h meshHost) NodesChanged() {
	h.eachReplica((*replica.Replica).NodesChanged)
	if h.Catalog.Running() == nil { // The node may have just found its cluster.
		h.reconciler.markDue(h.Catalog)
		h.reconciler.wake()
	}
}

func (h meshHost) Restored() { h.reconciler.noteStale() }

func (h meshHost) Stream(from string, use mesh.Use, spool uint64, conn net.Conn) {
	if use != mesh.ForSnapshot {
		h.role.Accept(from, use, h.View().Spool(spool), conn)
		return
	}
	defer conn.Close()
	defer h.Mesh.CloseWhenGone(from, conn)()
	if r := h.replicaOf(spool); r != nil {
		r.ReceiveSnapshot(from, conn)
	}
}

// replicaPeers is the mesh as one spool's replica sees it.
type replicaPeers struct {
	*mesh.Mesh
	spool, generation uint64
}

func (p replicaPeers) Send(node string, packet consensus.Packet) {
	if packet.CarriesEntries() {
		p.SendBulk(node, p.spool, packet.Append)
	} else {
		p.Mesh.Send(node, p.spool, packet.Append)
	}
}

func (p replicaPeers) Broadcast(packet consensus.Packet) { p.Mesh.Broadcast(p.spool, packet.Append) }

func (p replicaPeers) Announce(term uint64, primary bool) {
	p.Mesh.Announce(p.spool, p.generation, term, primary)
}

func (p replicaPeers) Dial(ctx context.Context, node string) (net.Conn, error) {
	conn, err := p.Mesh.Dial(ctx, node, mesh.ForSnapshot, p.spool)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn, p.CloseWhenGone(node, conn)}, nil
}

// watchedConn is closed when the node at its other end goes down.
type watchedConn struct {
	net.Conn
	unwatch func()
}

func (c watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}
