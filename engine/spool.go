package engine

import (
	"context"
	"encoding/hex"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Spool is a set of queues with one log: the unit of order, of atomicity and of replication.
type Spool struct {
	node     *Node
	hosted   *host.Spool
	uid      string
	identity event.Identity
	tokens   token.Key
	// withdrawn is set if the spool may have been deleted.
	withdrawn atomic.Bool
}

func newSpool(n *Node, hosted *host.Spool) *Spool {
	record := hosted.Record()
	identity := event.Identity{SpoolID: record.ID, TokenKey: record.TokenKey}
	return &Spool{node: n, hosted: hosted, uid: hex.EncodeToString(record.ID[:]), identity: identity, tokens: token.NewKey(identity)}
}

// Name returns the spool's name.
func (s *Spool) Name() string { return s.hosted.Record().Name }

// UID returns 32 hex digits that set the spool apart from every other.
func (s *Spool) UID() string { return s.uid }

// local returns this node's replica, which refuses commands unless it is the primary.
func (s *Spool) local() (*replica.Replica, error) { return s.hosted.Replica() }

// transact runs a command, and returns once its outcome is committed.
func (s *Spool) transact(ctx context.Context, command func(*state.Decision) error) error {
	return s.hosted.Transact(ctx, command)
}

// decide is transact for a command with a result.
func decide[T any](ctx context.Context, s *Spool, command func(*state.Decision) (T, error)) (T, error) {
	return host.Decide(ctx, s.hosted, command)
}

// fetch reads the payloads of messages that a command has returned.
func (s *Spool) fetch(messages []state.MessageView, into *replica.Reading) {
	if r, err := s.local(); err == nil {
		r.Read(messages, into)
	} else {
		into.Payloads, into.Err = make([][]byte, len(messages)), err
	}
}

// SpoolInfo describes a spool.
type SpoolInfo struct {
	Name   string
	Queues int
	// Stats add up its queues. The counters include queues since deleted.
	Stats Stats
}

// Describe returns the spool as it is now, from any node.
func (s *Spool) Describe(ctx context.Context) (SpoolInfo, error) {
	return describeSpool.OnPrimary(ctx, s.hosted, struct{}{})
}

// DescribeSome is Describe for only the queues that match picks, unless that is nil.
// It reads them a page at a time, and only on the primary.
func (s *Spool) DescribeSome(ctx context.Context, match func(queue string) bool) (SpoolInfo, error) {
	whole, err := s.Describe(ctx)
	if match == nil || err != nil {
		return whole, err
	}
	info := SpoolInfo{Name: whole.Name, Stats: Stats{StartedAt: whole.Stats.StartedAt, SampledAt: whole.Stats.SampledAt}}
	for query := (QueueQuery{Match: match, Limit: state.MaxBatchMessages}); ; {
		page, more, err := s.Queues(ctx, query)
		for i := range page {
			info.Queues, query.After = info.Queues+1, page[i].Name
			info.Stats.add(&page[i].Stats)
		}
		if err != nil || !more {
			return info, err
		}
	}
}

var describeSpool = cluster.NewRead("describe", func(ctx context.Context, s *host.Spool, _ struct{}) (SpoolInfo, error) {
	return host.Decide(ctx, s, func(d *state.Decision) (SpoolInfo, error) {
		stats, queues := d.Spool()
		return SpoolInfo{Name: s.Record().Name, Queues: queues, Stats: newStats(stats)}, nil
	})
})

// Checkpoint saves this node's indexes of the spool now, so that the next Open has less log
// to replay. The spool also does this by itself, whenever it pays.
func (s *Spool) Checkpoint(ctx context.Context) error {
	r, err := s.local()
	if err != nil {
		return err
	}
	return r.Checkpoint(ctx)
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

func (s *Stats) add(other *Stats) {
	if oldest := other.OldestVisibleAt; !oldest.IsZero() && (s.OldestVisibleAt.IsZero() || oldest.Before(s.OldestVisibleAt)) {
		s.OldestVisibleAt = oldest
	}
	theirs := other.counts()
	for i, count := range s.counts() {
		*count += *theirs[i]
	}
}

func (s *Stats) counts() []*int64 {
	return []*int64{
		&s.Total, &s.DataBytes, &s.Delayed, &s.Visible, &s.Pending, &s.Failed, &s.Unavailable,
		&s.AddedTotal, &s.AckedTotal, &s.NackedTotal, &s.ReleasedTotal, &s.FailedTotal, &s.DiscardedTotal, &s.ExpiredTotal,
	}
}
