package cluster

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
)

const (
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
func (c *Cluster) Clocks(ctx context.Context) []SpoolClock {
	return c.askClocks(func(s *host.Spool) (SpoolClock, error) { return readClock.OnPrimary(ctx, s, struct{}{}) })
}

// ConfirmClock takes an operator's word that the time is now. Each spool of the
// cluster whose primary's clock agrees to within 15 minutes stops waiting, and
// what is overdue in it expires. It returns the spools that were in doubt, as they
// stood before, and those that could not be asked. One with a Problem is unchanged.
func (c *Cluster) ConfirmClock(ctx context.Context, now time.Time) ([]SpoolClock, error) {
	if c.readOnly != nil {
		return nil, c.readOnly
	}
	if now.IsZero() {
		return nil, fault.New(fault.Invalid, "a confirmation must say what time it is")
	}
	began := c.host.Clock.Elapsed()
	return c.askClocks(func(s *host.Spool) (SpoolClock, error) {
		return confirmClock.OnPrimary(ctx, s, now.Add(c.host.Clock.Elapsed()-began))
	}), nil
}

func (c *Cluster) askClocks(ask func(*host.Spool) (SpoolClock, error)) (remarkable []SpoolClock) {
	spools := c.host.View().Hosted()
	answers := make([]SpoolClock, len(spools))
	var calls errgroup.Group
	calls.SetLimit(clockCallsAtOnce)
	for i, s := range spools {
		calls.Go(func() error {
			answer, err := ask(s)
			if err != nil {
				answer = SpoolClock{Problem: err.Error()}
			}
			answer.Account, answer.Spool = s.Record().Account, s.Record().Name
			answers[i] = answer
			return nil
		})
	}
	_ = calls.Wait() // Each failure is recorded in its answer.
	for _, answer := range answers {
		if answer.inDoubt() || answer.Problem != "" {
			remarkable = append(remarkable, answer)
		}
	}
	return remarkable
}

func describeClock(s *host.Spool, status replica.ClockStatus) SpoolClock {
	return SpoolClock{Node: s.Host.Name(), Time: status.Wall, Waiting: status.Waiting, Leap: status.Leap, Until: status.Until, Skew: status.Skew}
}

var readClock = NewRead("read clock", func(_ context.Context, s *host.Spool, _ struct{}) (SpoolClock, error) {
	r, err := s.Replica()
	if err != nil {
		return SpoolClock{}, err
	}
	status, err := r.ClockStatus()
	return describeClock(s, status), err
})

var confirmClock = NewWrite("confirm clock", func(ctx context.Context, s *host.Spool, now time.Time) (SpoolClock, error) {
	r, err := s.Replica()
	if err != nil {
		return SpoolClock{}, err
	}
	var found SpoolClock
	err = r.ConfirmClock(ctx, func(status replica.ClockStatus) bool {
		found = describeClock(s, status)
		agrees := status.Wall.Sub(now).Abs() <= confirmWithin
		if !agrees && found.inDoubt() {
			found.Problem = "its primary's clock says " + status.Wall.Format(time.RFC3339) + ", not " + now.UTC().Format(time.RFC3339) + "; correct that clock"
		}
		return agrees
	})
	return found, err
})
