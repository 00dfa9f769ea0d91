package web

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// untilHangUp returns a context that ends when a peer closes its half of the
// connection. A peer sends nothing more before it has its reply, so it is safe to read.
func (c *conn) untilHangUp(parent context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	watched := make(chan struct{})
	watcher := time.AfterFunc(relayCheckEvery/2, func() {
		defer close(watched)
		_, _ = c.Read(make([]byte, 1)) // However it returns, the wait is over.
		cancel()
	})
	return ctx, func() {
		if !watcher.Stop() {
			_ = c.Conn.SetReadDeadline(time.Unix(1, 0)) // These fail only on a closed connection.
			<-watched
			_ = c.Conn.SetReadDeadline(c.readDeadline)
		}
		cancel()
	}
}

// Peer returns the address that a request came from, to this node or to the one that passed it on.
func Peer(ctx *fasthttp.RequestCtx) netip.Addr {
	if address, _, relayed := relayedFor(ctx); relayed {
		parsed, _ := netip.ParseAddr(address)
		return parsed
	}
	peer, _ := ctx.RemoteAddr().(*net.TCPAddr)
	return peer.AddrPort().Addr().Unmap()
}

// AddedByRelay reports whether a header comes from the node that passed the request on.
func AddedByRelay(ctx *fasthttp.RequestCtx, name []byte) bool {
	return string(name) == relayHeader && ctx.Conn().(*conn).fromPeer
}

func relayedFor(ctx *fasthttp.RequestCtx) (address, scheme string, relayed bool) {
	if !ctx.Conn().(*conn).fromPeer {
		return "", "", false
	}
	scheme, address, _ = strings.Cut(string(ctx.Request.Header.Peek(relayHeader)), " ")
	return address, scheme, true
}

// peerListener spares its connections from eviction, which would leave a request in doubt.
type peerListener struct{ net.Listener }

func (l peerListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: accepted, crowd: new(crowd), fromPeer: true}, nil
}
