package web

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/server/internal/epoll"
)

// listener wraps each connection that it accepts in a conn.
type listener struct {
	net.Listener
	server *Server
	// fromPeers is set if other nodes dial it. Their connections are never
	// evicted, since that would leave the outcome of a relayed request unknown.
	fromPeers bool
	// loops serve the connections that they can take, so Accept returns only the others.
	loops *epoll.Loops
	// secure, unless it is nil, puts TLS on each connection.
	secure *tls.Config
}

// Accept waits out a shortage of file descriptors, as any error would end fasthttp's accept loop.
func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if err != nil {
			return nil, err
		}
		if l.fromPeers {
			return l.server.newConn(accepted, true), nil
		}
		c := l.admit(accepted)
		if c.onLoop == nil {
			return c, nil
		}
		c.onLoop.Start(func() { l.server.serveOnLoop(c) })
	}
}

func (l listener) admit(accepted net.Conn) *conn {
	// In a cluster a commit ends on another goroutine anyway, so a loop would only add a hand-off.
	if lone := l.server.Relay == nil; lone {
		if adopted := l.loops.Adopt(accepted); adopted != nil {
			accepted = adopted
		}
	}
	if l.secure != nil {
		accepted = tls.Server(accepted, l.secure)
	}
	c := l.server.newConn(accepted, false)
	c.idleSince.Store(int64(uptime()))
	if evicted := l.server.clients.add(c); evicted != nil {
		evicted.disconnect()
	}
	return c
}

// connSet is the open connections of a server's clients. At its limit, a new
// connection evicts one that has long been idle or slow to send its request, so
// that such clients cannot lock the others out.
type connSet struct {
	limit int
	mu    sync.Mutex
	open  map[*conn]struct{}
	// size is len(open), which every request reads without the mutex.
	size atomic.Int64
}

// add returns the connection that the caller must disconnect, or nil.
func (set *connSet) add(c *conn) (evicted *conn) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if len(set.open) >= set.limit {
		evicted = set.longestIdle()
		delete(set.open, evicted)
	}
	set.open[c] = struct{}{}
	set.size.Store(int64(len(set.open)))
	return evicted
}

// evictionSample is how many idle connections are compared to choose one to evict.
const evictionSample = 32

// longestIdle picks from a sample, which the order of map iteration makes random.
// It returns nil if every connection has a request that is being served.
func (set *connSet) longestIdle() (chosen *conn) {
	var earliest int64
	sampled := 0
	for c := range set.open {
		since := c.idleSince.Load()
		if since == 0 {
			continue
		}
		if chosen == nil || since < earliest {
			chosen, earliest = c, since
		}
		sampled++
		if sampled == evictionSample {
			break
		}
	}
	return chosen
}

func (set *connSet) remove(c *conn) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.open, c)
	set.size.Store(int64(len(set.open)))
}
