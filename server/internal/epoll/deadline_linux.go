//go:build !noepoll

package epoll

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
)

// deadline wakes a connection at a time. To ask whether it has passed reads no clock.
type deadline struct {
	passed atomic.Bool

	mu    sync.Mutex
	at    time.Time
	timer *time.Timer
}

// set takes the zero time for none.
func (d *deadline) set(at time.Time, conn eventloop.Waker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = at
	d.passed.Store(d.hasPassed())
	switch {
	case d.timer != nil && at.IsZero():
		d.timer.Stop()
	case d.timer != nil:
		d.timer.Reset(time.Until(at))
	case !at.IsZero():
		d.timer = time.AfterFunc(time.Until(at), func() { d.ring(conn) })
	}
}

func (d *deadline) hasPassed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }

func (d *deadline) ring(conn eventloop.Waker) {
	d.mu.Lock()
	d.passed.Store(d.hasPassed()) // It may have been moved just now.
	d.mu.Unlock()
	conn.Wake()
}
