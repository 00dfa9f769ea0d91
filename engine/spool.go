package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/primary"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Spool is a set of queues with one log: the unit of order and of atomicity.
type Spool struct {
	record  catalog.Spool
	uid     string
	primary *primary.Primary
	tokens  token.Key
}

// Name returns the spool's name.
func (s *Spool) Name() string { return s.record.Name }

// UID returns 32 hex digits that set the spool apart from every other.
func (s *Spool) UID() string { return s.uid }

// SpoolInfo describes a spool.
type SpoolInfo struct {
	Name   string
	Queues int
	// Stats add up its queues. The counters include queues since deleted.
	Stats Stats
}

// Describe returns the spool as it is now.
func (s *Spool) Describe(ctx context.Context) (SpoolInfo, error) {
	return decide(ctx, s, func(d *state.Decision) (SpoolInfo, error) {
		stats, queues := d.Spool()
		return SpoolInfo{Name: s.Name(), Queues: queues, Stats: newStats(stats)}, nil
	})
}

// Checkpoint saves the spool's indexes now, so that the next Open has less log
// to replay. The spool also does this by itself, whenever it pays.
func (s *Spool) Checkpoint(ctx context.Context) error { return s.primary.Checkpoint(ctx) }

// decide runs a command, and returns its result only once that is committed.
func decide[T any](ctx context.Context, s *Spool, command func(*state.Decision) (T, error)) (T, error) {
	var result, nothing T
	err := s.primary.Transact(ctx, func(d *state.Decision) (err error) {
		result, err = command(d)
		return err
	})
	if err != nil {
		return nothing, err
	}
	return result, nil
}

// Stats describe a queue or a spool. They are exact, and survive a restart.
type Stats struct {
	// StartedAt is when the counters were zero.
	StartedAt, SampledAt time.Time
	// OldestVisibleAt is when the longest-waiting visible message became
	// visible, or zero if there is none.
	OldestVisibleAt time.Time

	// Total counts the stored messages, and DataBytes their payloads.
	Total, DataBytes                               int64
	Delayed, Visible, Pending, Failed, Unavailable int64

	// A lease that times out counts as a nack. The nack that uses up the
	// retries also counts as a failure.
	AddedTotal, AckedTotal, NackedTotal, ReleasedTotal int64
	FailedTotal, DiscardedTotal, ExpiredTotal          int64
}

func newStats(s state.Stats) Stats {
	return Stats{
		StartedAt:       s.StartedAt.Time(),
		SampledAt:       s.SampledAt.Time(),
		OldestVisibleAt: s.OldestVisibleAt.Time(),
		Total:           s.Total,
		DataBytes:       s.Bytes,
		Delayed:         s.ByState[event.Delayed],
		Visible:         s.ByState[event.Visible],
		Pending:         s.ByState[event.Pending],
		Failed:          s.ByState[event.Failed],
		Unavailable:     s.ByState[event.Unavailable],
		AddedTotal:      s.Added,
		AckedTotal:      s.Acked,
		NackedTotal:     s.Nacked,
		ReleasedTotal:   s.Released,
		FailedTotal:     s.Failed,
		DiscardedTotal:  s.Discarded,
		ExpiredTotal:    s.Expired,
	}
}
