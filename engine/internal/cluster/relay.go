package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

const (
	// handOverWait is how long a connection waits for a server to accept it.
	handOverWait = time.Second
	// replacedGrace lets a primary that has handed over in good order answer what it was sent.
	replacedGrace = 500 * time.Millisecond
)

// Relay is how a server passes a request to the node that can answer it. As a
// net.Listener, it yields the connections that other nodes' Routes have dialled.
// What they carry is the server's business.
type Relay struct {
	host     *host.Host
	listener net.Listener
	incoming chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func newRelay(h *host.Host, listener net.Listener) *Relay {
	return &Relay{host: h, listener: listener, incoming: make(chan net.Conn), closed: make(chan struct{})}
}

// Relay returns nil on a node that has no peers.
func (c *Cluster) Relay() *Relay { return c.relay }

func (r *Relay) handOver(conn net.Conn) {
	ctx, cancel := r.host.WithTimeout(context.Background(), handOverWait)
	defer cancel()
	select {
	case r.incoming <- conn:
		return
	case <-r.closed:
	case <-ctx.Done():
	}
	_ = conn.Close() // Its Dial fails.
}

// Accept implements net.Listener.
func (r *Relay) Accept() (net.Conn, error) {
	select {
	case conn := <-r.incoming:
		_, _ = conn.Write([]byte{1}) // It ends the Dial. If it fails, so will the first read.
		return conn, nil
	case <-r.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (r *Relay) Close() error {
	r.closing.Do(func() { close(r.closed) })
	return nil
}

// Addr implements net.Listener.
func (r *Relay) Addr() net.Addr { return r.listener.Addr() }

// Forward takes an error of kind fault.NotPrimary, and calls try with a route to
// the primary until try reports that it is done. During an election it waits. If
// nothing has come of it within 3 seconds, the error is fault.Unavailable.
func (r *Relay) Forward(ctx context.Context, notPrimary *fault.Error, try func(Route) (done bool)) error {
	h, spool := r.host, uint64(notPrimary.Max)
	attempt := func(node string) bool {
		peer := h.Mesh.Peer(node)
		// A node that is leaving may close a connection under a request, whose outcome would then be unknown.
		usable := node == h.Name() || (peer.Up && !peer.Leaving)
		return usable && try(Route{Gone: peer.Gone, host: h, node: node, spool: spool})
	}
	if node, known := h.Mesh.Primary(spool); known { // The usual case sets no timer.
		if attempt(node) {
			return nil
		}
		h.Mesh.ForgetPrimary(spool, node)
	}
	if !seekPrimary(ctx, h, spool, attempt) {
		return errNoPrimary
	}
	return nil
}

// Route leads to the node that is thought to be a spool's primary.
type Route struct {
	// Gone is closed when that node goes down, and differs for each time that it
	// is up. It is nil if the node is this one.
	Gone <-chan struct{}

	host  *host.Host
	node  string
	spool uint64
}

// Dial returns a connection that the node's Relay has accepted.
func (r Route) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := r.host.Mesh.Dial(ctx, r.node, mesh.ForRequests, 0)
	if err != nil {
		return nil, err
	}
	defer r.host.Mesh.CloseWhenGone(r.node, conn)()
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// WhenReplaced calls end if another node becomes the spool's primary, unless stop
// is called first. A node whose disk hangs stays up, and would never answer.
func (r Route) WhenReplaced(end func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	replaced := func() bool {
		current, known := r.host.Mesh.Primary(r.spool)
		return known && current != r.node
	}
	go func() {
		if err := r.host.Mesh.Await(ctx, replaced); err != nil {
			return
		}
		r.host.Sleep(ctx, replacedGrace)
		if ctx.Err() == nil {
			end()
		}
	}()
	return stop
}
