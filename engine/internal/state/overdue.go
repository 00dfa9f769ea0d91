package state

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// A command assumes that its queue has no timer overdue, and usually the caller has
// swept every queue first. But when a great many timers come due together, as when
// a backlog expires, they are recorded over many commits, and other queues must not
// wait for that. The caller then runs each command under Guard, and delays only
// those that turn out to need an overdue queue.

// Guard has the decision check each queue that its command uses. It lasts until
// the next Begin.
func (d *Decision) Guard() { d.guarded = true }

// MustWait reports whether a guarded command needed a queue that is overdue. Its
// events and its answer must then be dropped: the caller sweeps more, and runs it again.
func (d *Decision) MustWait() bool { return d.mustWait }

// NeedEveryQueue is for a command whose answer depends on all the queues.
func (d *Decision) NeedEveryQueue() { d.mustWait = d.guarded }

// canUse reports whether the command may go on with a queue.
func (d *Decision) canUse(q *queue) bool {
	if d.guarded && d.state.overdue(q, d.now) {
		d.mustWait = true
	}
	return !d.mustWait
}

// Overdue reports whether a queue has a timer that Sweep has yet to record.
func (s *State) Overdue(id event.QueueID, now event.Instant) bool {
	q := s.byID[id]
	return q != nil && s.overdue(q, now)
}

func (s *State) overdue(q *queue, now event.Instant) bool {
	return q.dueAt <= now && s.nextTimer(q) <= now
}
