// Package event defines the facts that a spool records, and their encoding.
//
// An event states an outcome, never a request: whatever was chosen when it was
// decided is written in it, so replay needs no clock and no policy.
//
// The encoding is a promise: every later release reads what this one writes, with
// the same meaning. Each Code method both encodes and decodes, as its wire.Codec
// says, so a layout is written once. docs/storage.md says how a layout may grow.
package event

import (
	"crypto/sha256"
	"math"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Seq numbers a spool's messages in send order, from 1.
type Seq uint64

// QueueID numbers a spool's queues from 1. A name made again gets a new one.
type QueueID uint64

// ClaimID names a claim within its queue. It is never 0.
type ClaimID uint64

// Key is a dedup or idempotency key: the first half of its SHA-256.
type Key [16]byte

// KeyOf hashes a key.
func KeyOf(text string) Key {
	sum := sha256.Sum256([]byte(text))
	return Key(sum[:len(Key{})])
}

// Instant is a stamp, in microseconds since 1970.
type Instant int64

// Never is later than every other Instant.
const Never Instant = math.MaxInt64

// Add rounds up, so that nothing comes due early.
func (t Instant) Add(d time.Duration) Instant {
	if t == Never {
		return Never
	}
	return t + Instant((d+time.Microsecond-1)/time.Microsecond)
}

// Sub returns the time from earlier to t.
func (t Instant) Sub(earlier Instant) time.Duration {
	return time.Duration(t-earlier) * time.Microsecond
}

// Time converts to UTC. Never becomes the zero Time.
func (t Instant) Time() time.Time {
	if t == Never {
		return time.Time{}
	}
	return time.UnixMicro(int64(t)).UTC()
}

// State is where a message stands in its life.
type State uint8

// The numbers are stored.
const (
	Absent State = iota
	Delayed
	Visible
	Pending
	Failed
	Unavailable
	StateCount
)

// Code codes a stored message's state.
func (s *State) Code(c *wire.Codec) {
	wire.Uint(c, s)
	if c.Decoding() && (*s == Absent || *s >= StateCount) {
		c.Unknown("message state", uint64(*s))
	}
}

// Cause says why a message changed state or left.
type Cause uint8

// The numbers are stored.
const (
	ByAck Cause = iota + 1
	ByDiscard
	ByRetention
	ByNack
	ByLeaseTimeout
	ByRelease
	ByFail
	ByRecover
	ByTakeover
	ByUnreadable
	ByReadable
	ByVisibilityChange
	ByRedrive
	ByPurge
	ByDeadLetter
	ByRepeatedReceive
	ByGivingUp // since Format2
	causeCount
)

func (cause *Cause) code(c *wire.Codec) {
	wire.Uint(c, cause)
	if c.Decoding() && (*cause == 0 || *cause >= causeCount) {
		c.Unknown("cause", uint64(*cause))
	}
}

// Bucket is a receive rate limit's token bucket. The zero Bucket is full.
type Bucket struct {
	Tokens   int
	FilledAt Instant
}

// Code codes the bucket.
func (b *Bucket) Code(c *wire.Codec) {
	wire.Int(c, &b.Tokens)
	wire.Int(c, &b.FilledAt)
}

// Run is consecutive messages in the answer to a send.
type Run struct {
	First Seq
	Count uint16
	// Duplicate marks messages that an earlier send had stored.
	Duplicate bool
}

// Code codes the run.
func (r *Run) Code(c *wire.Codec) {
	c.Flags(&r.Duplicate)
	wire.Uint(c, &r.First)
	wire.Uint(c, &r.Count)
}

// Claim is the messages of one receive, under one id. A message belongs to it until
// that delivery ends.
type Claim struct {
	ID           ClaimID
	Seqs         []Seq
	Since, Until Instant
}

// Code codes the claim.
func (claim *Claim) Code(c *wire.Codec) {
	wire.Uint(c, &claim.ID)
	codeSeqs(c, &claim.Seqs)
	wire.Int(c, &claim.Since)
	wire.Delta(c, &claim.Until, claim.Since)
}

// PayloadRef names a payload in the same way on every replica. Each node keeps its
// own map from these to places on its disk.
type PayloadRef struct {
	Seq Seq
	// Start is the sum of the sizes of all earlier payloads, modulo 2^32. With
	// Seq it gives the payload's distance from any other in the same entry.
	Start uint32
	Size  uint32
}
