package event

import (
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// Settings are a queue's. Config.Code gives their stored form.
type Settings = settings.Settings

// Config is all that can be set on a queue. Its map is never changed, only replaced.
type Config struct {
	Settings
	Properties map[string]string
}

// Code codes the config.
func (s *Config) Code(c *wire.Codec) {
	c.Flags(&s.FIFO, &s.DedupPerGroup, &s.DeadLetter.Create)
	wire.Int(c, &s.LeaseTimeout)
	wire.Int(c, &s.MaxRetries)
	wire.Int(c, &s.DedupWindow)
	wire.Int(c, &s.Retention)
	wire.Int(c, &s.Delay)
	wire.Int(c, &s.RateLimit.Interval)
	wire.Int(c, &s.RateLimit.Burst)
	wire.Int(c, &s.Backoff.Initial)
	wire.Int(c, &s.Backoff.Max)
	c.String(&s.DeadLetter.Queue)
	wire.Int(c, &s.DeadLetter.MaxAttempts)
	wire.Int(c, &s.DeadLetter.TTL)

	keys := slices.Sorted(maps.Keys(s.Properties))
	wire.Count(c, &keys)
	if c.Decoding() && len(keys) > 0 {
		s.Properties = make(map[string]string, len(keys))
	}
	for _, key := range keys {
		value := s.Properties[key]
		c.String(&key)
		c.String(&value)
		if c.Decoding() {
			s.Properties[key] = value
		}
	}
}

// QueueCreated makes an empty queue.
type QueueCreated struct {
	QueueID
	Name   string
	Config Config
}

func (*QueueCreated) kind() kind { return kindQueueCreated }
func (e *QueueCreated) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	c.String(&e.Name)
	e.Config.Code(c)
}

// QueueUpdated replaces a queue's config.
type QueueUpdated struct {
	QueueID
	Config          Config
	ForgetDedupKeys bool
	RefillBucket    bool
}

func (*QueueUpdated) kind() kind { return kindQueueUpdated }
func (e *QueueUpdated) code(c *wire.Codec) {
	c.Flags(&e.ForgetDedupKeys, &e.RefillBucket)
	wire.Uint(c, &e.QueueID)
	e.Config.Code(c)
}

// QueueDraining closes a queue to new messages.
type QueueDraining struct{ QueueID }

func (*QueueDraining) kind() kind { return kindQueueDraining }
func (e *QueueDraining) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
}

// QueueDeleted removes a queue with all that it holds.
type QueueDeleted struct{ QueueID }

func (*QueueDeleted) kind() kind { return kindQueueDeleted }
func (e *QueueDeleted) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
}

// Purged removes a queue's messages: all of them with its dedup keys, or all
// but the pending ones.
type Purged struct {
	QueueID
	KeepPending bool
}

func (*Purged) kind() kind { return kindPurged }
func (e *Purged) code(c *wire.Codec) {
	c.Flags(&e.KeepPending)
	wire.Uint(c, &e.QueueID)
}

// RedriveStatus is how far a Redrive has come.
type RedriveStatus uint8

// The numbers are stored.
const (
	RedriveRunning RedriveStatus = iota
	RedriveCompleted
	RedriveCancelled
	RedriveLostDestination
	RedriveUnknownOrigin
	RedriveLeftFailed     // since Format2
	RedriveLeftUnreadable // since Format2
	redriveStatusCount
)

// Redrive is a task that sends a queue's messages again, elsewhere.
type Redrive struct {
	// StartedAt also names it within its queue.
	StartedAt Instant
	// Destination is empty to send each dead letter back where it came from.
	Destination  string
	PerSecond    int
	Status       RedriveStatus
	Moved, Total int64
	NextAt       Instant
	// Through is the spool's last message at the start: the task moves none that
	// was sent later. A task that began before Format2 has 0, and stops at Total.
	Through Seq
}

// Code codes the task.
func (r *Redrive) Code(c *wire.Codec) {
	hasThrough := r.Through != 0
	c.Flags(&hasThrough)
	wire.Int(c, &r.StartedAt)
	c.String(&r.Destination)
	wire.Int(c, &r.PerSecond)
	wire.Uint(c, &r.Status)
	if r.Status >= redriveStatusCount {
		c.Unknown("redrive status", uint64(r.Status))
	}
	wire.Int(c, &r.Moved)
	wire.Int(c, &r.Total)
	wire.Delta(c, &r.NextAt, r.StartedAt)
	if hasThrough {
		wire.Uint(c, &r.Through)
	}
}

// RedriveChanged starts a task, or replaces the queue's latest.
type RedriveChanged struct {
	QueueID
	Redrive Redrive
}

func (*RedriveChanged) kind() kind { return kindRedriveChanged }
func (e *RedriveChanged) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	e.Redrive.Code(c)
}
