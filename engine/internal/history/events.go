package history

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Event is what anyone who may read a spool may know of an event, for one
// message at a time. Package engine documents the fields. Keys, claims, tokens
// and properties have no place in it.
type Event struct {
	Position Position
	At       event.Instant
	Kind     string
	Queue    string
	ID       state.ID
	State    event.State
	Until    event.Instant
	Size     int
	Group    string
	// OtherQueue is where a dead letter came from, or where a move led.
	OtherQueue string
	NewID      state.ID
	Lost       Gap

	queue        event.QueueID
	sparePending bool
}

// Position is the place after some of an entry's events: none, if Ordinal is 0.
type Position struct {
	Entry   uint64
	Ordinal int
}

// Before reports whether p comes first.
func (p Position) Before(other Position) bool {
	return p.Entry < other.Entry || (p.Entry == other.Entry && p.Ordinal < other.Ordinal)
}

// The kinds that this package branches on.
const (
	kindGap          = "gap"
	kindPurged       = "purged"
	kindQueueDeleted = "queue_deleted"
	kindSent         = "sent"
	kindExtended     = "extended"
	kindMoved        = "moved"
)

// Kinds lists every kind of Event.
var Kinds = []string{
	kindSent, "matured", "leased", "held", "renewed", kindExtended, "acked", "nacked", "timed_out", "released", "failed", "recovered",
	"dead_lettered", kindMoved, "discarded", "expired", "unreadable", "readable",
	kindPurged, "queue_created", "queue_updated", "queue_draining", kindQueueDeleted, "epoch_started", kindGap,
}

var kindOfCause = map[event.Cause]string{
	event.ByAck: "acked", event.ByDiscard: "discarded", event.ByRetention: "expired", event.ByRedrive: kindMoved,
	event.ByNack: "nacked", event.ByLeaseTimeout: "timed_out", event.ByFail: "failed", event.ByRecover: "recovered",
	event.ByRelease: "released", event.ByTakeover: "released", event.ByVisibilityChange: "released",
	event.ByUnreadable: "unreadable", event.ByReadable: "readable",
}

func gapEvent(r *run) Event {
	return Event{Position: Position{Entry: r.Last + 1}, At: event.Never, Until: event.Never, Kind: kindGap, Lost: Gap{r.First, r.Last}}
}

// teller turns a run's events into Events.
type teller struct {
	*run
	timeline event.Timeline
	// only, unless it is 0, leaves out the events of other messages.
	only event.Seq
	tell func(Event)

	place Position
	// moved waits for the send that follows it, which has the new id.
	moved *Event
}

// visit is a visitor for skim.
func (t *teller) visit(_ event.Entry, ev event.Event) bool {
	if t.place.Entry != t.position {
		t.place = Position{Entry: t.position}
	}
	if sent, ok := ev.(*event.Sent); ok {
		t.tellSent(sent)
		return true
	}
	seqs := seqsOf(ev)
	if t.only != 0 && len(seqs) > 0 && !slices.Contains(seqs, t.only) {
		t.place.Ordinal += len(seqs)
		return true
	}
	e := t.describe(ev)
	if e.Kind != "" && len(seqs) == 0 {
		t.place.Ordinal++
		e.Position = t.place
		t.tell(e)
	}
	for _, seq := range seqs {
		t.place.Ordinal++
		switch e.Position, e.ID = t.place, t.legend.IDOf(seq); {
		case t.only != 0 && seq != t.only:
		case e.Kind == kindMoved:
			t.moved = new(e)
		default:
			t.tell(e)
		}
	}
	return true
}

func (t *teller) tellSent(sent *event.Sent) {
	if t.moved != nil {
		t.moved.OtherQueue, t.moved.NewID = t.legend.Queues[sent.QueueID], t.legend.IDOf(sent.First)
		t.tell(*t.moved)
		t.moved = nil
	}
	for i := range sent.Messages {
		t.place.Ordinal++
		if m, seq := &sent.Messages[i], sent.First+event.Seq(i); t.only == 0 || seq == t.only {
			e := t.describe(sent)
			e.Position, e.Kind, e.ID, e.State = t.place, kindSent, t.legend.IDOf(seq), event.Visible
			e.Size, e.Group = int(m.Size-m.AttributeBytes), m.Group
			if m.DelayMillis > 0 {
				e.State, e.Until = event.Delayed, e.At.Add(time.Duration(m.DelayMillis)*time.Millisecond)
			}
			t.tell(e)
		}
	}
}

// describe leaves Kind empty for the spool's own bookkeeping.
func (t *teller) describe(ev event.Event) Event {
	e := Event{At: t.timeline.Wall(t.legend.Now), Queue: t.legend.Queues[ev.Target()], Until: event.Never, queue: ev.Target()}
	switch ev := ev.(type) {
	case *event.Leased:
		e.Kind, e.State, e.Until = "leased", event.Pending, t.deadline(ev.Until)
		if ev.HasVisibilityTimeout {
			e.Kind = "held"
		}
	case *event.Renewed:
		e.Kind, e.State, e.Until = "renewed", event.Pending, t.deadline(ev.Until)
	case *event.Extended:
		e.Kind, e.Until = kindExtended, e.At.Add(time.Duration(ev.TTLSeconds)*time.Second)
	case *event.DeadLettered:
		e.Kind, e.State, e.OtherQueue = "dead_lettered", event.Visible, t.legend.Queues[ev.From]
	case *event.Matured:
		e.Kind, e.State = "matured", event.Visible
	case *event.Changed:
		switch e.Kind, e.State = kindOfCause[ev.Cause], ev.To; ev.To {
		case event.Pending:
			e.Kind, e.Until = "renewed", t.deadline(ev.At)
		case event.Delayed:
			e.Until = t.deadline(ev.At)
		}
	case *event.Removed:
		e.Kind = kindOfCause[ev.Cause]
	case *event.Purged:
		e.Kind, e.sparePending = kindPurged, ev.KeepPending
	case *event.QueueCreated:
		e.Kind = "queue_created"
	case *event.QueueUpdated:
		e.Kind = "queue_updated"
	case *event.QueueDraining:
		e.Kind = "queue_draining"
	case *event.QueueDeleted:
		e.Kind = kindQueueDeleted
	case *event.EpochStarted:
		e.Kind = "epoch_started"
	}
	return e
}

// deadline returns a time of day by the clock as it stood at the current event.
func (t *teller) deadline(until event.Instant) event.Instant {
	if until == event.Never {
		return event.Never
	}
	return t.timeline.Wall(t.legend.Now) + until - t.legend.Now
}

// empties reports whether the event removes messages that it does not name.
func (e Event) empties() bool { return e.Kind == kindPurged || e.Kind == kindQueueDeleted }
