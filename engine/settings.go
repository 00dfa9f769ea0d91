package engine

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Settings are the rules of one queue.
type Settings struct {
	// LeaseTimeout is how long a receiver has to settle a message: up to a
	// year, 5 minutes by default. With 0 a lease lasts until the next restart.
	LeaseTimeout time.Duration
	// MaxRetries is how many nacks and timeouts a message survives before it
	// fails: up to 65,535, 10 by default.
	MaxRetries int
	// DedupWindow is how long a dedup key is remembered: up to 5 minutes. With
	// 0, the default, keys are refused. Changing it forgets all keys, except on
	// a FIFO queue, where each runs out at its own time.
	DedupWindow time.Duration
	// Retention is how long a message is kept after it first became visible:
	// at least a minute, or 0 to follow the plan.
	Retention time.Duration
	// Delay is given to each message that is sent with none: up to a week.
	Delay      time.Duration
	RateLimit  RateLimit
	Backoff    Backoff
	DeadLetter DeadLetter
	// DedupPerGroup makes a dedup key count only within its message's group.
	DedupPerGroup bool
	// FIFO delivers each group in order, one receiver at a time. Otherwise
	// groups are tenants, served fairly. It is fixed when the queue is made.
	FIFO bool
}

// RateLimit is a token bucket on a queue's deliveries. The zero value is no limit.
type RateLimit struct {
	// Interval is the time to earn one delivery, 10 ms at least.
	Interval time.Duration
	Burst    int
}

// Backoff delays a message after a nack or a timeout. The delay doubles with
// each retry from Initial to Max, less up to a quarter of jitter. The zero
// value is no delay.
type Backoff struct{ Initial, Max time.Duration }

// DeadLetter moves a message that has had MaxHolds holds to another queue, in
// place of its next one. It keeps its id and its count. Ordinary leases neither
// count nor move anything. The zero value is off.
type DeadLetter struct {
	Queue    string
	MaxHolds int
	// TTL, unless it is 0, becomes the message's, from the move.
	TTL time.Duration
	// Create makes the queue when it is needed, and makes it FIFO if this one is.
	// Otherwise, while it is missing, messages stay and are delivered.
	Create bool
}

// Validate reports the first setting that is out of range under every plan.
func (s Settings) Validate() error { return state.CheckSettings(s.stored()) }

func (s Settings) stored() event.Settings {
	return event.Settings{
		LeaseTimeout:   s.LeaseTimeout,
		MaxRetries:     s.MaxRetries,
		DedupWindow:    s.DedupWindow,
		Retention:      s.Retention,
		RateInterval:   s.RateLimit.Interval,
		RateBurst:      s.RateLimit.Burst,
		BackoffInitial: s.Backoff.Initial,
		BackoffMax:     s.Backoff.Max,
		FIFO:           s.FIFO,
		Delay:          s.Delay,
		DeadLetter:     event.DeadLetter(s.DeadLetter),
		DedupPerGroup:  s.DedupPerGroup,
	}
}

func newSettings(s event.Settings) Settings {
	return Settings{
		LeaseTimeout:  s.LeaseTimeout,
		MaxRetries:    s.MaxRetries,
		DedupWindow:   s.DedupWindow,
		Retention:     s.Retention,
		RateLimit:     RateLimit{Interval: s.RateInterval, Burst: s.RateBurst},
		Backoff:       Backoff{Initial: s.BackoffInitial, Max: s.BackoffMax},
		FIFO:          s.FIFO,
		Delay:         s.Delay,
		DeadLetter:    DeadLetter(s.DeadLetter),
		DedupPerGroup: s.DedupPerGroup,
	}
}

// DefaultSettings returns the settings of a queue that chooses none.
func DefaultSettings() Settings { return newSettings(state.DefaultSettings) }
