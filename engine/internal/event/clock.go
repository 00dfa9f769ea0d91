package event

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// MaxClockSteps bounds the steps of a Timeline.
const MaxClockSteps = 64

// Timeline relates a spool's own time, which never decreases and which every
// stamp and deadline is in, to the wall clock, which can be set. It says how a
// stamp is shown, and which stretches of the spool's time never really passed.
//
// In the zero Timeline the two times agree. A Timeline is replaced, never
// changed, so copies may share their steps.
type Timeline struct {
	// Steps are in order of time.
	Steps []ClockStep
	// WaitBegan is the time of the leap that began the latest hold on retention.
	WaitBegan Instant
	// ConfirmedAt is when an operator last confirmed the time.
	ConfirmedAt Instant
}

// ClockStep is a moment at which the spool's time or the wall clock jumped.
// Its lengths are in microseconds.
type ClockStep struct {
	At Instant
	// Offset is how far the wall clock is ahead of the spool's time from At on.
	Offset Instant
	// Leap is how far a new primary moved the spool's time forward to reach At,
	// going by its wall clock.
	Leap Instant
	// Void is the end of the leap that a correction has shown not to have
	// passed. It counts towards no age.
	Void Instant
}

// Wall returns the time of day of a stamp or a deadline.
func (l Timeline) Wall(t Instant) Instant {
	if t == Never {
		return Never
	}
	for i := len(l.Steps) - 1; i >= 0; i-- {
		// A deadline within the void was reached at the leap.
		if step := &l.Steps[i]; t >= step.At || t > step.At-step.Void {
			return max(t, step.At) + step.Offset
		}
	}
	return t
}

// Stamp returns the spool's time at a time of day. For one that the wall clock
// skipped, that is the moment of the jump. For one that it showed twice, it is
// the second occasion.
func (l Timeline) Stamp(wall Instant) Instant {
	if wall == Never {
		return Never
	}
	next := Never
	for _, step := range slices.Backward(l.Steps) {
		if step.At+step.Offset <= wall {
			return min(wall-step.Offset, next)
		}
		next = step.At
	}
	return min(wall, next)
}

// Add returns the moment at which something stamped at t reaches an age. The
// age may be negative.
func (l Timeline) Add(t Instant, age time.Duration) Instant {
	afterEveryStep := len(l.Steps) == 0 || t >= l.Steps[len(l.Steps)-1].At
	if t == Never || (afterEveryStep && age >= 0) {
		return t.Add(age)
	}
	end := l.withoutVoids(t) + Instant(age.Microseconds())
	if age%time.Microsecond > 0 { // Nothing comes due early.
		end++
	}
	for _, step := range l.Steps {
		if end >= step.At-step.Void {
			end += step.Void
		}
	}
	return end
}

// Age returns the time that has really passed between two stamps.
func (l Timeline) Age(then, now Instant) time.Duration {
	if len(l.Steps) == 0 || then >= l.Steps[len(l.Steps)-1].At {
		return now.Sub(then)
	}
	return l.withoutVoids(now).Sub(l.withoutVoids(then))
}

func (l Timeline) withoutVoids(t Instant) Instant {
	passed := t
	for _, step := range l.Steps {
		passed -= min(max(t-(step.At-step.Void), 0), step.Void)
	}
	return passed
}

// IsZero reports whether the timeline records nothing.
func (l Timeline) IsZero() bool {
	return len(l.Steps) == 0 && l.WaitBegan == 0 && l.ConfirmedAt == 0
}

// Code codes the timeline.
func (l *Timeline) Code(c *wire.Codec) {
	c.Flags()
	wire.Int(c, &l.WaitBegan)
	wire.Int(c, &l.ConfirmedAt)
	wire.Count(c, &l.Steps)
	for i := range l.Steps {
		step := &l.Steps[i]
		wire.Int(c, &step.At)
		wire.Int(c, &step.Offset)
		wire.Int(c, &step.Leap)
		wire.Int(c, &step.Void)
	}
}

// WellFormed reports whether the steps are in order, and too small for the sums above to overflow.
func (l Timeline) WellFormed() bool {
	const bound = 1 << 60
	var previous Instant
	for _, step := range l.Steps {
		inRange := 0 <= step.At && step.At <= bound && -bound <= step.Offset && step.Offset <= bound
		if !inRange || step.Void < 0 || step.Leap < step.Void || step.At-step.Leap < previous {
			return false
		}
		previous = step.At
	}
	return len(l.Steps) <= MaxClockSteps
}

// TimelineChanged replaces the spool's timeline. It needs Format2.
type TimelineChanged struct {
	onSpool
	Timeline Timeline
}

func (*TimelineChanged) kind() kind { return kindTimelineChanged }
func (e *TimelineChanged) code(c *wire.Codec) {
	c.Flags()
	e.Timeline.Code(c)
	if c.Decoding() && !e.Timeline.WellFormed() {
		c.Fail(wire.ErrMalformed)
	}
}
