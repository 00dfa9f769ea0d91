package engine

import "github.com/bobbin-queue/bobbin/engine/settings"

// Package settings declares these, and gives the meaning and range of each field.
type (
	// Settings are the rules of one queue.
	Settings = settings.Settings
	// RateLimit is a token bucket on a queue's deliveries.
	RateLimit = settings.RateLimit
	// Backoff delays a message before each retry.
	Backoff = settings.Backoff
	// DeadLetter moves a message to another queue after its last attempt.
	DeadLetter = settings.DeadLetter
	// Push has a server post each of a queue's messages to a URL.
	Push = settings.Push
)

// DefaultSettings returns the settings of a queue that chooses none.
func DefaultSettings() Settings { return settings.Default() }
