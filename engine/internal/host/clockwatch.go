package host

import (
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// watchClockEvery is how soon a spool that gets no commands follows the wall clock.
const watchClockEvery = 1100 * time.Millisecond

// clockWatch is the one timer that tells idle spools of a jump of the wall clock.
// Without it, their next start would take the jump for time that had passed.
type clockWatch struct {
	mu      sync.Mutex
	stopped bool
	cancel  func()
}

// zeroOf returns the time of day at which a clock's Elapsed was 0. It moves when the clock is set.
func zeroOf(c clock.Clock) time.Time {
	wall, elapsed := clock.Read(c)
	return wall.Round(0).Add(-elapsed) // Round drops the monotonic reading, which Sub would prefer.
}

func (h *Host) watchClock(zero time.Time) {
	w := &h.clockWatch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	w.cancel = h.Clock.At(h.Clock.Elapsed()+watchClockEvery, func() {
		if current := zeroOf(h.Clock); current.Sub(zero).Abs() >= state.ClockTolerance {
			zero = current
			h.eachReplica((*replica.Replica).FollowClock)
		}
		h.watchClock(zero)
	})
}

func (w *clockWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.cancel != nil {
		w.cancel()
	}
}

func (h *Host) eachReplica(visit func(*replica.Replica)) {
	for _, s := range h.View().Groups {
		if r := s.Running(); r != nil {
			visit(r)
		}
	}
}
