package web

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// evictionSample is how many waiting connections are compared to find a slow one.
const evictionSample = 32

// listener keeps the connections within a limit. At the limit a new one takes
// the place of one that has long kept the server waiting, so that slow and idle
// clients cannot lock the others out.
type listener struct {
	net.Listener
	crowd *crowd
}

// crowd is the open connections of a server.
type crowd struct {
	limit int
	mu    sync.Mutex
	open  map[*conn]struct{}
	size  atomic.Int64 // spares requests the mutex
}

// Accept outlasts a shortage of files, which would end fasthttp's loop.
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
		c := &conn{Conn: accepted, crowd: l.crowd}
		c.await()
		if evicted := l.crowd.join(c); evicted != nil {
			_ = socket(evicted.Conn).Close() // Its own goroutine notices, and does the rest.
		}
		return c, nil
	}
}

func (cr *crowd) join(c *conn) (evicted *conn) {
	cr.mu.Lock()
	defer cr.mu.Unlock()
	if len(cr.open) >= cr.limit {
		evicted = cr.slowest()
		delete(cr.open, evicted)
	}
	cr.open[c] = struct{}{}
	cr.size.Store(int64(len(cr.open)))
	return evicted
}

// slowest relies on map order for its sample. It spares those being served.
func (cr *crowd) slowest() (slowest *conn) {
	var earliest int64
	sampled := 0
	for c := range cr.open {
		since := c.waitingSince.Load()
		if since == 0 {
			continue
		}
		if slowest == nil || since < earliest {
			slowest, earliest = c, since
		}
		sampled++
		if sampled == evictionSample {
			break
		}
	}
	return slowest
}

func (cr *crowd) leave(c *conn) {
	cr.mu.Lock()
	defer cr.mu.Unlock()
	delete(cr.open, c)
	cr.size.Store(int64(len(cr.open)))
}
