package state

import (
	"math"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// The bounds that hold whatever API a request came through. A front end may
// have tighter ones of its own.
const (
	MaxPayloadBytes   = 2 << 20
	MaxBatchMessages  = 1000
	MaxBatchBytes     = 16 << 20
	MaxPageSize       = 1000
	MaxWait           = 20 * time.Second
	maxDelay          = 7 * 24 * time.Hour
	maxQueueName      = 80
	maxKeyLength      = 128
	maxRememberedKeys = 20_000_000
	idempotencyWindow = 300 * time.Second

	year            = 365 * 24 * time.Hour
	maxLeaseTimeout = year
	maxDedupWindow  = 300 * time.Second
	minRetention    = time.Minute
	maxRetention    = 100 * year
	minRateInterval = 10 * time.Millisecond
	maxRateInterval = year
	maxRateBurst    = math.MaxInt32
)

// DefaultSettings are a new queue's.
var DefaultSettings = event.Settings{LeaseTimeout: 5 * time.Minute, MaxRetries: 10}

func outside[T int | time.Duration](value, low, high T) bool { return value < low || value > high }

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

// CheckSettings refuses settings that no plan allows.
func CheckSettings(s event.Settings) error {
	const scope = " (fixed bound, scope: queue)"
	limited, backsOff := s.RateInterval != 0 || s.RateBurst != 0, s.BackoffInitial != 0 || s.BackoffMax != 0
	switch {
	case outside(s.LeaseTimeout, 0, maxLeaseTimeout):
		return fault.New(fault.Invalid, "the lease timeout must be 0 to %d seconds, which is a year"+scope, seconds(maxLeaseTimeout))
	case outside(s.MaxRetries, 0, math.MaxUint16):
		return fault.New(fault.Invalid, "max retries must be 0 to %d"+scope, math.MaxUint16)
	case outside(s.DedupWindow, 0, maxDedupWindow):
		return fault.New(fault.Invalid, "the dedup window must be 0 to %d seconds"+scope, seconds(maxDedupWindow))
	case s.Retention != 0 && s.Retention < minRetention:
		return fault.New(fault.Invalid, "retention must be at least %d seconds"+scope, seconds(minRetention))
	case limited && outside(s.RateInterval, minRateInterval, maxRateInterval):
		return fault.New(fault.Invalid, "the receive rate limit's interval must be from %d microseconds, which is 100 messages a second, to a year"+scope,
			minRateInterval.Microseconds())
	case limited && outside(s.RateBurst, 1, maxRateBurst):
		return fault.New(fault.Invalid, "the receive rate limit's burst must be 1 to %d"+scope, maxRateBurst)
	case backsOff && (s.BackoffInitial <= 0 || outside(s.BackoffMax, s.BackoffInitial, maxDelay)):
		return fault.New(fault.Invalid, "retry backoff needs an initial delay above 0, and a maximum from that to %d seconds"+scope, seconds(maxDelay))
	}
	return nil
}

// CheckDelay refuses a delay that is out of range.
func CheckDelay(delay time.Duration) error {
	if outside(delay, 0, maxDelay) {
		return fault.New(fault.Invalid, "the delay must be 0 to %d seconds, which is 168h (fixed bound, scope: message)", seconds(maxDelay))
	}
	return nil
}

// CheckKey refuses a dedup key, idempotency key or group that is not short,
// printable ASCII. That also keeps it safe to put in a header.
func CheckKey(what, scope, key string) error {
	valid := !outside(len(key), 1, maxKeyLength)
	for i := 0; valid && i < len(key); i++ {
		valid = ' ' <= key[i] && key[i] <= '~'
	}
	if !valid {
		return fault.New(fault.Invalid, "the %s must be 1 to %d printable ASCII characters (fixed bound, scope: %s)", what, maxKeyLength, scope)
	}
	return nil
}
