package client

import (
	"context"
	"fmt"
	"time"
)

const minRenewalPause = 50 * time.Millisecond

// serverClock pairs a reading of the server's clock with an earlier one of ours.
// Leases are thus timed rightly however far apart the two are set.
type serverClock struct{ ours, theirs time.Time }

func (c serverClock) local(theirs time.Time) time.Time { return c.ours.Add(theirs.Sub(c.theirs)) }

type heldLease struct {
	client *Client
	token  string
	clock  serverClock
}

// keepDuring renews the lease until work returns. If the lease is lost first, it
// ends work's context and returns the cause.
func (l heldLease) keepDuring(ctx context.Context, expiresAt time.Time, work func(context.Context)) (lost error) {
	working, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	// Work that is slow to heed its context still needs the lease.
	renewing, finish := context.WithCancel(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() {
		err := l.keep(renewing, expiresAt)
		if result <- err; err != nil {
			abandon(err)
		}
	}()
	work(working)
	finish()
	return <-result
}

// keep renews when a third of the time left has passed, which leaves room for retries.
func (l heldLease) keep(ctx context.Context, expiresAt time.Time) error {
	for !expiresAt.IsZero() {
		deadline := l.clock.local(expiresAt)
		if !sleep(ctx, max(time.Until(deadline)/3, minRenewalPause)) {
			break
		}
		bounded, cancel := context.WithDeadline(ctx, deadline)
		next, err := l.client.Renew(bounded, l.token)
		cancel()
		if err == nil {
			expiresAt = next
		} else if ctx.Err() == nil && (isFinal(err) || !time.Now().Before(deadline)) {
			return fmt.Errorf("the lease was lost: %w", err)
		}
	}
	return nil
}
