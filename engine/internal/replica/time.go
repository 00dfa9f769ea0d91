package replica

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// stamper reads the wall clock once, and goes on by the monotonic one, so that
// setting the time neither freezes nor ends leases and delays.
type stamper struct {
	clock   clock.Clock
	start   event.Instant
	elapsed time.Duration // the clock's at start
}

func newStamper(c clock.Clock, lastStamp event.Instant) stamper {
	return stamper{clock: c, start: max(event.Instant(c.Wall().UnixMicro()), lastStamp), elapsed: c.Elapsed()}
}

func (s stamper) now() event.Instant {
	return s.start + event.Instant((s.clock.Elapsed()-s.elapsed)/time.Microsecond)
}

// skew is how far the wall clock is ahead of the stamps.
func (s stamper) skew() time.Duration { return s.clock.Wall().Sub(s.now().Time()) }

// at calls run once now has reached the given time.
func (s stamper) at(when event.Instant, run func()) (cancel func()) {
	return s.clock.At(s.elapsed+when.Sub(s.start), run)
}

// alarm is a timer that can only be brought forward, and is guarded by the
// Replica's mutex. It rings without the mutex, and may ring for nothing.
type alarm struct {
	owner  *Replica
	ring   func()
	due    event.Instant
	cancel func()
}

func (r *Replica) newAlarm(ring func()) alarm { return alarm{owner: r, ring: ring, due: event.Never} }

func (a *alarm) setBy(due event.Instant) {
	if due >= a.due {
		return
	}
	a.stop()
	a.due, a.cancel = due, a.owner.stamps.at(due, func() {
		a.owner.mu.Lock()
		if a.due == due {
			a.stop()
		}
		a.owner.mu.Unlock()
		a.ring()
	})
}

func (a *alarm) stop() {
	if a.due != event.Never {
		a.cancel()
		a.due = event.Never
	}
}
