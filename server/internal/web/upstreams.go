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

	"github.com/bobbin-queue/bobbin/engine"
)

const (
	// maxUpstreamIdle is well short of the readTimeout at which the other node would close it.
	maxUpstreamIdle  = 60 * time.Second
	maxIdleUpstreams = 2048
)

// upstream is a connection on which requests are passed to a peer, one at a time.
type upstream struct {
	net.Conn
	reader *bufio.Reader
	head   []byte
	gone   <-chan struct{}
	closed func()
	// client is the connection of the request that was sent last.
	client net.Conn
	// spent is set once it can take no other request.
	spent     bool
	idleSince time.Time
}

func dialUpstream(route engine.Route) (*upstream, error) {
	dialled, err := route.Dial(context.Background())
	if err != nil {
		return nil, err
	}
	open, closed := context.WithCancel(context.Background())
	up := &upstream{Conn: dialled, reader: bufio.NewReaderSize(dialled, 8<<10), gone: route.Gone, closed: closed}
	// This bounds every read and write on a peer that is paused or cut off.
	go func() {
		select {
		case <-route.Gone:
			time.AfterFunc(relayCheckEvery, up.close) // A reply that has arrived is still good.
		case <-open.Done():
		}
	}()
	return up, nil
}

func (up *upstream) close() {
	up.closed()
	_ = up.Close()
}

func (up *upstream) isGone() bool {
	select {
	case <-up.gone:
		return true
	default:
		return false
	}
}

// send keeps the target and the headers as they came, as a signature covers them.
func (up *upstream) send(ctx *fasthttp.RequestCtx) error {
	header, body, scheme := &ctx.Request.Header, ctx.Request.Body(), "http"
	if OverTLS(ctx) {
		scheme = "https"
	}
	head := fmt.Appendf(up.head[:0], "%s %s HTTP/1.1\r\n%s: %s %s\r\nContent-Length: %d\r\n", header.Method(), header.RequestURI(), relayHeader, scheme, Peer(ctx), len(body))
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
	if len(header.Host()) == 0 { // HTTP/1.0 needs none.
		head = append(head, "Host: localhost\r\n"...)
	}
	head = append(head, "\r\n"...)
	up.head, up.client = head, ctx.Conn().(*conn).Conn
	if err := up.SetWriteDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	_, err := (&net.Buffers{up.head, body}).WriteTo(up.Conn)
	return err
}

// await returns once a reply has begun, however long a peer takes that is up and
// still the primary. When the reply is no longer wanted, it cuts the wait short.
func (up *upstream) await(route engine.Route, wanted func() bool) error {
	_ = up.SetReadDeadline(time.Now().Add(relayCheckEvery)) // The read fails if this does.
	_, err := up.reader.Peek(1)
	if errors.Is(err, os.ErrDeadlineExceeded) { // Only a slow call pays for the watch.
		defer route.WhenReplaced(up.close)()
		err = up.awaitSlow(wanted)
	}
	if err != nil {
		return err
	}
	return up.SetReadDeadline(time.Now().Add(replyTimeout))
}

func (up *upstream) awaitSlow(wanted func() bool) error {
	for {
		wait := relayCheckEvery
		if !wanted() {
			up.spent, wait = true, replyTimeout
			up.cutShort()
		}
		_ = up.SetReadDeadline(time.Now().Add(wait)) // The read fails if this does.
		_, err := up.reader.Peek(1)
		if !errors.Is(err, os.ErrDeadlineExceeded) || up.spent {
			return err
		}
	}
}

// cutShort ends a poll, and nothing else. A closed half tells the peer that the
// client has left, so that it is leased nothing. A client that is still there must
// get what is ready for it, so then a blank line ends the poll instead.
func (up *upstream) cutShort() {
	if connected(up.client) {
		_, _ = up.Write([]byte("\r\n")) // If it fails, so does the next read.
		return
	}
	// Under TLS, the peer sees only the socket's half close.
	for _, layer := range []net.Conn{up.Conn, socket(up.Conn)} {
		if half, ok := layer.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // If it fails, so does the next read.
		}
	}
}

// upstreams keeps idle connections for each peer, for as long as that stays up.
type upstreams struct {
	mu     sync.Mutex
	idle   map[<-chan struct{}][]*upstream
	closed bool
}

func (all *upstreams) get(route engine.Route) (*upstream, error) {
	for {
		up := all.take(route.Gone)
		if up == nil {
			return dialUpstream(route)
		} else if connected(up.Conn) { // A write to one that the peer has closed would succeed, and be in doubt.
			return up, nil
		}
		up.close()
	}
}

func (all *upstreams) take(peer <-chan struct{}) *upstream {
	all.mu.Lock()
	defer all.mu.Unlock()
	for key, idle := range all.idle {
		for len(idle) > 0 && (idle[0].isGone() || time.Since(idle[0].idleSince) > maxUpstreamIdle) {
			idle[0].close()
			idle = idle[1:]
		}
		all.idle[key] = idle
		if len(idle) == 0 {
			delete(all.idle, key)
		}
	}
	idle := all.idle[peer]
	if len(idle) == 0 {
		return nil
	}
	latest := idle[len(idle)-1]
	all.idle[peer] = slices.Delete(idle, len(idle)-1, len(idle))
	return latest
}

func (all *upstreams) put(up *upstream) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if up.spent || all.closed || len(all.idle[up.gone]) >= maxIdleUpstreams {
		up.close()
		return
	} else if all.idle == nil {
		all.idle = map[<-chan struct{}][]*upstream{}
	}
	up.idleSince, all.idle[up.gone] = time.Now(), append(all.idle[up.gone], up)
}

func (all *upstreams) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, idle := range all.idle {
		for _, up := range idle {
			up.close()
		}
	}
	all.idle, all.closed = nil, true
}
