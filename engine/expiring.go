package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
)

// WouldExpire counts the stored messages that would expire at once if the queue
// had the given retention. With an empty queue name the retention is a plan's
// cap on every queue. A retention of 0, or one no shorter than the queue's
// present one, expires nothing. Any node can answer.
func (s *Spool) WouldExpire(ctx context.Context, queue string, retention time.Duration) (int64, error) {
	return cluster.CountExpiring.OnPrimary(ctx, s.hosted, cluster.ExpiringQuery{Queue: queue, Retention: retention})
}
