package event

import "github.com/bobbin-queue/bobbin/engine/internal/wire"

// Message is one message of a Sent event.
type Message struct {
	Size        uint32
	DelayMillis uint32
	Group       string
	// AttributeBytes is how much of Size is attributes, which follow the body.
	AttributeBytes uint32
	TTLSeconds     uint32
	Sender         uint64

	// These four need Format2. DeliverAt is by the wall clock. Unless it is 0, it
	// takes the place of the delay.
	DeliverAt Instant
	UniqueKey string
	Priority  uint8
	Form      Form

	// Payload goes to the entry's payload block, and is nil when decoded.
	Payload []byte
}

// MaxPriority is the most urgent. The default is 0.
const MaxPriority = 9

// CodePriority codes a message's priority.
func CodePriority(c *wire.Codec, priority *uint8) {
	wire.Uint(c, priority)
	if *priority > MaxPriority {
		c.Unknown("priority", uint64(*priority))
	}
}

// Sent stores messages under consecutive numbers.
type Sent struct {
	QueueID
	// First and Start are those of the first message's PayloadRef.
	First    Seq
	Start    uint32
	Messages []Message
	// Fanout is nil unless the queue is a topic, or has subscriptions.
	Fanout *Fanout
}

func (*Sent) kind() kind { return kindSent }
func (e *Sent) code(c *wire.Codec) {
	var delays, groups, attributes, lifetimes, senders, times, keys, priorities, forms bool
	for i := range e.Messages {
		m := &e.Messages[i]
		delays, groups = delays || m.DelayMillis != 0, groups || m.Group != ""
		attributes, lifetimes, senders = attributes || m.AttributeBytes != 0, lifetimes || m.TTLSeconds != 0, senders || m.Sender != 0
		times, keys, priorities = times || m.DeliverAt != 0, keys || m.UniqueKey != "", priorities || m.Priority != 0
		forms = forms || m.Form != AsStored
	}
	fansOut := e.Fanout != nil
	c.Flags(&delays, &groups, &attributes, &lifetimes, &senders, &times, &keys, &priorities, &forms, &fansOut)
	wire.Uint(c, &e.QueueID)
	wire.Uint(c, &e.First)
	wire.Uint(c, &e.Start)
	wire.Count(c, &e.Messages)
	var previousSender uint64
	for i := range e.Messages {
		m := &e.Messages[i]
		wire.Uint(c, &m.Size)
		if delays {
			wire.Uint(c, &m.DelayMillis)
		}
		if groups {
			c.String(&m.Group)
		}
		if attributes {
			wire.Uint(c, &m.AttributeBytes)
		}
		if lifetimes {
			wire.Uint(c, &m.TTLSeconds)
		}
		if senders {
			wire.Delta(c, &m.Sender, previousSender)
			previousSender = m.Sender
		}
		if times {
			wire.Int(c, &m.DeliverAt)
		}
		if keys {
			c.String(&m.UniqueKey)
		}
		if priorities {
			CodePriority(c, &m.Priority)
		}
		if forms {
			m.Form.Code(c)
		}
	}
	if fansOut {
		if c.Decoding() {
			e.Fanout = new(Fanout)
		}
		e.Fanout.code(c, len(e.Messages))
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
	// HasVisibilityTimeout is false for a lease. Claim is 0 unless it is true.
	HasVisibilityTimeout bool
	Claim                ClaimID
}

func (*Leased) kind() kind { return kindLeased }
func (e *Leased) code(c *wire.Codec) {
	limited := e.Bucket != Bucket{}
	c.Flags(&limited, &e.HasVisibilityTimeout)
	wire.Uint(c, &e.QueueID)
	codeSeqs(c, &e.Seqs)
	wire.Int(c, &e.Until)
	if limited {
		e.Bucket.Code(c)
	}
	if e.HasVisibilityTimeout {
		wire.Uint(c, &e.Claim)
	}
}

// Renewed moves the deadline of a delivery. Its tokens stay good.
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

// Claimed makes a claim, or replaces the one with its id.
type Claimed struct {
	QueueID
	Claim Claim
}

func (*Claimed) kind() kind { return kindClaimed }
func (e *Claimed) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	e.Claim.Code(c)
}

// Extended gives messages a new lifetime, from now.
type Extended struct {
	QueueID
	Seqs       []Seq
	TTLSeconds uint32
}

func (*Extended) kind() kind { return kindExtended }
func (e *Extended) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	codeSeqs(c, &e.Seqs)
	wire.Uint(c, &e.TTLSeconds)
}

// DeadLettered moves messages into the queue, visible and under the same numbers.
type DeadLettered struct {
	QueueID
	From QueueID
	Seqs []Seq
	// Restamp makes them count as sent now, as SQS does on a FIFO queue.
	Restamp bool
}

func (*DeadLettered) kind() kind { return kindDeadLettered }
func (e *DeadLettered) code(c *wire.Codec) {
	c.Flags(&e.Restamp)
	wire.Uint(c, &e.QueueID)
	wire.Uint(c, &e.From)
	codeSeqs(c, &e.Seqs)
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
	// At is when the delay or the delivery ends if To is Delayed or Pending, and
	// otherwise when the state began.
	At           Instant
	CountRetry   bool
	ResetRetries bool
	// Late has the messages wait until their FIFO groups have none in flight. It needs Format2.
	Late bool
	// Error, unless it is empty, is why the attempt failed. It needs Format2.
	Error string
}

// SameChange reports whether two events differ only in their messages.
func (e *Changed) SameChange(other *Changed) bool {
	return e.QueueID == other.QueueID && e.Cause == other.Cause && e.To == other.To && e.At == other.At &&
		e.CountRetry == other.CountRetry && e.ResetRetries == other.ResetRetries && e.Late == other.Late && e.Error == other.Error
}

func (*Changed) kind() kind { return kindChanged }
func (e *Changed) code(c *wire.Codec) {
	hasError := e.Error != ""
	c.Flags(&e.CountRetry, &e.ResetRetries, &e.Late, &hasError)
	wire.Uint(c, &e.QueueID)
	codeSeqs(c, &e.Seqs)
	e.Cause.code(c)
	e.To.Code(c)
	wire.Int(c, &e.At)
	if hasError {
		c.String(&e.Error)
	}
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
	// Fingerprint stands for the messages of the request. It is 0 for a dedup
	// key, and before Format2.
	Fingerprint uint64
}

func (*KeyRemembered) kind() kind { return kindKeyRemembered }
func (e *KeyRemembered) code(c *wire.Codec) {
	fingerprinted := e.Fingerprint != 0
	c.Flags(&e.Idempotency, &fingerprinted)
	wire.Uint(c, &e.QueueID)
	c.Fixed(e.Key[:])
	wire.Int(c, &e.Until)
	wire.Count(c, &e.Answer)
	for i := range e.Answer {
		e.Answer[i].Code(c)
	}
	if fingerprinted {
		wire.Uint(c, &e.Fingerprint)
	}
}

// KeysForgotten drops a queue's keys, claims and groups' token buckets that ran out at or before Through.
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
