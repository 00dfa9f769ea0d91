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
)

var blank = map[kind]func() Event{
	kindStamped:       func() Event { return new(Stamped) },
	kindEpochStarted:  func() Event { return new(EpochStarted) },
	kindRetentionHeld: func() Event { return new(RetentionHeld) },
	kindQueueCreated:  func() Event { return new(QueueCreated) },
	kindQueueUpdated:  func() Event { return new(QueueUpdated) },
	kindQueueDraining: func() Event { return new(QueueDraining) },
	kindQueueDeleted:  func() Event { return new(QueueDeleted) },
	kindSent:          func() Event { return new(Sent) },
	kindLeased:        func() Event { return new(Leased) },
	kindRenewed:       func() Event { return new(Renewed) },
	kindMatured:       func() Event { return new(Matured) },
	kindChanged:       func() Event { return new(Changed) },
	kindRemoved:       func() Event { return new(Removed) },
	kindKeyRemembered: func() Event { return new(KeyRemembered) },
	kindKeysForgotten: func() Event { return new(KeysForgotten) },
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

// QueueCreated makes an empty queue.
type QueueCreated struct {
	QueueID
	Name     string
	Settings Settings
}

func (*QueueCreated) kind() kind { return kindQueueCreated }
func (e *QueueCreated) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	c.String(&e.Name)
	e.Settings.Code(c)
}

// QueueUpdated replaces a queue's settings.
type QueueUpdated struct {
	QueueID
	Settings        Settings
	ForgetDedupKeys bool
	RefillBucket    bool
}

func (*QueueUpdated) kind() kind { return kindQueueUpdated }
func (e *QueueUpdated) code(c *wire.Codec) {
	c.Flags(&e.ForgetDedupKeys, &e.RefillBucket)
	wire.Uint(c, &e.QueueID)
	e.Settings.Code(c)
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

// Message is one message of a Sent event.
type Message struct {
	Size        uint32
	DelayMillis uint32
	Group       string
	// Payload goes to the entry's payload block, and is nil when decoded.
	Payload []byte
}

// Sent stores messages under consecutive numbers.
type Sent struct {
	QueueID
	// First and Start are those of the first message's PayloadRef.
	First    Seq
	Start    uint32
	Messages []Message
}

func (*Sent) kind() kind { return kindSent }
func (e *Sent) code(c *wire.Codec) {
	var delays, groups bool
	for i := range e.Messages {
		delays = delays || e.Messages[i].DelayMillis != 0
		groups = groups || e.Messages[i].Group != ""
	}
	c.Flags(&delays, &groups)
	wire.Uint(c, &e.QueueID)
	wire.Uint(c, &e.First)
	wire.Uint(c, &e.Start)
	wire.Count(c, &e.Messages)
	for i := range e.Messages {
		m := &e.Messages[i]
		wire.Uint(c, &m.Size)
		if delays {
			wire.Uint(c, &m.DelayMillis)
		}
		if groups {
			c.String(&m.Group)
		}
	}
}

func codeSeqs(c *wire.Codec, seqs *[]Seq) {
	wire.Count(c, seqs)
	var previous Seq
	for i := range *seqs {
		wire.Delta(c, &(*seqs)[i], previous)
		previous = (*seqs)[i]
	}
}

// Leased hands visible messages to one receiver.
type Leased struct {
	QueueID
	Seqs  []Seq
	Until Instant
	// Bucket is the queue's after this delivery, if it has a rate limit.
	Bucket Bucket
}

func (*Leased) kind() kind { return kindLeased }
func (e *Leased) code(c *wire.Codec) {
	limited := e.Bucket != Bucket{}
	c.Flags(&limited)
	wire.Uint(c, &e.QueueID)
	codeSeqs(c, &e.Seqs)
	wire.Int(c, &e.Until)
	if limited {
		e.Bucket.Code(c)
	}
}

// Renewed moves the end of a lease. Its tokens stay good.
type Renewed struct {
	QueueID
	Seq   Seq
	Until Instant
}

func (*Renewed) kind() kind { return kindRenewed }
func (e *Renewed) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	wire.Uint(c, &e.Seq)
	wire.Int(c, &e.Until)
}

// Matured makes messages visible whose delay is over. Their tokens stay good.
type Matured struct {
	QueueID
	Seqs []Seq
}

func (*Matured) kind() kind { return kindMatured }
func (e *Matured) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	codeSeqs(c, &e.Seqs)
}

// Changed puts messages in another state, and makes their tokens stale.
type Changed struct {
	QueueID
	Seqs  []Seq
	Cause Cause
	To    State
	// At is when the delay ends if To is Delayed, and else when the state began.
	At           Instant
	CountRetry   bool
	ResetRetries bool
}

func (*Changed) kind() kind { return kindChanged }
func (e *Changed) code(c *wire.Codec) {
	c.Flags(&e.CountRetry, &e.ResetRetries)
	wire.Uint(c, &e.QueueID)
	codeSeqs(c, &e.Seqs)
	e.Cause.code(c)
	e.To.Code(c)
	wire.Int(c, &e.At)
}

// Removed takes messages out for good: acked, discarded or expired.
type Removed struct {
	QueueID
	Seqs  []Seq
	Cause Cause
}

func (*Removed) kind() kind { return kindRemoved }
func (e *Removed) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	codeSeqs(c, &e.Seqs)
	e.Cause.code(c)
}

// KeyRemembered records what a send under a key was answered.
type KeyRemembered struct {
	QueueID
	// Idempotency tells a whole request's key from one message's dedup key.
	Idempotency bool
	Key         Key
	Until       Instant
	Answer      []Run
}

func (*KeyRemembered) kind() kind { return kindKeyRemembered }
func (e *KeyRemembered) code(c *wire.Codec) {
	c.Flags(&e.Idempotency)
	wire.Uint(c, &e.QueueID)
	c.Fixed(e.Key[:])
	wire.Int(c, &e.Until)
	wire.Count(c, &e.Answer)
	for i := range e.Answer {
		e.Answer[i].Code(c)
	}
}

// KeysForgotten drops a queue's keys that ran out at or before Through.
type KeysForgotten struct {
	QueueID
	Through Instant
}

func (*KeysForgotten) kind() kind { return kindKeysForgotten }
func (e *KeysForgotten) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	wire.Int(c, &e.Through)
}
