package engine

import (
	"context"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

const (
	// watchClockEvery is how soon a spool that gets no commands follows the wall clock.
	watchClockEvery = 1100 * time.Millisecond
	// confirmWithin is how close to an operator's time a clock must be to count as confirmed.
	confirmWithin = 15 * time.Minute
	// clockCallsAtOnce bounds the spools that are asked about their clocks at one time.
	clockCallsAtOnce = 64
)

// SpoolClock is how the wall clock of a spool's primary stands to the spool.
type SpoolClock struct {
	Account, Spool string
	// Node is the primary, or empty on a lone node, and Time is what its clock says.
	Node string
	Time time.Time
	// Waiting is set while nothing expires, because the clock leapt forward by Leap.
	// Until is when that ends, or zero if the time must be confirmed or corrected first.
	Waiting bool
	Leap    time.Duration
	Until   time.Time
	// Skew is how far the clock is ahead of the spool's stamps, if they do not follow it.
	Skew time.Duration
	// Problem is why the spool could not be asked, or its time was not confirmed.
	Problem string
}

func (c SpoolClock) inDoubt() bool { return c.Waiting || c.Skew != 0 }

// Clocks lists the spools of the whole cluster whose time is in doubt, and those
// that could not be asked.
func (n *Node) Clocks(ctx context.Context) []SpoolClock {
	return n.askClocks(func(s *Spool) (SpoolClock, error) { return readClock.onPrimary(ctx, s, struct{}{}) })
}

// ConfirmClock takes an operator's word that the time is now. Each spool of the
// cluster whose primary's clock agrees to within 15 minutes stops waiting, and
// what is overdue in it expires. It returns the spools that were in doubt, as they
// stood before, and those that could not be asked. One with a Problem is unchanged.
func (n *Node) ConfirmClock(ctx context.Context, now time.Time) ([]SpoolClock, error) {
	if n.options.Follower {
		return nil, replica.ErrReadOnly
	}
	if now.IsZero() {
		return nil, fault.New(fault.Invalid, "a confirmation must say what time it is")
	}
	began := n.options.Clock.Elapsed()
	return n.askClocks(func(s *Spool) (SpoolClock, error) {
		return confirmClock.onPrimary(ctx, s, now.Add(n.options.Clock.Elapsed()-began))
	}), nil
}

func (n *Node) askClocks(ask func(*Spool) (SpoolClock, error)) (remarkable []SpoolClock) {
	spools := n.everyGroup()
	answers := make([]SpoolClock, len(spools))
	turns := make(chan struct{}, clockCallsAtOnce)
	var calls sync.WaitGroup
	for i, s := range spools {
		if s == n.catalog {
			continue
		}
		turns <- struct{}{}
		calls.Go(func() {
			defer func() { <-turns }()
			answer, err := ask(s)
			if err != nil {
				answer = SpoolClock{Problem: err.Error()}
			}
			answer.Account, answer.Spool = s.record.Load().Account, s.Name()
			answers[i] = answer
		})
	}
	calls.Wait()
	for _, answer := range answers {
		if answer.inDoubt() || answer.Problem != "" {
			remarkable = append(remarkable, answer)
		}
	}
	return remarkable
}

func (s *Spool) describeClock(status replica.ClockStatus) SpoolClock {
	return SpoolClock{Node: s.node.name(), Time: status.Wall, Waiting: status.Waiting, Leap: status.Leap, Until: status.Until, Skew: status.Skew}
}

var readClock = newCall("read clock", false, func(_ context.Context, s *Spool, _ struct{}) (SpoolClock, error) {
	r, err := s.local()
	if err != nil {
		return SpoolClock{}, err
	}
	status, err := r.ClockStatus()
	return s.describeClock(status), err
})

var confirmClock = newCall("confirm clock", true, func(ctx context.Context, s *Spool, now time.Time) (SpoolClock, error) {
	r, err := s.local()
	if err != nil {
		return SpoolClock{}, err
	}
	var found SpoolClock
	err = r.ConfirmClock(ctx, func(status replica.ClockStatus) bool {
		found = s.describeClock(status)
		agrees := status.Wall.Sub(now).Abs() <= confirmWithin
		if !agrees && found.inDoubt() {
			found.Problem = "its primary's clock says " + status.Wall.Format(time.RFC3339) + ", not " + now.UTC().Format(time.RFC3339) + "; correct that clock"
		}
		return agrees
	})
	return found, err
})

// clockWatch is the one timer that tells idle spools of a jump of the wall clock.
// Without it, their next start would take the jump for time that had passed.
type clockWatch struct {
	mu      sync.Mutex
	stopped bool
	cancel  func()
}

func (n *Node) watchClock() { n.watchClockFrom(zeroOf(n.options.Clock)) }

// zeroOf returns the time of day at which a clock's Elapsed was 0. It moves when the clock is set.
func zeroOf(c clock.Clock) time.Time {
	wall, elapsed := clock.Read(c)
	return wall.Round(0).Add(-elapsed) // Round drops the monotonic reading, which Sub would prefer.
}

func (n *Node) watchClockFrom(zero time.Time) {
	w, c := &n.clockWatch, n.options.Clock
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	w.cancel = c.At(c.Elapsed()+watchClockEvery, func() {
		current := zeroOf(c)
		if current.Sub(zero).Abs() >= state.ClockTolerance {
			zero = current
			for _, s := range n.everyGroup() {
				if r := s.running.Load(); r != nil {
					r.FollowClock()
				}
			}
		}
		n.watchClockFrom(zero)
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
