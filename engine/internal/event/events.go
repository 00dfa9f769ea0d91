package event

import "github.com/bobbin-queue/bobbin/engine/internal/wire"

// Event is one recorded fact. Its encoding is its kind, its flags and its fields.
type Event interface {
	// Target returns the queue that the event concerns, or 0 for the spool.
	Target() QueueID
	kind() kind
	code(*wire.Codec)
}

type kind uint8

// The numbers are stored.
const (
	kindStamped kind = iota + 1
	kindEpochStarted
	kindRetentionHeld
	kindQueueCreated
	kindQueueUpdated
	kindQueueDraining
	kindQueueDeleted
	kindSent
	kindLeased
	kindRenewed
	kindMatured
	kindChanged
	kindRemoved
	kindKeyRemembered
	kindKeysForgotten
	kindClaimed
	kindExtended
	kindDeadLettered
	kindPurged
	kindRedriveChanged
	kindTimelineChanged
	kindScheduleSet
	kindScheduleAdvanced
	kindScheduleDeleted
	kindSubscriptionSet
	kindSubscriptionDeleted
	kindReplayAdvanced
	kindProgressSaved
	kindRecordsRestored
)

var blank = map[kind]func() Event{
	kindStamped:          func() Event { return new(Stamped) },
	kindEpochStarted:     func() Event { return new(EpochStarted) },
	kindRetentionHeld:    func() Event { return new(RetentionHeld) },
	kindQueueCreated:     func() Event { return new(QueueCreated) },
	kindQueueUpdated:     func() Event { return new(QueueUpdated) },
	kindQueueDraining:    func() Event { return new(QueueDraining) },
	kindQueueDeleted:     func() Event { return new(QueueDeleted) },
	kindSent:             func() Event { return new(Sent) },
	kindLeased:           func() Event { return new(Leased) },
	kindRenewed:          func() Event { return new(Renewed) },
	kindMatured:          func() Event { return new(Matured) },
	kindChanged:          func() Event { return new(Changed) },
	kindRemoved:          func() Event { return new(Removed) },
	kindKeyRemembered:    func() Event { return new(KeyRemembered) },
	kindKeysForgotten:    func() Event { return new(KeysForgotten) },
	kindClaimed:          func() Event { return new(Claimed) },
	kindExtended:         func() Event { return new(Extended) },
	kindDeadLettered:     func() Event { return new(DeadLettered) },
	kindPurged:           func() Event { return new(Purged) },
	kindRedriveChanged:   func() Event { return new(RedriveChanged) },
	kindTimelineChanged:  func() Event { return new(TimelineChanged) },
	kindScheduleSet:      func() Event { return new(ScheduleSet) },
	kindScheduleAdvanced: func() Event { return new(ScheduleAdvanced) },
	kindScheduleDeleted:  func() Event { return new(ScheduleDeleted) },

	kindSubscriptionSet:     func() Event { return new(SubscriptionSet) },
	kindSubscriptionDeleted: func() Event { return new(SubscriptionDeleted) },
	kindReplayAdvanced:      func() Event { return new(ReplayAdvanced) },
	kindProgressSaved:       func() Event { return new(ProgressSaved) },
	kindRecordsRestored:     func() Event { return new(RecordsRestored) },
}

type onSpool struct{}

func (onSpool) Target() QueueID { return 0 }

// Target implements Event for the events that embed a QueueID.
func (id QueueID) Target() QueueID { return id }

// Stamped gives the time of the events after it. Stamps never decrease.
type Stamped struct {
	onSpool
	At Instant
}

func (*Stamped) kind() kind { return kindStamped }
func (e *Stamped) code(c *wire.Codec) {
	c.Flags()
	wire.Int(c, &e.At)
}

// Identity is what sets a spool apart from every other.
type Identity struct {
	SpoolID  [16]byte
	TokenKey [16]byte
}

// Code codes the identity.
func (id *Identity) Code(c *wire.Codec) {
	c.Fixed(id.SpoolID[:])
	c.Fixed(id.TokenKey[:])
}

// EpochStarted opens a spool's log, and follows any loss of its tail, so that
// no message id or token can be issued twice.
type EpochStarted struct {
	onSpool
	Epoch uint32
	Identity
}

func (*EpochStarted) kind() kind { return kindEpochStarted }
func (e *EpochStarted) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.Epoch)
	e.Code(c)
}

// RetentionHeld suspends expiry by retention after a leap of the clock.
type RetentionHeld struct {
	onSpool
	Until Instant
}

func (*RetentionHeld) kind() kind { return kindRetentionHeld }
func (e *RetentionHeld) code(c *wire.Codec) {
	c.Flags()
	wire.Int(c, &e.Until)
}
