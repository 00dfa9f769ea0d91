package client

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	attemptTimeout = 60 * time.Second
	// The server closes an idle connection after 100 seconds.
	maxIdleTime   = 60 * time.Second
	maxReplyBytes = 64 << 20
)

// pool stands in for fasthttp's own client, which cannot be cancelled. A poll
// that is given up must close its connection, or it would be leased a message.
type pool struct {
	host string
	dial func(context.Context) (net.Conn, error)

	mu     sync.Mutex
	idle   []*conn // the most recently used is last
	closed bool
}

type conn struct {
	net.Conn
	input              *bufio.Reader
	output             net.Buffers
	pieces             [2][]byte
	lastUsed, deadline time.Time
}

func newPool(server *url.URL, secure *tls.Config) *pool {
	plain := &net.Dialer{Timeout: 10 * time.Second}
	dial, port := plain.DialContext, "80"
	if server.Scheme == "https" {
		dial, port = (&tls.Dialer{NetDialer: plain, Config: secure}).DialContext, "443"
	}
	address := net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port))
	return &pool{host: server.Host, dial: func(ctx context.Context) (net.Conn, error) { return dial(ctx, "tcp", address) }}
}

// exchange also reports whether any of the request may have left.
func (p *pool) exchange(ctx context.Context, head, body []byte, reply *fasthttp.Response) (sent bool, err error) {
	c, err := p.take(ctx)
	if err != nil {
		return false, err
	}
	keep := func() bool { return true }
	if ctx.Done() != nil {
		keep = context.AfterFunc(ctx, func() { _ = c.Close() })
	}
	err = c.exchange(head, body, reply)
	if keep() && err == nil && !reply.ConnectionClose() {
		p.put(c)
		return true, nil
	}
	_ = c.Close() // Its reply is in hand, or lost already.
	if err != nil && ctx.Err() == nil {
		p.dropIdle() // They probably lead to the same dead server.
	} else if err != nil {
		err = ctx.Err()
	}
	return true, err
}

func (c *conn) exchange(head, body []byte, reply *fasthttp.Response) error {
	// Moving a deadline is dear, and a second either way is nothing to this one.
	if deadline := c.lastUsed.Add(attemptTimeout); deadline.Sub(c.deadline) > time.Second {
		c.deadline = deadline
		if c.SetDeadline(deadline) != nil {
			return net.ErrClosed
		}
	}
	c.pieces = [...][]byte{head, body}
	c.output = c.pieces[:]
	if _, err := c.output.WriteTo(c.Conn); err != nil {
		return err
	}
	return reply.ReadLimitBody(c.input, maxReplyBytes)
}

func (p *pool) take(ctx context.Context) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	now := time.Now()
	if c := p.reuse(now); c != nil {
		c.lastUsed = now
		return c, nil
	}
	dialled, err := p.dial(ctx)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: dialled, input: bufio.NewReaderSize(dialled, 16<<10), lastUsed: now}, nil
}

func (p *pool) reuse(now time.Time) (c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && now.Sub(p.idle[0].lastUsed) > maxIdleTime {
		_ = p.idle[0].Close()
		p.idle = p.idle[1:]
	}
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		_ = c.Close()
	} else {
		p.idle = append(p.idle, c)
	}
}

func (p *pool) dropIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		_ = c.Close()
	}
	p.idle = nil
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.dropIdle()
}
