package state

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// The spool's time and the wall clock
//
// Every stamp and deadline is in the spool's own time, which never goes back. While
// a primary runs, that time moves with the monotonic clock. The wall clock, which
// can be set, matters in two cases:
//
//   - A new primary has only its wall clock to tell how long the spool was stopped,
//     so it moves the spool's time forward to match. That is a leap. A long stop and
//     a wrong clock look alike, and a wrong clock could expire every message. So
//     after a large leap retention is put on hold: nothing expires for a while.
//   - The wall clock is set while a primary runs. The spool's time goes on as it
//     was, and only the way that stamps are shown changes.
//
// Either is recorded as a step in the event.Timeline. A later jump of the wall clock
// that reverses a step is a correction. The stamps since that step are then shown at
// their true time, and the part of a leap that was false, its void, counts towards
// no message's age.

const (
	// ClockTolerance is the smallest jump of the wall clock that a primary follows.
	ClockTolerance = time.Second
	// SkewBound is how far the wall clock may differ from the stamps without a warning.
	SkewBound = time.Minute
	// shortLeap is the longest leap that does not put retention on hold.
	shortLeap = time.Hour
	// leapGrace is how long retention is held back after a leap of up to longLeap.
	leapGrace = time.Hour
	// longLeap is the longest leap that counts without an operator's confirmation.
	longLeap = 7 * 24 * time.Hour
	// correctionWindow is how long after a step an opposite jump is taken for its correction.
	correctionWindow = 7 * 24 * time.Hour
)

// span is a length of time in the unit of stamps.
func span(d time.Duration) event.Instant { return event.Instant(d.Microseconds()) }

func abs(length event.Instant) event.Instant { return max(length, -length) }

// TrustClock begins a takeover where no timeline may be written: in the catalog,
// and in a cluster at format 1. The spool's time is the wall clock's, unless that
// is before the last stamp, and no leap holds retention back for more than an hour.
func (d *Decision) TrustClock(wall event.Instant) {
	s := d.state
	d.now = max(wall, s.now)
	if d.now > s.now.Add(shortLeap) && s.firstUnheldExpiry() <= d.now && s.heldUntil <= d.now {
		d.record(&event.RetentionHeld{Until: d.now.Add(leapGrace)})
	}
}

// AdoptClock begins a takeover. The decision's time is a lower bound on the spool's.
// Measured says that it is exact, because this replica has been following a live
// primary. ReviewHold must come next.
//
// A wall clock that is behind the stamps, or ahead of a measured time, is more
// likely wrong than they are. It is not followed until it is set or confirmed.
func (d *Decision) AdoptClock(wall event.Instant, measured bool) {
	if d.state.epoch() == 0 {
		d.TrustClock(wall)
		return
	}
	edit := d.editTimeline()
	ahead := edit.correct(wall - d.Wall(d.now))
	switch {
	case ahead <= 0:
	case ahead <= span(SkewBound):
		d.now += ahead
	case !measured:
		d.now += ahead
		edit.add(event.ClockStep{At: d.now, Offset: edit.offset(), Leap: ahead})
		if !edit.held {
			edit.WaitBegan = d.now
		}
	}
	d.commitTimeline(edit)
}

// FollowClock makes stamps show the time of a wall clock that has been set. It ends
// no lease or delay, and ages no message. ReviewHold must come next.
func (d *Decision) FollowClock(wall event.Instant) { d.commitTimeline(d.follow(wall)) }

func (d *Decision) follow(wall event.Instant) *timelineEdit {
	edit := d.editTimeline()
	jump := edit.correct(wall - d.Wall(d.now))
	if abs(jump) >= span(ClockTolerance) {
		// What is already stamped keeps its time of day.
		d.now = max(d.now, d.state.now+1)
		edit.add(event.ClockStep{At: d.now, Offset: wall - d.now})
	}
	return edit
}

