package replica

import (
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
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
	health := Health{Trouble: r.trouble, CheckpointRoom: r.maintenance.checkpointRoom()}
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
	health.Warnings = append(health.Warnings, r.clockStatus().warnings()...)
	if count := r.state.Gauges().ByState[event.Unavailable]; count > 0 {
		warn("the payloads of %d messages cannot be read", count)
	}
	return health
}

func (c ClockStatus) warnings() (warnings []string) {
	const remedy = "correct the clock or, if it is right, run `bobbin clock confirm`"
	switch {
	case c.Waiting && c.Until.IsZero():
		warnings = append(warnings, fmt.Sprintf("the clock leapt forward by %.1f days, so nothing expires; %s", c.Leap.Hours()/24, remedy))
	case c.Waiting:
		warnings = append(warnings, fmt.Sprintf("the clock leapt forward, so nothing expires until %s; if it is wrong, correct it before then", c.Until.Format(time.RFC3339)))
	}
	switch {
	case c.Skew > 0:
		warnings = append(warnings, fmt.Sprintf("the clock is %s ahead of the spool's stamps, which do not follow it; %s", c.Skew, remedy))
	case c.Skew < 0:
		warnings = append(warnings, fmt.Sprintf("the clock is %s behind the spool's stamps, which do not follow it; %s", -c.Skew, remedy))
	}
	return warnings
}

// Status is a replica's part in its group. It crosses the network as JSON.
type Status struct {
	Primary bool
	// Committed is the last entry that it has applied.
	Committed uint64
	// Membership keeps the name by which nodes of format 1 send it.
	Membership consensus.Membership `json:"Roster"`
	// The rest is known only to the primary, and is as of its last tick.
	Degraded bool
	Members  []consensus.MemberStatus
}

// Status never waits for the disk.
func (r *Replica) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}
