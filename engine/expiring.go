package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// WouldExpire counts the stored messages that would expire at once if the queue
// had the given retention. With an empty queue name the retention is a plan's
// cap on every queue. A retention of 0, or one no shorter than the queue's
// present one, expires nothing. Any node can answer.
func (s *Spool) WouldExpire(ctx context.Context, queue string, retention time.Duration) (int64, error) {
	return countExpiring.onPrimary(ctx, s, expiringQuery{Queue: queue, Retention: retention})
}

type expiringQuery struct {
	Queue     string
	Retention time.Duration
}

var countExpiring = newCall("expiring", false, func(ctx context.Context, s *Spool, query expiringQuery) (int64, error) {
	expiring, err := decide(ctx, s, func(d *state.Decision) (state.Expiring, error) {
		return d.Expiring(query.Queue, query.Retention)
	})
	if err != nil {
		return 0, err
	}
	return expiring.Count(), nil
})
