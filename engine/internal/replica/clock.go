package replica

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// This file reads the wall clock for the rules in state/clock.go.

// keepsTimeline reports whether jumps of the wall clock are recorded. That takes
// events which a cluster of format 1 cannot read.
func (r *Replica) keepsTimeline() bool { return r.TracksClock && r.Caps.Format != event.Format1 }

// adoptClock is the first step of a takeover. It precedes the first sweep, which
// could otherwise expire a backlog.
func (r *Replica) adoptClock() {
	r.changeClock(func(d *state.Decision, at reading) {
		switch {
		case !r.keepsTimeline():
			d.TrustClock(at.wall)
		case r.stamps.measured && r.stamps.wasSet(at):
			d.FollowClock(at.wall)
		default:
			d.AdoptClock(at.wall, r.stamps.measured)
		}
	})
	r.stamps.measured = r.keepsTimeline()
}

func (r *Replica) clockWasSet() bool { return r.keepsTimeline() && r.stamps.wasSet(r.stamps.read()) }

// followClock has a primary's stamps follow a wall clock that has been set.
func (r *Replica) followClock() {
	r.changeClock(func(d *state.Decision, at reading) {
		r.Log.Warn().Stringer("by", at.wall.Sub(d.Wall(at.now)).Round(time.Second)).
			Msg("the wall clock has been set, or the machine was suspended; stamps follow it, and no message ages")
		d.FollowClock(at.wall)
	})
}

// changeClock decides and applies a change that may move the spool's time.
func (r *Replica) changeClock(change func(*state.Decision, reading)) {
	at := r.stamps.read()
	r.decision.Begin(r.state, at.now)
	wasHeld := r.state.RetentionHeldUntil() > r.decision.Now()
	change(&r.decision, at)
	r.stamps.restart(r.decision.Now(), at)
	changed := r.applyDecision()
	if changed && r.keepsTimeline() {
		r.decision.ReviewHold(wasHeld)
		r.applyDecision()
	}
}

// FollowClock lets a primary that gets no commands notice that the wall clock has been set.
func (r *Replica) FollowClock() {
	r.mu.Lock()
	if r.pipeline.Refusal() != nil || !r.clockWasSet() {
		r.mu.Unlock()
		return
	}
	r.followClock()
	r.finishCommand(nil, false, nil)
}

// markTime is a primary's last decision. It stamps the log, so that the next primary
// knows that the spool's time had come at least this far.
func (r *Replica) markTime() {
	if r.pipeline.Refusal() != nil || !r.keepsTimeline() {
		return
	}
	if r.clockWasSet() {
		r.followClock()
	}
	r.decision.Begin(r.state, r.stamps.now())
	r.decision.MarkTime()
	r.applyDecision()
}

// ConfirmClock records that the wall clock is right, if isRight says so.
func (r *Replica) ConfirmClock(ctx context.Context, isRight func(ClockStatus) bool) error {
	return r.Transact(ctx, func(d *state.Decision) error {
		if !isRight(r.clockStatus()) {
			return nil
		}
		at := r.stamps.read()
		d.Begin(r.state, at.now)
		err := d.ConfirmClock(at.wall)
		r.stamps.restart(d.Now(), at)
		return err
	})
}

// ClockStatus is how a primary's wall clock stands to its spool.
type ClockStatus struct {
	Wall time.Time
	// Skew is how far the wall clock is ahead of the stamps, or 0 if that is too little to matter.
	Skew time.Duration
	// Waiting is set while retention is held back, after a Leap. Until is when
	// that ends, or zero if only an operator can end it.
	Waiting bool
	Leap    time.Duration
	Until   time.Time
}

// ClockStatus fails unless the replica takes commands.
func (r *Replica) ClockStatus() (ClockStatus, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clockStatus(), r.readRefusal()
}

func (r *Replica) clockStatus() ClockStatus {
	at, timeline := r.stamps.read(), r.state.Timeline()
	status := ClockStatus{Wall: at.wall.Time()}
	if !r.TracksClock {
		return status
	}
	skew := at.wall.Sub(timeline.Wall(at.now))
	aboutToFollow := r.keepsTimeline() && r.stamps.wasSet(at)
	if skew.Abs() > state.SkewBound && !aboutToFollow {
		status.Skew = skew.Round(time.Second)
	}
	if until := r.state.RetentionHeldUntil(); until > at.now {
		status.Waiting, status.Until = true, timeline.Wall(until).Time()
		status.Leap = r.state.DoubtedLeap().Round(time.Second)
	}
	return status
}