// ConfirmClock takes an operator's word that the wall clock is right. Every leap
// counts from now on, and stamps follow the wall clock.
func (d *Decision) ConfirmClock(wall event.Instant) error {
	s := d.state
	skewed := abs(wall-d.Wall(d.now)) > span(SkewBound)
	held := s.heldUntil > d.now
	unconfirmed := slices.ContainsFunc(s.timeline.Steps, s.isUnconfirmed)
	if skewed {
		if err := d.Require(event.Format2, "following a clock that differs from the stamps"); err != nil {
			return err
		}
	}
	if skewed || unconfirmed {
		edit := d.follow(wall)
		edit.ConfirmedAt, edit.changed = d.now, true
		d.commitTimeline(edit)
	}
	if held {
		d.record(&event.RetentionHeld{Until: d.now})
	}
	return nil
}

// isUnconfirmed reports whether a step is a large leap that nobody has confirmed or corrected.
func (s *State) isUnconfirmed(step event.ClockStep) bool {
	return step.Leap-step.Void > span(shortLeap) && step.At > s.timeline.ConfirmedAt
}

// ReviewHold starts, extends or ends the hold on retention after the timeline has
// changed. WasHeld says that a hold was in force before that change, which may have
// leapt past its end.
//
// After leaps of more than longLeap in all, the hold lasts until an operator confirms
// the time. After shorter ones it lasts for leapGrace, and only if a message would
// otherwise expire now.
func (d *Decision) ReviewHold(wasHeld bool) {
	s := d.state
	steps := s.timeline.Steps
	leapt := len(steps) > 0 && steps[len(steps)-1].At == d.now && steps[len(steps)-1].Leap > 0
	if !wasHeld && !leapt {
		return
	}
	doubt, firstExpiry := s.DoubtedLeap(), s.firstUnheldExpiry()
	until := min(s.heldUntil, d.now)
	switch {
	case doubt > longLeap && firstExpiry != event.Never:
		until = event.Never
	case doubt <= shortLeap || firstExpiry > d.now:
	case leapt || s.heldUntil == event.Never:
		until = d.now.Add(leapGrace)
	default:
		until = s.heldUntil
	}
	if until != s.heldUntil {
		d.record(&event.RetentionHeld{Until: until})
	}
}

// DoubtedLeap returns the sum of the leaps that the latest hold on retention is for.
func (s *State) DoubtedLeap() time.Duration {
	var sum event.Instant
	for _, step := range s.timeline.Steps {
		if step.At >= s.timeline.WaitBegan {
			sum += step.Leap - step.Void
		}
	}
	return sum.Sub(0)
}

// firstUnheldExpiry returns when the first message would expire if retention were not held back.
func (s *State) firstUnheldExpiry() event.Instant {
	first := event.Never
	for _, q := range s.byID {
		first = min(first, s.unheldExpiry(q, q.messages.Summary()))
	}
	return first
}

func (s *State) unheldExpiry(q *queue, of index.Summary) event.Instant {
	retention := s.retention(q)
	if retention == 0 {
		return of.ExpiresAt
	}
	return min(of.ExpiresAt, s.timeline.Add(of.FirstVisibleAt, retention))
}

// HistoryAges returns the timeline by which to measure the age of history, and the
// time until which none of it may be trimmed for its age.
//
// A hold on retention begins only if a message is at risk, so history cannot rely on
// it and has a rule of its own. An unconfirmed leap counts after leapGrace or, if it
// is over longLeap, not at all.
func (s *State) HistoryAges() (timeline event.Timeline, heldUntil event.Instant) {
	timeline, heldUntil = s.timeline, s.heldUntil
	timeline.Steps = slices.Clone(timeline.Steps)
	for i, step := range timeline.Steps {
		if !s.isUnconfirmed(step) {
			continue
		}
		heldUntil = max(heldUntil, step.At.Add(leapGrace))
		if step.Leap-step.Void > span(longLeap) {
			timeline.Steps[i].Void = step.Leap
		}
	}
	return timeline, heldUntil
}

// MarkTime records the time if the last stamp is old. A primary does so when it
// stops, or its successor would take the whole idle stretch for a leap.
func (d *Decision) MarkTime() {
	if d.now > d.state.now.Add(shortLeap) && d.state.gauges.Total > 0 {
		d.events = append(d.events, &event.Stamped{At: d.now})
	}
}
