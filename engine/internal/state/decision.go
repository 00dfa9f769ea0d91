package state

import (
	"cmp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Decision works out the events of one command at one time. A command that is
// refused records none. The events are not applied while the command runs, so it
// sees the state as it was at Begin.
//
// A command assumes that its queues have no timer overdue. The caller first applies
// what Sweep decides until Due is false, or else uses Guard. That is what makes a
// lease stale, and a count exact, from the instant a timer runs out.
type Decision struct {
	state  *State
	now    event.Instant
	stamp  event.Stamped
	events []event.Event
	// guarded and mustWait are for Guard and MustWait.
	guarded, mustWait bool
	seesHidden        bool
	// The two most frequent events are reused, to save an allocation for each command.
	sent  event.Sent
	lease event.Leased
}

// Begin starts a new decision. The events of the last one must not be used after it.
func (d *Decision) Begin(s *State, now event.Instant) {
	clear(d.events)
	d.sent.Messages = nil
	d.guarded, d.mustWait, d.seesHidden = false, false, false
	d.state, d.now, d.events = s, max(now, s.now), d.events[:0]
}

// Events returns what was decided, to be applied in order.
func (d *Decision) Events() []event.Event { return d.events }

// Now returns the time of the decision.
func (d *Decision) Now() event.Instant { return d.now }

// Format returns the newest format that the decision's events may use.
func (d *Decision) Format() event.Format { return cmp.Or(d.state.caps.Format, event.NewestFormat) }

// Require refuses a feature whose events some member of the cluster cannot read yet.
func (d *Decision) Require(needed event.Format, feature string) error {
	return d.Format().Require(needed, feature)
}

// record adds an event. The first is preceded by a stamp if time has moved on.
func (d *Decision) record(ev event.Event) {
	if len(d.events) == 0 && d.now > d.state.now {
		d.stamp.At = d.now
		d.events = append(d.events, &d.stamp)
	}
	d.events = append(d.events, ev)
}

// SeeHidden lets the command name topics and outboxes as queues. It lasts until the next Begin.
func (d *Decision) SeeHidden() { d.seesHidden = true }

// ordinary returns the queue of a name, or nil if there is none or it is hidden.
func (s *State) ordinary(name string) *queue {
	if event.IsHidden(name) {
		return nil
	}
	return s.byName[name]
}

func (d *Decision) queue(name string) (*queue, error) {
	if q := d.state.byName[name]; q != nil && (d.seesHidden || !event.IsHidden(name)) && d.canUse(q) {
		return q, nil
	}
	return nil, fault.New(fault.QueueNotFound, "there is no queue %.80q; create it first", name).About(name)
}

// find returns the message that a token names, unless the token is stale.
func (d *Decision) find(ref Ref) (*queue, *index.Message) {
	if q := d.state.byID[ref.Queue]; q != nil && d.canUse(q) {
		if m := q.messages.Get(ref.Seq); m != nil && q.ref(m) == ref {
			return q, m
		}
	}
	return nil, nil
}

func (d *Decision) leased(lease Ref) (*queue, *index.Message, error) {
	q, m := d.find(lease)
	if m == nil {
		return nil, nil, fault.New(fault.StaleToken, "the lease has ended: it was settled, it timed out, or its message is gone")
	}
	return q, m, nil
}

func (d *Decision) handled(handle Ref) (*queue, *index.Message, error) {
	q, m := d.find(handle)
	if m == nil {
		return nil, nil, fault.New(fault.StaleToken, "the message has changed or gone since the handle was given; list it again")
	}
	return q, m, nil
}
