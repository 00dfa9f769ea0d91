package state

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Timeline returns how the spool's time relates to the wall clock.
func (s *State) Timeline() event.Timeline { return s.timeline }

// Wall returns the time of day of a stamp or a deadline.
func (d *Decision) Wall(t event.Instant) event.Instant { return d.state.timeline.Wall(t) }

func (s *State) applyRetentionHeld(e *event.RetentionHeld) {
	shortened := e.Until < s.heldUntil
	s.heldUntil = e.Until
	if shortened {
		s.sweepEveryQueue()
	}
}

func (s *State) applyTimeline(e *event.TimelineChanged) {
	old := s.timeline
	s.timeline = e.Timeline
	if !slices.Equal(voids(old), voids(s.timeline)) {
		for _, q := range s.byID {
			s.postponeLifetimes(q, old)
		}
		s.sweepEveryQueue()
	}
}

func (s *State) sweepEveryQueue() {
	for _, q := range s.byID {
		s.sweepBy(q, s.now) // Due works out when.
	}
}

// voids returns the steps that take time out of ages.
func voids(timeline event.Timeline) []event.ClockStep {
	return slices.DeleteFunc(slices.Clone(timeline.Steps), func(step event.ClockStep) bool { return step.Void == 0 })
}

// postponeLifetimes gives the messages with a lifetime of their own back the time
// that a false leap took from it. Retention needs no such pass, as it is counted
// from each message's stamp.
func (s *State) postponeLifetimes(q *queue, old event.Timeline) {
	var mortal []event.Seq
	q.messages.Scan(0,
		func(summary index.Summary) bool { return summary.ExpiresAt != event.Never },
		func(m *index.Message) bool {
			mortal = append(mortal, m.Seq)
			return true
		})
	for _, seq := range mortal {
		extra := q.messages.EditExtra(seq)
		lifetime := time.Duration(extra.TTLSeconds) * time.Second
		began := old.Add(extra.ExpiresAt, -lifetime)
		extra.ExpiresAt = max(extra.ExpiresAt, s.timeline.Add(began, lifetime))
	}
}
