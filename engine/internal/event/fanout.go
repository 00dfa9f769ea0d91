package event

import (
	"iter"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Fanout is the part of a Sent event that makes copies for subscriptions. It needs Format2.
//
// A copy is a message with a Seq of its own, which shares the payload of its original.
// The copies take the numbers after the originals, route by route. Each has an empty
// payload in the entry, so that a payload's place still follows from its Seq.
type Fanout struct {
	// Unkept is set if the originals are not stored in the event's own queue.
	Unkept bool
	// Replayed is set if the messages were published before, and now go to one subscription.
	Replayed bool
	// Offered counts the subscriptions that were active. One that no route gives a
	// message to has filtered it out.
	Offered int
	Routes  []Route
}

// Route is the messages that fared alike with one subscription.
type Route struct {
	Subscription uint64
	// Queue gets the copies. It is 0 if none are made.
	Queue QueueID
	// Picks has the indexes of the messages in order, or is nil for all.
	Picks []uint32
	Form  Form
	// DelayMillis is for the messages that have no delay or time of their own.
	DelayMillis uint32
	// Ungrouped leaves out the group, and Immediate any delay.
	Ungrouped, Immediate bool

	// Failure, unless it is 0, is why the subscription called Name did not get them.
	// Queue is then its dead-letter queue.
	Failure Failure
	Name    string
}

// Failure is why a message that a subscription wants is not delivered to it.
type Failure uint8

// The numbers are stored.
const (
	QueueMissing Failure = iota + 1
	QueueDenied
	TooLargeForQueue
	TooManyHeaders
	// DuplicateInQueue is no fault, and makes no dead letter.
	DuplicateInQueue
)

var failureTexts = [...]string{
	QueueMissing:     "the queue does not exist, or is draining",
	QueueDenied:      "the queue's policy denies the topic",
	TooLargeForQueue: "the message is larger than the queue takes",
	TooManyHeaders:   "the message has too many attributes for raw delivery",
	DuplicateInQueue: "the queue has had a message with the same dedup key",
}

func (f Failure) String() string { return failureTexts[f] }

// Count returns how many messages the route has, in an event that has so many in all.
func (r *Route) Count(messages int) int {
	if r.Picks == nil {
		return messages
	}
	return len(r.Picks)
}

// Pick returns the index in the event of the route's nth message.
func (r *Route) Pick(nth int) int {
	if r.Picks == nil {
		return nth
	}
	return int(r.Picks[nth])
}

// Adapt turns an original into the copy that the route makes of it.
func (r *Route) Adapt(m *Message) {
	m.Sender, m.UniqueKey = r.Subscription, ""
	if r.Form != AsStored { // The original of a queue may itself be a topic's copy, and then its form holds.
		m.Form = r.Form
	}
	if r.Ungrouped {
		m.Group = ""
	}
	if r.Immediate {
		m.DelayMillis, m.DeliverAt = 0, 0
	} else if m.DelayMillis == 0 && m.DeliverAt == 0 {
		m.DelayMillis = r.DelayMillis
	}
}

// Routes yields each route, after the Seq of its first copy.
func (e *Sent) Routes() iter.Seq2[Seq, *Route] {
	return func(yield func(Seq, *Route) bool) {
		if e.Fanout == nil {
			return
		}
		next := e.First + Seq(len(e.Messages))
		for i := range e.Fanout.Routes {
			r := &e.Fanout.Routes[i]
			if !yield(next, r) {
				return
			}
			if r.Queue != 0 {
				next += Seq(r.Count(len(e.Messages)))
			}
		}
	}
}

// Copies counts those that the event makes.
func (e *Sent) Copies() (count int) {
	for _, r := range e.Routes() {
		if r.Queue != 0 {
			count += r.Count(len(e.Messages))
		}
	}
	return count
}

// Last returns the last Seq that the event takes.
func (e *Sent) Last() Seq { return e.First + Seq(len(e.Messages)+e.Copies()) - 1 }

func (f *Fanout) code(c *wire.Codec, messages int) {
	c.Flags(&f.Unkept, &f.Replayed)
	wire.Int(c, &f.Offered)
	wire.Count(c, &f.Routes)
	for i := range f.Routes {
		f.Routes[i].code(c, messages)
	}
}

func (r *Route) code(c *wire.Codec, messages int) {
	picked, failed := r.Picks != nil, r.Failure != 0
	c.Flags(&picked, &failed, &r.Ungrouped, &r.Immediate)
	wire.Uint(c, &r.Subscription)
	wire.Uint(c, &r.Queue)
	r.Form.Code(c)
	wire.Uint(c, &r.DelayMillis)
	if failed {
		wire.Uint(c, &r.Failure)
		c.String(&r.Name)
		if int(r.Failure) >= len(failureTexts) {
			c.Unknown("failure of a delivery", uint64(r.Failure))
		}
	}
	if !picked {
		return
	}
	wire.Count(c, &r.Picks)
	var previous uint32
	for i := range r.Picks {
		wire.Delta(c, &r.Picks[i], previous)
		if int(r.Picks[i]) >= messages || (i > 0 && r.Picks[i] <= previous) {
			c.Fail(wire.ErrMalformed)
		}
		previous = r.Picks[i]
	}
}
