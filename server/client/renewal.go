package client

import (
	"context"
	"fmt"
	"math"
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
	// Most work ends before its first renewal, and so needs no goroutine for it.
	first := time.AfterFunc(l.pauseBefore(expiresAt), func() {
		err := l.keep(renewing, expiresAt)
		if result <- err; err != nil {
			abandon(err)
		}
	})
	work(working)
	if finish(); first.Stop() {
		return nil
	}
	return <-result
}

// pauseBefore is a third of the time left, which leaves room for retries.
func (l heldLease) pauseBefore(expiresAt time.Time) time.Duration {
	if expiresAt.IsZero() {
		return math.MaxInt64
	}
	return max(time.Until(l.clock.local(expiresAt))/3, minRenewalPause)
}

// keep renews at once, and then after each pause.
func (l heldLease) keep(ctx context.Context, expiresAt time.Time) error {
	for due := true; due; due = sleep(ctx, l.pauseBefore(expiresAt)) {
		deadline := l.clock.local(expiresAt)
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
