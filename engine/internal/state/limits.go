package state

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// The bounds that hold whatever API a request came through. A front end may
// have tighter ones of its own.
const (
	MaxPayloadBytes = 2 << 20
	// maxStoredBytes leaves room for a notice.
	maxStoredBytes    = 2 * MaxPayloadBytes
	MaxBatchMessages  = 1000
	MaxSendMessages   = 50_000 // Zaqar bounds a post by its size alone.
	MaxBatchBytes     = 16 << 20
	MaxPageSize       = 1000
	MaxWait           = 20 * time.Second
	maxDelay          = settings.MaxDelay
	MaxDeliveryLead   = 366 * 24 * time.Hour
	maxErrorFilter    = 1024
	maxKeyLength      = 128
	maxRememberedKeys = 20_000_000
	idempotencyWindow = 300 * time.Second
	maxProperties     = 1000
	maxPropertyBytes  = 2 << 20
	MaxCoolDown       = time.Minute

	maxVisibility = 12 * time.Hour
	repeatWindow  = 300 * time.Second
	maxRedrives   = 100
	keptRedrives  = 10

	year           = 365 * 24 * time.Hour
	maxDedupWindow = settings.MaxDedupWindow
	maxRetention   = 100 * year
	maxSpan        = maxRetention / 2 // so that a claim and its grace fit in 32 bits of seconds
)

func outside[T int | time.Duration](value, low, high T) bool { return value < low || value > high }

func seconds(d time.Duration) int64 { return int64(d / time.Second) }

func (d *Decision) checkConfig(config event.Config) error {
	if err := d.Require(config.Format(), "one of these settings"); err != nil {
		return err
	}
	if len(config.Properties) > maxProperties || sizeOf(config.Properties) > maxPropertyBytes {
		return fault.New(fault.Invalid, "a queue has at most %d tags and other properties, of %d bytes together (fixed bound, scope: queue)", maxProperties, maxPropertyBytes)
	}
	return config.Validate()
}

func sizeOf(properties map[string]string) (bytes int) {
	for key, value := range properties {
		bytes += len(key) + len(value)
	}
	return bytes
}

// CheckSpan refuses a lifetime, a visibility timeout or the length of a claim, that is out of range.
func CheckSpan(what string, span time.Duration) error {
	if outside(span, 0, maxSpan) {
		return fault.New(fault.Invalid, "the %s must be 0 to %d seconds, which is 50 years (fixed bound, scope: message)", what, seconds(maxSpan))
	}
	return nil
}

// WholeSeconds converts a duration to seconds, rounding up.
func WholeSeconds(d time.Duration) uint32 { return uint32(seconds(d + time.Second - 1)) }

// WholeMillis converts a duration to milliseconds, rounding up.
func WholeMillis(d time.Duration) uint32 {
	return uint32((d + time.Millisecond - 1) / time.Millisecond)
}

// CheckDelay refuses a delay that is out of range.
func CheckDelay(delay time.Duration) error {
	if outside(delay, 0, maxDelay) {
		return fault.New(fault.Invalid, "the delay must be 0 to %d seconds, which is 168h (fixed bound, scope: message)", seconds(maxDelay))
	}
	return nil
}

// CheckDedupWindow refuses a message's own dedup window that is out of range.
func CheckDedupWindow(window time.Duration) error {
	if outside(window, 0, maxDedupWindow) {
		return fault.New(fault.Invalid, "the dedup window must be 0 to %d seconds (fixed bound, scope: message)", seconds(maxDedupWindow))
	}
	return nil
}

// CheckKey refuses a key of any kind, or a group, that is not short,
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
