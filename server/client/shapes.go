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
	// DeadLetter repeats Settings.DeadLetter, and is zero if the queue has no such rule.
	DeadLetter DeadLetter `json:"deadLetter,omitzero"`
}

func (s Settings) leaseTimeout() time.Duration {
	if s.LeaseTimeoutSeconds == nil {
		return 0
	}
	return time.Duration(*s.LeaseTimeoutSeconds) * time.Second
}

// PayloadLimit returns the most bytes that a message may have, on a queue with these settings.
func (s Settings) PayloadLimit() int {
	if s.MaxMessageBytes == nil || *s.MaxMessageBytes == 0 {
		return usualPayloadBytes
	}
	return *s.MaxMessageBytes
}

func (s Settings) isFIFO() bool { return s.FIFO != nil && *s.FIFO }

func (s Settings) hasBackoff() bool { return s.RetryBackoff != nil && *s.RetryBackoff != Backoff{} }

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
	// SQSMessageID is the same id as SQS spells it.
	SQSMessageID string `json:"sqsMessageId"`
	// State is "delayed", "visible", "pending", "failed" or "unavailable".
	State          string    `json:"state"`
	Retries        int       `json:"retries"`
	Group          string    `json:"group,omitzero"`
	CreatedAt      time.Time `json:"createdAt"`
	VisibleAt      time.Time `json:"visibleAt,omitzero"`
	LeaseExpiresAt time.Time `json:"leaseExpiresAt,omitzero"`
	ExpiresAt      time.Time `json:"expiresAt,omitzero"`
	Priority       int       `json:"priority,omitzero"`
	UniqueKey      string    `json:"uniqueKey,omitzero"`
	// LastError is that of the latest attempt that gave one.
	LastError string `json:"lastError,omitzero"`
	// Headers are stored with the payload, so a listing has them only if its query asks.
	Headers     Headers     `json:"headers,omitempty"`
	HeaderTypes HeaderTypes `json:"headerTypes,omitempty"`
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
