package client

import "time"

// Spool describes a spool.
type Spool struct {
	Name       string `json:"name"`
	QueueCount int    `json:"queueCount"`
	Stats      Stats  `json:"stats"`
}

// Queue describes a queue.
type Queue struct {
	Name string `json:"name"`
	// UID is new each time the name is created.
	UID       string    `json:"uid"`
	CreatedAt time.Time `json:"createdAt"`
	// State is "active" or "draining".
	State    string   `json:"state"`
	Settings Settings `json:"settings"`
	Stats    Stats    `json:"stats"`
	// DeadLetter is zero unless SQS, Zaqar or the configuration has set one.
	DeadLetter DeadLetter `json:"deadLetter,omitzero"`
}

// Settings are a queue's. A nil field takes its default in CreateQueue, and
// keeps its value in UpdateQueue. The native API's reference gives the ranges.
type Settings struct {
	// LeaseTimeoutSeconds is 300 by default, and 0 for no timeout.
	LeaseTimeoutSeconds *int `json:"leaseTimeoutSeconds,omitzero"`
	// MaxRetries is 10 by default.
	MaxRetries *int `json:"maxRetries,omitzero"`
	// DedupWindowSeconds is 0 by default, which refuses dedup keys.
	DedupWindowSeconds *int `json:"dedupWindowSeconds,omitzero"`
	// RetentionSeconds reads as 0 while the queue follows its plan.
	RetentionSeconds *int `json:"retentionSeconds,omitzero"`
	// EffectiveRetentionSeconds is read-only, and 0 if messages are kept for ever.
	EffectiveRetentionSeconds int        `json:"effectiveRetentionSeconds"`
	RecvRateLimit             *RateLimit `json:"recvRateLimit,omitzero"`
	RetryBackoff              *Backoff   `json:"retryBackoff,omitzero"`
	// FIFO is fixed when the queue is made.
	FIFO *bool `json:"fifo,omitzero"`
}

func (s Settings) leaseTimeout() time.Duration {
	if s.LeaseTimeoutSeconds == nil {
		return 0
	}
	return time.Duration(*s.LeaseTimeoutSeconds) * time.Second
}

func (s Settings) isFIFO() bool { return s.FIFO != nil && *s.FIFO }

func (s Settings) hasBackoff() bool { return s.RetryBackoff != nil && *s.RetryBackoff != Backoff{} }

// RateLimit is a token bucket on a queue's deliveries. The zero value is no limit.
type RateLimit struct {
	IntervalMicros int64 `json:"intervalMicros"`
	Burst          int   `json:"burst"`
}

// Backoff delays a message after a nack or a timeout, doubling with each
// retry. The zero value is no delay.
type Backoff struct {
	InitialSeconds int `json:"initialSeconds"`
	MaxSeconds     int `json:"maxSeconds"`
}

// Stats describe a queue or a spool. The fields that end in Total count from
// StartedAt, and the others measure what is stored at SampledAt.
type Stats struct {
	StartedAt       time.Time `json:"startedAt"`
	SampledAt       time.Time `json:"sampledAt"`
	OldestVisibleAt time.Time `json:"oldestVisibleAt,omitzero"`

	Total       int64 `json:"total"`
	DataBytes   int64 `json:"dataBytes"`
	Delayed     int64 `json:"delayed"`
	Visible     int64 `json:"visible"`
	Pending     int64 `json:"pending"`
	Failed      int64 `json:"failed"`
	Unavailable int64 `json:"unavailable"`

	AddedTotal     int64 `json:"addedTotal"`
	AckedTotal     int64 `json:"ackedTotal"`
	NackedTotal    int64 `json:"nackedTotal"`
	ReleasedTotal  int64 `json:"releasedTotal"`
	FailedTotal    int64 `json:"failedTotal"`
	DiscardedTotal int64 `json:"discardedTotal"`
	ExpiredTotal   int64 `json:"expiredTotal"`
}

// MessageInfo describes a stored message. A time is zero where it does not apply.
type MessageInfo struct {
	ID string `json:"id"`
	// State is "delayed", "visible", "pending", "failed" or "unavailable".
	State          string    `json:"state"`
	Retries        int       `json:"retries"`
	Group          string    `json:"group,omitzero"`
	CreatedAt      time.Time `json:"createdAt"`
	VisibleAt      time.Time `json:"visibleAt,omitzero"`
	LeaseExpiresAt time.Time `json:"leaseExpiresAt,omitzero"`
	ExpiresAt      time.Time `json:"expiresAt,omitzero"`
	// Handle is for Inspect, Recover and DiscardByHandle.
	Handle string `json:"handle,omitzero"`
}

// Page is part of a listing.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next is the After of the following page, or empty on the last.
	Next string `json:"next,omitzero"`
}

// AckResult is the answer to AckBatch.
type AckResult struct {
	Acked int `json:"acked"`
	// Stale lists the places of the leases that had already ended.
	Stale []int `json:"stale"`
}
