package event

import "github.com/bobbin-queue/bobbin/engine/internal/wire"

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
type QueueDeleted struct {
	QueueID
	// Messages is how many it held, or nil before Format2.
	Messages *int64
}

func (*QueueDeleted) kind() kind { return kindQueueDeleted }
func (e *QueueDeleted) code(c *wire.Codec) {
	counted := e.Messages != nil
	c.Flags(&counted)
	wire.Uint(c, &e.QueueID)
	if counted {
		codeRemoved(c, &e.Messages)
	}
}

func codeRemoved(c *wire.Codec, messages **int64) {
	if c.Decoding() {
		*messages = new(int64)
	}
	wire.Int(c, *messages)
}

// Purged removes a queue's messages: all of them with its dedup keys, or all
// but the pending ones.
type Purged struct {
	QueueID
	KeepPending bool
	// Messages is how many it removes, or nil before Format2.
	Messages *int64
}

func (*Purged) kind() kind { return kindPurged }
func (e *Purged) code(c *wire.Codec) {
	counted := e.Messages != nil
	c.Flags(&e.KeepPending, &counted)
	wire.Uint(c, &e.QueueID)
	if counted {
		codeRemoved(c, &e.Messages)
	}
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
	RedriveLeftDuplicates // since Format2
	redriveStatusCount
)

func (s *RedriveStatus) code(c *wire.Codec) {
	wire.Uint(c, s)
	if *s >= redriveStatusCount {
		c.Unknown("redrive status", uint64(*s))
	}
}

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
	// Error, unless it is empty, has the task move only the messages whose last error
	// contains it. It needs Format2.
	Error string
	// Left, unless it is RedriveRunning, says why the task has passed over a message,
	// and is the status that it will end with. It needs Format2.
	Left RedriveStatus
	// After is the last message that the task need not look at again. It is 0 unless Error or Left is set.
	After Seq
}

// Code codes the task.
func (r *Redrive) Code(c *wire.Codec) {
	hasThrough, selective := r.Through != 0, r.Error != "" || r.Left != RedriveRunning
	c.Flags(&hasThrough, &selective)
	wire.Int(c, &r.StartedAt)
	c.String(&r.Destination)
	wire.Int(c, &r.PerSecond)
	r.Status.code(c)
	wire.Int(c, &r.Moved)
	wire.Int(c, &r.Total)
	wire.Delta(c, &r.NextAt, r.StartedAt)
	if hasThrough {
		wire.Uint(c, &r.Through)
	}
	if selective {
		r.Left.code(c)
		c.String(&r.Error)
		wire.Uint(c, &r.After)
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
