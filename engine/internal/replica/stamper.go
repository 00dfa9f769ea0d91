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

	// measured is set once the time is known to be exact, and not only a lower bound.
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

// observe is called on a follower for each new stamp of the primary's. A stamp far ahead
// of the follower's time shows that it is catching up, and so does not know the time yet.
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

// elapsedAt returns what the clock's Elapsed will be at a time of the spool's, or never.
func (s *stamper) elapsedAt(when event.Instant) time.Duration {
	const century = event.Instant(100 * 365 * 24 * time.Hour / time.Microsecond)
	if when-s.start > century { // It would overflow a Duration.
		return never
	}
	return s.elapsed + when.Sub(s.start)
}
