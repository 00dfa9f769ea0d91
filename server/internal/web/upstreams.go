package web

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/admin"
)

const (
	// maxUpstreamIdle is well short of the readTimeout at which the other node would close it.
	maxUpstreamIdle  = 60 * time.Second
	maxIdleUpstreams = 2048
)

// upstream is a connection on which requests are relayed to a peer, one at a time.
type upstream struct {
	net.Conn
	reader *bufio.Reader
	// peerGone is closed when the peer goes down.
	peerGone     <-chan struct{}
	stopWatching context.CancelFunc

	// head is a buffer for the request line and headers.
	head []byte
	// client is the connection of the request that was sent last.
	client net.Conn
	// lastUse is set if the connection can take no further request.
	lastUse   bool
	idleSince time.Time
}

func dialUpstream(route admin.Route) (*upstream, error) {
	dialled, err := route.Dial(context.Background())
	if err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(context.Background())
	up := &upstream{Conn: dialled, reader: bufio.NewReaderSize(dialled, maxHeaderBytes), peerGone: route.Gone, stopWatching: stop}
	// A peer that is paused or cut off closes nothing, and a read from it would hang.
	// The close is put off a little, so that a reply which has arrived can still be read.
	go func() {
		select {
		case <-route.Gone:
			time.AfterFunc(relayCheckEvery, up.close)
		case <-watching.Done():
		}
	}()
	return up, nil
}

func (up *upstream) close() {
	up.stopWatching()
	_ = up.Close()
}

func (up *upstream) isStale() bool {
	select {
	case <-up.peerGone:
		return true
	default:
		return time.Since(up.idleSince) > maxUpstreamIdle
	}
}

// send writes a request with its target and headers as they came, since a
// signature may cover them. Only the headers that frame a request are its own.
func (up *upstream) send(ctx *fasthttp.RequestCtx) error {
	header, body, scheme := &ctx.Request.Header, ctx.Request.Body(), "http"
	if OverTLS(ctx) {
		scheme = "https"
	}
	head := fmt.Appendf(up.head[:0], "%s %s HTTP/1.1\r\n%s: %s %s\r\nContent-Length: %d\r\n", header.Method(), header.RequestURI(), relayHeader, scheme, RemoteAddress(ctx), len(body))
	for name, value := range header.All() {
		switch string(name) {
		case fasthttp.HeaderContentLength, fasthttp.HeaderTransferEncoding, fasthttp.HeaderTrailer, fasthttp.HeaderConnection, fasthttp.HeaderExpect:
		default:
			head = append(append(append(append(head, name...), ": "...), value...), "\r\n"...)
		}
	}
	if ClientLeft(ctx) {
		head = append(head, clientLeftHeader+": true\r\n"...)
	}
	if len(header.Host()) == 0 { // An HTTP/1.0 client need not send one, but this request is HTTP/1.1.
		head = append(head, "Host: localhost\r\n"...)
	}
	head = append(head, "\r\n"...)
	up.head, up.client = head, connOf(ctx).Conn
	if err := up.SetWriteDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	_, err := (&net.Buffers{up.head, body}).WriteTo(up.Conn)
	return err
}

// awaitReply returns once a reply has begun. It waits for as long as the peer is
// up and is still the primary.
func (up *upstream) awaitReply(route admin.Route, polls *Polls) error {
	err := up.peekWithin(relayCheckEvery)
	if errors.Is(err, os.ErrDeadlineExceeded) { // Only a slow call pays for what follows.
		defer route.WhenReplaced(up.close)()
		err = up.awaitSlowReply(polls)
	}
	if err != nil {
		return err
	}
	return up.SetReadDeadline(time.Now().Add(replyTimeout))
}

// awaitSlowReply takes the request for a long poll, and counts it among this
// node's. Each primary bounds only the polls that it serves, so those relayed to
// several primaries could otherwise take all of this node's connections.
func (up *upstream) awaitSlowReply(polls *Polls) error {
	overLimit := polls.enter()
	defer polls.leave()
	for !overLimit && polls.running.Err() == nil && connected(up.client) {
		err := up.peekWithin(relayCheckEvery)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	up.cancelPoll()
	return up.peekWithin(replyTimeout)
}

func (up *upstream) peekWithin(wait time.Duration) error {
	_ = up.SetReadDeadline(time.Now().Add(wait)) // If this fails, so does the read.
	_, err := up.reader.Peek(1)
	return err
}

// cancelPoll has the peer answer a long poll now, in one of the two ways that
// relay.go describes. A request that is no long poll is served as usual.
func (up *upstream) cancelPoll() {
	up.lastUse = true
	if connected(up.client) {
		_, _ = up.Write([]byte("\r\n")) // If it fails, so does the next read.
		return
	}
	// Closing a half of TLS only sends an alert, which a peer that polls its socket would not see.
	for _, layer := range []net.Conn{up.Conn, socket(up.Conn)} {
		if half, ok := layer.(halfCloser); ok {
			_ = half.CloseWrite() // If it fails, so does the next read.
		}
	}
}

// upstreamPool keeps idle upstreams for reuse.
type upstreamPool struct {
	mu sync.Mutex
	// idle lists them oldest first, by their peerGone. A peer gets a new such
	// channel each time that it comes up, so no upstream outlives a restart.
	idle   map[<-chan struct{}][]*upstream
	closed bool
}

func (pool *upstreamPool) get(route admin.Route) (*upstream, error) {
	for {
		up := pool.takeNewest(route.Gone)
		if up == nil {
			return dialUpstream(route)
		}
		// A write succeeds even if the peer has closed the connection, and the
		// request's outcome would then be unknown. So ask first.
		if connected(up.Conn) {
			return up, nil
		}
		up.close()
	}
}

// takeNewest returns nil if there is none. It first closes the stale upstreams of every peer.
func (pool *upstreamPool) takeNewest(peer <-chan struct{}) *upstream {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for key, idle := range pool.idle {
		for len(idle) > 0 && idle[0].isStale() {
			idle[0].close()
			idle = idle[1:]
		}
		pool.idle[key] = idle
		if len(idle) == 0 {
			delete(pool.idle, key)
		}
	}
	idle := pool.idle[peer]
	if len(idle) == 0 {
		return nil
	}
	newest := idle[len(idle)-1]
	pool.idle[peer] = slices.Delete(idle, len(idle)-1, len(idle))
	return newest
}

func (pool *upstreamPool) put(up *upstream) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if up.lastUse || pool.closed || len(pool.idle[up.peerGone]) >= maxIdleUpstreams {
		up.close()
		return
	}
	up.idleSince = time.Now()
	pool.idle[up.peerGone] = append(pool.idle[up.peerGone], up)
}

func (pool *upstreamPool) close() {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, idle := range pool.idle {
		for _, up := range idle {
			up.close()
		}
	}
	clear(pool.idle)
	pool.closed = true
}
