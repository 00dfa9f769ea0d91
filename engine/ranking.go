package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// rankStep is how many queues are measured in one turn of the spool.
const rankStep = 4096

// Order is what TopQueues ranks by.
type Order string

// The orders.
const (
	MostVisible   Order = "visible" // messages that wait for a receiver
	MostFailed    Order = "failed"
	MostStored    Order = "total" // messages in any state
	OldestVisible Order = "age"   // the longest wait of a visible message
)

var orders = []Order{state.ByVisible: MostVisible, state.ByFailed: MostFailed, state.ByTotal: MostStored, state.ByAge: OldestVisible}

// TopQueues returns the first query.Limit, in the given order and then by name,
// of all the queues that the query picks. Traffic goes on meanwhile, so the
// queues are not all measured at the same instant.
func (s *Spool) TopQueues(ctx context.Context, order Order, query QueueQuery) ([]QueueInfo, error) {
	by := slices.Index(orders, order)
	if by < 0 {
		return nil, fault.New(fault.Invalid, "the order must be one of %v, not %.64q", orders, order)
	}
	limit, err := pageSize(query.Limit)
	if err != nil {
		return nil, err
	}
	top, err := s.topScores(ctx, state.Measure(by), query, limit)
	if err != nil {
		return nil, err
	}
	return decide(ctx, s, func(d *state.Decision) (found []QueueInfo, _ error) {
		for _, score := range top {
			if q, err := d.Queue(score.Name); err == nil {
				found = append(found, newQueueInfo(q))
			}
		}
		return found, nil
	})
}

// topScores matches and sorts outside the spool's turn.
func (s *Spool) topScores(ctx context.Context, by state.Measure, query QueueQuery, limit int) (top []state.Score, err error) {
	all, err := decide(ctx, s, func(d *state.Decision) (iter.Seq[string], error) {
		return d.QueueNames(query.After, query.Prefix, query.DeadLettersTo), nil
	})
	if err != nil {
		return nil, err
	}
	var names []string
	step := func() (err error) {
		top, err = decide(ctx, s, func(d *state.Decision) ([]state.Score, error) { return d.Scores(top, names, by), nil })
		// Names come in order, so a stable sort leaves ties by name.
		slices.SortStableFunc(top, func(a, b state.Score) int { return cmp.Compare(b.Value, a.Value) })
		top, names = top[:min(limit, len(top))], names[:0]
		return err
	}
	for name := range all {
		if query.Match == nil || query.Match(name) {
			names = append(names, name)
		}
		err = ctx.Err()
		if err == nil && len(names) == rankStep {
			err = step()
		}
		if err != nil {
			return nil, err
		}
	}
	err = step()
	return top, err
}
