package replica

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// steadyFor is how long stamps must arrive in step with a follower's monotonic
// clock for it to know that they are fresh, and no backlog that it is catching up on.
const steadyFor = 5 * time.Second

// stamper tells the spool's time by the monotonic clock, so that setting the time
// neither freezes nor ends leases and delays. On a follower it counts from the
// stamps that arrive, and so tells the least that the spool's time can be.
type stamper struct {
	clock   clock.Clock
	start   event.Instant
	elapsed time.Duration // the clock's at start
	// lead is how far the wall clock was ahead of the spool's time at start.
	lead event.Instant

	// measured is set once the time is known to be exact.
	measured bool
	// steadySince is the clock's Elapsed when a stamp last arrived far ahead of the time.
	steadySince time.Duration
}

// reading is the clocks at one moment.
type reading struct {
	now, wall event.Instant
	elapsed   time.Duration
}

// newStamper starts at the wall clock's time, unless that is before the last stamp.
func newStamper(c clock.Clock, lastStamp event.Instant) stamper {
	return stamperFrom(c, max(event.Instant(c.Wall().UnixMicro()), lastStamp))
}

func stamperFrom(c clock.Clock, start event.Instant) stamper {
	s := stamper{clock: c}
	at := s.read()
	s.restart(start, at)
	s.steadySince = at.elapsed
	return s
}

func (s stamper) now() event.Instant { return s.timeAt(s.clock.Elapsed()) }

func (s stamper) timeAt(elapsed time.Duration) event.Instant {
	return s.start + event.Instant((elapsed-s.elapsed)/time.Microsecond)
}

func (s *stamper) read() reading {
	wall, elapsed := clock.Read(s.clock)
	return reading{now: s.timeAt(elapsed), wall: event.Instant(wall.UnixMicro()), elapsed: elapsed}
}

// restart makes now the spool's time as of a reading.
func (s *stamper) restart(now event.Instant, at reading) {
	s.start, s.elapsed, s.lead = now, at.elapsed, at.wall-now
}

// wasSet reports whether the wall clock has jumped since the last restart.
func (s *stamper) wasSet(at reading) bool {
	return at.wall.Sub(at.now+s.lead).Abs() >= state.ClockTolerance
}

// observe takes in a new stamp of the primary's.
func (s *stamper) observe(stamp event.Instant) {
	at := s.read()
	ahead := stamp.Sub(at.now)
	switch {
	case ahead >= state.ClockTolerance:
		s.measured, s.steadySince = false, at.elapsed
	case ahead > -state.ClockTolerance && at.elapsed-s.steadySince >= steadyFor:
		s.measured = true
	}
	if ahead > -state.ClockTolerance {
		s.restart(max(stamp, at.now), at)
	}
}

// at calls run once now has reached the given time.
func (s *stamper) at(when event.Instant, run func()) (cancel func()) {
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
