package client

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// This file has the ways in which a handler of Work decides what becomes of its message.

// Permanent wraps a handler's error, so that the message fails at once and is not retried.
func Permanent(err error) error { return permanentError{err} }

type permanentError struct{ cause error }

func (e permanentError) Error() string { return fmt.Sprint(e.cause) }
func (e permanentError) Unwrap() error { return e.cause }

// longestSnooze is the longest delay that the server takes.
const longestSnooze = 7 * 24 * time.Hour

// Snooze is for a handler to return. Its message comes back after the delay, or after
// a week if that is sooner, and no attempt is counted.
func Snooze(delay time.Duration) error { return snoozeError(delay) }

type snoozeError time.Duration

func (e snoozeError) Error() string { return "snoozed for " + time.Duration(e).String() }

// job is a lease that a handler has, and may settle by itself through any Client.
type job struct {
	// settling is set from just before a call that settles it, unless that call fails.
	// A renewal that is refused meanwhile has not lost the lease.
	settling atomic.Bool
	settled  atomic.Bool
}

// jobs has a *job for each lease whose handler is running. Its count spares programs
// with no worker the look-ups.
var jobs struct {
	byLease sync.Map
	count   atomic.Int64
}

func beginJob(lease string) (_ *job, end func()) {
	begun := new(job)
	jobs.count.Add(1)
	jobs.byLease.Store(lease, begun)
	return begun, func() {
		jobs.byLease.Delete(lease)
		jobs.count.Add(-1)
	}
}

// settling tells the call which leases it ends.
func (c *call) settling(leases ...string) *call {
	if jobs.count.Load() == 0 {
		return c
	}
	for _, lease := range leases {
		if running, found := jobs.byLease.Load(lease); found {
			c.jobs = append(c.jobs, running.(*job))
		}
	}
	return c
}

func (c *call) beginSettling() {
	for _, j := range c.jobs {
		j.settling.Store(true)
	}
}

func (c *call) endSettling(succeeded bool) {
	for _, j := range c.jobs {
		if succeeded {
			j.settled.Store(true)
		}
		j.settling.Store(j.settled.Load())
	}
	c.jobs = nil
}
