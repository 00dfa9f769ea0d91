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
	// Lag is how old the oldest change is that it may lack. Until it has first
	// caught up, that is the time since it was opened.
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
		}
		f.Behind = max(known.committed, f.Entry) - f.Entry
		// Between two pulses, silence says that nothing has changed.
		if f.Current = known.caughtUp && now-known.heardAt < 2*shipping.PulseEvery; f.Current {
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
	if k.committed, k.heardAt, k.problem = batch.Committed, now, nil; batch.Current > 0 {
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
