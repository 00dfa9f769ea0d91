package state

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// Tally is what metrics report of a queue.
type Tally struct {
	Name string
	Gauges
	Counters
	// OldestVisibleAt is event.Never if no message is visible.
	OldestVisibleAt       event.Instant
	Paused                bool
	Schedules, UniqueKeys int
}

// Counters returns the sums over all queues, deleted ones too.
func (s *State) Counters() Counters { return s.counters }

// Tallies fills the capacity of dst with the queues whose names follow after.
func (s *State) Tallies(dst []Tally, after string) []Tally {
	s.names.Ascend(after+"\x00", func(name string) bool {
		q, oldest := s.byName[name], event.Never
		if q.gauges.ByState[event.Visible] > 0 {
			oldest = q.messages.Summary().VisibleSince
		}
		dst = append(dst, Tally{name, q.gauges, q.counters, oldest, q.settings.Paused, q.scheduleCount(), q.notes.Sizes().Keys})
		return len(dst) < cap(dst)
	})
	return dst
}
