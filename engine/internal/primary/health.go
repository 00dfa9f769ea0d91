package primary

import (
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Health is what an operator should know of a spool.
type Health struct {
	// Refusal is why it takes no commands, or nil.
	Refusal  error
	Warnings []string
	// CheckpointRoom is the disk space that it keeps sends from taking.
	CheckpointRoom int64
}

// Health never waits for the disk.
func (p *Primary) Health() Health {
	p.mu.Lock()
	defer p.mu.Unlock()
	health := Health{Refusal: p.refusal, CheckpointRoom: p.checkpointRoom()}
	warn := func(format string, args ...any) {
		health.Warnings = append(health.Warnings, fmt.Sprintf(format, args...))
	}
	if skew := p.stamps.skew(); skew.Abs() > state.LeapBound {
		warn("the wall clock is off the spool's own by %s; leases, delays and retention keep to the spool's", skew.Round(time.Second))
	}
	if until := p.state.RetentionHeldUntil(); until > p.stamps.now() {
		warn("the clock leapt forward across a restart, so nothing expires until %s; to keep old messages, raise their retention before then", until.Time().Format(time.RFC3339))
	}
	if count := p.state.Gauges().ByState[event.Unavailable]; count > 0 {
		warn("the payloads of %d messages cannot be read", count)
	}
	return health
}
