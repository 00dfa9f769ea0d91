package engine

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

// handOverWait is how long a connection waits for a server to accept it.
const handOverWait = time.Second

// Relay is how a server passes a request to the node that can answer it. As a
// net.Listener, it yields the connections that other nodes' Routes have dialled.
// What they carry is the server's business.
type Relay struct {
	node     *Node
	incoming chan net.Conn
	closed   chan struct{}
	close    func()
}

func newRelay(n *Node) *Relay {
	r := &Relay{node: n, incoming: make(chan net.Conn), closed: make(chan struct{})}
	r.close = sync.OnceFunc(func() { close(r.closed) })
	return r
}

// Relay returns nil on a lone node.
func (n *Node) Relay() *Relay { return n.relay }

func (r *Relay) hand(conn net.Conn) {
	ctx, cancel := r.node.within(context.Background(), handOverWait)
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
	r.close()
	return nil
}

// Addr implements net.Listener.
func (r *Relay) Addr() net.Addr { return r.node.options.Cluster.Listener.Addr() }

// Route leads to the node that is thought to be a spool's primary.
type Route struct {
	// Gone is closed when that node goes down, and differs for each time that it
	// is up. It is nil if the node is this one.
	Gone <-chan struct{}

	from  *Node
	node  string
	spool uint64
}

// WhenReplaced calls end if another node becomes the spool's primary, unless stop
// is called first. A node whose disk hangs stays up, and would never answer.
func (r Route) WhenReplaced(end func()) (stop func()) {
	return r.from.whenReplaced(r.spool, r.node, end)
}

// replacedGrace lets a primary that has handed over in good order answer what it was sent.
const replacedGrace = 500 * time.Millisecond

func (n *Node) whenReplaced(spool uint64, primary string, end func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	replaced := func() bool {
		current, known := n.mesh.Primary(spool)
		return known && current != primary
	}
	go func() {
		if n.mesh.Await(ctx, replaced) != nil {
			return
		}
		n.pause(ctx, replacedGrace)
		if ctx.Err() == nil {
			end()
		}
	}()
	return stop
}

// Dial returns a connection that the node's Relay has accepted.
func (r Route) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := r.from.mesh.Dial(ctx, r.node, mesh.ForRequests, 0)
	if err != nil {
		return nil, err
	}
	defer r.from.mesh.CloseWhenGone(r.node, conn)()
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Forward takes an error of kind fault.NotPrimary, and calls try with a route to
// the primary until try reports that it is done. During an election it waits. If
// nothing has come of it within 3 seconds, the error is fault.Unavailable.
func (r *Relay) Forward(ctx context.Context, notPrimary *fault.Error, try func(Route) (done bool)) error {
	n, spool := r.node, uint64(notPrimary.Max)
	attempt := func(node string) bool {
		sight := n.mesh.Sight(node)
		// A node that is leaving may close a connection under a request, which would leave it in doubt.
		if (node == n.name() || (sight.Up && !sight.Leaving)) && try(Route{Gone: sight.Gone, from: n, node: node, spool: spool}) {
			return true
		}
		n.mesh.Doubt(spool, node)
		return false
	}
	if node, known := n.mesh.Primary(spool); known && attempt(node) {
		return nil
	}
	ctx, cancel := n.within(ctx, primaryWait)
	defer cancel()
	for ; ctx.Err() == nil; n.pause(ctx, retryPause) {
		node, err := n.mesh.AwaitPrimary(ctx, spool)
		if err != nil {
			break
		} else if attempt(node) {
			return nil
		}
	}
	return errNoPrimary
}
