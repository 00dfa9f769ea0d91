package state

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Expiring is the stored messages that a shorter retention would expire. Making
// one takes O(1) for each queue, and the caller counts it once the spool is
// unlocked, so a large backlog delays no other command.
type Expiring struct {
	queues []index.Counter
	cutoff event.Instant
}

// Count returns the number of messages. It can run on any goroutine.
func (e Expiring) Count() (messages int64) {
	for _, q := range e.queues {
		messages += q.FirstVisibleBy(e.cutoff)
	}
	return messages
}

// Expiring returns what a retention would expire now in the named queue or, if
// the name is empty, in every queue. A retention of 0 keeps messages for ever.
func (d *Decision) Expiring(name string, retention time.Duration) (Expiring, error) {
	if outside(retention, 0, maxRetention) {
		return Expiring{}, fault.New(fault.Invalid, "retention must be 0 to %d seconds, which is 100 years (fixed bound, scope: queue)", seconds(maxRetention))
	}
	queues := d.state.timers
	if name != "" {
		q, err := d.queue(name)
		if err != nil {
			return Expiring{}, err
		}
		queues = timerHeap{q}
	}
	expiring := Expiring{cutoff: d.state.timeline.Add(d.now, -retention)}
	for _, q := range queues {
		if d.state.shortens(retention, q) && q.messages.Summary().FirstVisibleAt <= expiring.cutoff {
			expiring.queues = append(expiring.queues, q.messages.Counter())
		}
	}
	return expiring, nil
}

// shortens reports whether a retention is shorter than the one that the queue has now.
func (s *State) shortens(retention time.Duration, q *queue) bool {
	current := s.retention(q)
	return retention != 0 && (current == 0 || retention < current)
}
