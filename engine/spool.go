package engine

import (
	"context"
	"encoding/hex"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Spool is a set of queues with one log: the unit of order, of atomicity and of replication.
type Spool struct {
	node    *Node
	account *Account
	number  uint64
	record  atomic.Pointer[catalog.Spool]
	uid     string
	tokens  token.Key
	// notPrimary carries the number, for Relay.Follow.
	notPrimary error
	hosting
	lag lag
	// sending counts the bytes of the sends that have yet to be answered.
	sending atomic.Int64
}

var errNotRunning = fault.New(fault.Unavailable, "the spool is not running on this node; see the server's log")

func (n *Node) newSpool(record catalog.Spool) *Spool {
	s := &Spool{
		node: n, account: n.accounts[record.Account], number: record.Number, notPrimary: errNotRunning,
		uid: hex.EncodeToString(record.ID[:]), tokens: token.NewKey(event.Identity{SpoolID: record.ID, TokenKey: record.TokenKey}),
	}
	s.record.Store(&record)
	if s.account == nil {
		s.account = n.nobody()
	}
	if n.clustered() {
		s.notPrimary = fault.New(fault.NotPrimary, "this node is not the spool's primary").WithMax(int64(record.Number))
	} else if n.options.Follower {
		s.notPrimary = fault.New(fault.Unavailable, "this follower has no copy of the spool yet")
	}
	return s
}

// Name returns the spool's name.
func (s *Spool) Name() string { return s.record.Load().Name }

// UID returns 32 hex digits that set the spool apart from every other.
func (s *Spool) UID() string { return s.uid }

// title names a spool for an operator.
func (s *Spool) title() string { return titleOf(s.record.Load()) }

func titleOf(record *catalog.Spool) string {
	return strings.TrimPrefix(strings.TrimPrefix(record.Account+"/", DefaultAccount+"/"), "/") + record.Name
}

// local returns this node's replica, which refuses commands unless it is the primary.
func (s *Spool) local() (*replica.Replica, error) {
	// A new spool is listed before it runs. In a cluster, the relay waits for it.
	if !s.attended.Load() && !s.node.clustered() {
		s.node.await(context.Background(), primaryWait, s.attended.Load)
	}
	if r := s.running.Load(); r != nil {
		return r, nil
	}
	return nil, s.notPrimary
}

func (s *Spool) transact(ctx context.Context, command func(*state.Decision) error) error {
	r, err := s.local()
	if err != nil {
		return err
	}
	return r.Transact(ctx, command)
}

// fetch reads the payloads of messages that a command has returned.
func (s *Spool) fetch(messages []state.MessageView, into *replica.Reading) {
	if r, err := s.local(); err == nil {
		r.Read(messages, into)
	} else {
		into.Payloads, into.Err = make([][]byte, len(messages)), err
	}
}

func (s *Spool) health() replica.Health {
	if r := s.running.Load(); r != nil {
		health := r.Health()
		if problem := s.lag.read().problem; problem != nil {
			health.Warnings = append(health.Warnings, "cannot follow the server: "+problem.Error())
		}
		return health
	} else if s.failure.Load() != nil {
		return replica.Health{Trouble: errNotRunning}
	}
	return replica.Health{}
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
	return describeSpool.onPrimary(ctx, s, struct{}{})
}

var describeSpool = newCall("describe", false, func(ctx context.Context, s *Spool, _ struct{}) (SpoolInfo, error) {
	return decide(ctx, s, func(d *state.Decision) (SpoolInfo, error) {
		stats, queues := d.Spool()
		return SpoolInfo{Name: s.Name(), Queues: queues, Stats: newStats(stats)}, nil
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

// decide runs a command, and returns its result only once that is committed.
func decide[T any](ctx context.Context, s *Spool, command func(*state.Decision) (T, error)) (T, error) {
	var result, nothing T
	err := s.transact(ctx, func(d *state.Decision) (err error) {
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
