package replica

import (
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Health is what an operator should know of a replica.
type Health struct {
	// Trouble is why it could not serve even as the primary, or nil.
	Trouble  error
	Warnings []string
	// CheckpointRoom is the disk space that it keeps sends from taking.
	CheckpointRoom int64
}

// Health never waits for the disk.
func (r *Replica) Health() Health {
	r.mu.Lock()
	defer r.mu.Unlock()
	health := Health{Trouble: r.trouble, CheckpointRoom: r.checkpointRoom()}
	if r.history != nil {
		health.Warnings = r.history.Warnings()
	}
	if !r.status.Primary {
		return health
	}
	warn := func(format string, args ...any) {
		health.Warnings = append(health.Warnings, fmt.Sprintf(format, args...))
	}
	if r.status.Degraded {
		warn("it is down to one copy")
	}
	if skew := r.stamps.skew(); skew.Abs() > state.LeapBound {
		warn("the wall clock is off the spool's own by %s; leases, delays and retention keep to the spool's", skew.Round(time.Second))
	}
	if until := r.state.RetentionHeldUntil(); until > r.stamps.now() {
		warn("the clock leapt forward across a restart, so nothing expires until %s; to keep old messages, raise their retention before then", until.Time().Format(time.RFC3339))
	}
	if count := r.state.Gauges().ByState[event.Unavailable]; count > 0 {
		warn("the payloads of %d messages cannot be read", count)
	}
	return health
}

// Status is a replica's part in its group.
type Status struct {
	Primary bool
	// Committed is the last entry that it has applied.
	Committed uint64
	Roster    consensus.Roster
	// The rest is known only to the primary, and is as of its last tick.
	Degraded bool
	Members  []consensus.Standing
}

// Status never waits for the disk.
func (r *Replica) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}
