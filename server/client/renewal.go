package client

import (
	"context"
	"fmt"
	"math"
	"time"
)

// shortestLease is the least timeout that a queue can have.
const shortestLease = time.Second

// serverClock pairs a reading of the server's clock with an earlier one of ours.
// Leases are thus timed rightly however far apart the two are set.
type serverClock struct{ ours, theirs time.Time }

func (c serverClock) local(theirs time.Time) time.Time { return c.ours.Add(theirs.Sub(c.theirs)) }

type heldLease struct {
	client *Client
	token  string
	clock  serverClock
	// timeout is the queue's, as last seen, or 0 if it had none.
	timeout time.Duration
	job     *job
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
	deadline := l.deadline(expiresAt)
	first := time.AfterFunc(pauseBefore(deadline), func() {
		err := l.keep(renewing, deadline)
		result <- err
		if err != nil && !l.job.settling.Load() {
			abandon(err)
		}
	})
	work(working)
	finish()
	if first.Stop() {
		return nil
	}
	return <-result
}

// deadline turns the end of a lease that has just begun into our time. The zero
// Time means no end. If the server's clock was set since it was sampled, the
// result could be days off, so it is kept within what a lease can last.
func (l heldLease) deadline(expiresAt time.Time) time.Time {
	if expiresAt.IsZero() {
		return time.Time{}
	}
	left := time.Until(l.clock.local(expiresAt))
	if l.timeout > 0 && (left > l.timeout || left <= 0) {
		left = l.timeout
	}
	return time.Now().Add(max(left, shortestLease))
}

// pauseBefore is a third of the time left, which leaves room for retries.
func pauseBefore(deadline time.Time) time.Duration {
	const shortestPause = 50 * time.Millisecond
	if deadline.IsZero() {
		return math.MaxInt64
	}
	return max(time.Until(deadline)/3, shortestPause)
}

// keep renews at once, and then after each pause.
func (l heldLease) keep(ctx context.Context, deadline time.Time) error {
	for due := true; due; due = sleep(ctx, pauseBefore(deadline)) {
		bounded, cancel := context.WithDeadline(ctx, deadline)
		expiresAt, err := l.client.Renew(bounded, l.token)
		cancel()
		if err == nil {
			deadline = l.deadline(expiresAt)
		} else if ctx.Err() == nil && (isFinal(err) || !time.Now().Before(deadline)) {
			return fmt.Errorf("the lease was lost: %w", err)
		}
	}
	return nil
}
