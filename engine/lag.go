package engine

import (
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
)

// Following is how far a follower has come with one spool, or with the catalog.
type Following struct {
	// Account is empty for the catalog.
	Account, Spool string
	// Entry is the last that it has stored, and Behind counts those that it knows to come after.
	Entry, Behind uint64
	// Lag is how old the oldest change is that it may lack. Until it has caught
	// up after a start, that is the age of its last event.
	Lag time.Duration
	// Current is set while it hears from the server, and has caught up since it began to.
	Current bool
	// Snapshot is set while it takes one.
	Snapshot bool
	// Problem is why its last try failed, unless one has worked since.
	Problem string
}

// Following describes the catalog and then each spool, or nothing on a node that is no follower.
func (n *Node) Following() (all []Following) {
	if !n.options.Follower {
		return nil
	}
	now := n.options.Clock.Elapsed()
	for _, s := range n.everyGroup() {
		record, known := s.record.Load(), s.lag.read()
		f := Following{Account: record.Account, Spool: record.Name, Snapshot: known.snapshot, Lag: now - max(known.currentAt, n.openedAt)}
		if r := s.running.Load(); r != nil {
			f.Entry = r.Status().Committed
			if last := r.LastEventAt(); known.currentAt == 0 && last != 0 {
				f.Lag = max(f.Lag, n.options.Clock.Wall().Sub(last.Time()))
			}
		}
		f.Behind = max(known.committed, f.Entry) - f.Entry
		f.Current = known.current(now)
		if f.Current {
			f.Lag = known.heardAt - known.currentAt
		}
		if known.problem != nil {
			f.Problem = known.problem.Error()
		}
		all = append(all, f)
	}
	return all
}

// lag is what a follower has heard of one spool. Its times are the follower's own.
type lag struct {
	mu    sync.Mutex
	known lagState
}

type lagState struct {
	committed          uint64
	heardAt, currentAt time.Duration
	caughtUp, snapshot bool
	problem            error
}

// current takes silence between two pulses to say that nothing has changed.
func (k lagState) current(now time.Duration) bool {
	return k.caughtUp && now-k.heardAt < 2*shipping.PulseEvery
}

func (l *lag) read() lagState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.known
}

// noteBatch counts from the request, which came before the greeting. So it needs
// no agreement between clocks, and errs towards more lag.
func (l *lag) noteBatch(batch shipping.Batch, askedAt, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := &l.known
	k.committed, k.heardAt, k.problem = batch.Committed, now, nil
	if batch.Current > 0 {
		k.currentAt, k.caughtUp = min(now, askedAt+batch.Current), true
	}
}

func (l *lag) noteSnapshot(taking bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known.snapshot, l.known.caughtUp = taking, false
}

func (l *lag) noteProblem(problem error) (isNews bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	isNews = l.known.problem == nil
	l.known.problem, l.known.caughtUp = problem, false
	return isNews
}
