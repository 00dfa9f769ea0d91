// Package memory holds a process within one limit on its memory.
//
// The buffers whose size clients choose each get a share of the limit. What
// remains is for the index of stored messages, which only sends can grow, so
// sends are refused while the heap is nearly at the limit.
package memory

import (
	"sync/atomic"
)

const (
	// MinBytes is the least limit that has room for the largest request and its reply.
	MinBytes = 128 << 20
	// ampleBytes is the limit from which buffers have their full size.
	ampleBytes = 2 << 30

	// minSendBytes has room for the largest send.
	minSendBytes = 24 << 20
	// connectionBytes is a little more than a busy connection takes.
	connectionBytes = 100 << 10
)

// Limit is the memory that a process may use. A nil Limit sets none, and gives
// buffers their full size. It is safe for concurrent use.
type Limit struct {
	bytes int64
	full  atomic.Bool
}

// NewLimit returns a limit of so many bytes, or with 0 one that sets none.
func NewLimit(bytes int64) *Limit { return &Limit{bytes: bytes} }

// Bytes is 0 if there is no limit.
func (l *Limit) Bytes() int64 {
	if l == nil {
		return 0
	}
	return l.bytes
}

// shared returns the total of which each kind of buffer gets a fixed fraction.
func (l *Limit) shared() int64 {
	if l.Bytes() == 0 {
		return ampleBytes
	}
	return min(max(l.bytes, MinBytes), ampleBytes)
}

// ReplyBytes bounds the large replies that are being made or written: at most 512 MiB.
func (l *Limit) ReplyBytes() int { return int(l.shared() / 4) }

// UploadBytes bounds the large request bodies: at most 512 MiB.
func (l *Limit) UploadBytes() int { return int(l.shared() / 4) }

// SendBytes bounds a spool's sends that wait for the disk: at most 128 MiB.
func (l *Limit) SendBytes() int64 { return max(l.shared()/16, minSendBytes) }

// Connections returns how many client connections fit in the limit.
func (l *Limit) Connections() int { return int(l.shared() / connectionBytes) }

// Full reports whether the heap is too near the limit to store more messages.
// It is false unless Enforce is running.
func (l *Limit) Full() bool { return l != nil && l.full.Load() }
