package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// This file is the primary's side of a relayed request. relay.go has the protocol.

// untilRelayCancels returns a context that ends when the relaying node cancels
// the long poll on this connection. That node sends nothing else before it has its
// reply, so any byte, or the end of the input, means "cancel". The read starts
// only after a while, so that a poll which finds a message needs no goroutine.
func (c *conn) untilRelayCancels(parent context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	readEnded := make(chan struct{})
	reader := time.AfterFunc(relayCheckEvery/2, func() {
		defer close(readEnded)
		_, _ = c.Conn.Read(make([]byte, 1))
		cancel()
	})
	return ctx, func() {
		defer cancel()
		neverStarted := reader.Stop()
		if neverStarted {
			return
		}
		_ = c.Conn.SetReadDeadline(longAgo) // These fail only on a closed connection.
		<-readEnded
		_ = c.Conn.SetReadDeadline(c.readDeadline)
	}
}

// RemoteAddress returns the address that connected to this node, or to the node that relayed the request.
func RemoteAddress(ctx *fasthttp.RequestCtx) netip.Addr {
	if connOf(ctx).fromPeer {
		_, address := relayedFor(ctx)
		parsed, _ := netip.ParseAddr(address)
		return parsed
	}
	remote, _ := ctx.RemoteAddr().(*net.TCPAddr)
	return remote.AddrPort().Addr().Unmap()
}

// OverTLS reports whether the client spoke TLS to this node, or to the node that relayed the request.
func OverTLS(ctx *fasthttp.RequestCtx) bool {
	if connOf(ctx).fromPeer {
		scheme, _ := relayedFor(ctx)
		return scheme == "https"
	}
	_, secure := connOf(ctx).Conn.(*tls.Conn)
	return secure
}

// AddedByRelay reports whether a header comes from the node that relayed the request.
func AddedByRelay(ctx *fasthttp.RequestCtx, name []byte) bool {
	return string(name) == relayHeader && connOf(ctx).fromPeer
}

// relayedFor reads the first relayHeader, which is the relay's own. Any that the client wrote come after it.
func relayedFor(ctx *fasthttp.RequestCtx) (scheme, address string) {
	scheme, address, _ = strings.Cut(string(ctx.Request.Header.Peek(relayHeader)), " ")
	return scheme, address
}
