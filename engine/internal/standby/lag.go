package standby

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
)

// Following is how far a standby has come with one spool, or with the catalog.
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

// Following describes the catalog and then each spool.
func (s *Standby) Following() (all []Following) {
	for _, spool := range s.host.View().Groups {
		all = append(all, s.following(spool))
	}
	return all
}

func (s *Standby) following(spool *host.Spool) Following {
	now, record, p := s.host.Clock.Elapsed(), spool.Record(), s.progressOf(spool)
	f := Following{Account: record.Account, Spool: record.Name, Snapshot: p.inSnapshot, Lag: now - max(p.currentAt, s.openedAt)}
	if r := spool.Running(); r != nil {
		f.Entry = r.Status().Committed
		if last := r.LastEventAt(); p.currentAt == 0 && last != 0 {
			f.Lag = max(f.Lag, s.host.Clock.Wall().Sub(last.Time()))
		}
	}
	f.Behind = max(p.committed, f.Entry) - f.Entry
	f.Current = p.isCurrent(now)
	if f.Current {
		f.Lag = p.heardAt - p.currentAt
	}
	if p.problem != nil {
		f.Problem = p.problem.Error()
	}
	return f
}

// AwaitCurrent reports whether, within a time, the standby comes to have all that the server has of a spool now.
func (s *Standby) AwaitCurrent(ctx context.Context, spool *host.Spool, limit time.Duration) bool {
	const pause = 10 * time.Millisecond
	h, asked := s.host, s.host.Clock.Elapsed()
	for s.progressOf(spool).currentAt <= asked {
		if h.Clock.Elapsed()-asked >= limit || h.Closed() || ctx.Err() != nil {
			return false
		}
		h.Sleep(ctx, pause)
	}
	return true
}

// progress is what a standby has heard of one spool. Its times are by the standby's own clock.
type progress struct {
	// committed is the server's last entry, as of heardAt.
	committed uint64
	heardAt   time.Duration
	// currentAt is the latest time as of which the standby has all that the server had.
	currentAt            time.Duration
	caughtUp, inSnapshot bool
	problem              error
}

// isCurrent takes the silence between two heartbeats to mean that nothing has changed.
func (p progress) isCurrent(now time.Duration) bool {
	return p.caughtUp && now-p.heardAt < 2*shipping.HeartbeatEvery
}

// noteBatch turns the server's time since it began the stream into the standby's.
// It counts from the request, which came earlier. So it needs no agreement between
// the two clocks, and errs towards more lag.
func (p *progress) noteBatch(batch shipping.Batch, askedAt, now time.Duration) {
	p.committed, p.heardAt, p.problem = batch.Committed, now, nil
	if batch.Current > 0 {
		p.currentAt, p.caughtUp = min(now, askedAt+batch.Current), true
	}
}

func (s *Standby) progressOf(spool *host.Spool) progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress[spool.Number]
}

func (s *Standby) record(spool *host.Spool, edit func(*progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.progress[spool.Number]
	edit(&p)
	s.progress[spool.Number] = p
}

func (s *Standby) forget(spool *host.Spool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.progress, spool.Number)
}
