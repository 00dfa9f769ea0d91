package history

import (
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Event is the public form of a logged event, for one message at a time. Package engine
// documents the fields. Anyone who may read the spool may see it, so it holds no dedup key,
// claim, token or property.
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

	Priority                   uint8
	UniqueKey, Error, Schedule string
	// Original is the message that this one is a copy of, and From is the queue or topic that was sent to.
	Original state.ID
	From     string
	// Subscription is set in the events of a subscription, and for a delivery that has failed.
	Subscription string
	// SubscriptionNumber is set for every copy, sent or dropped.
	SubscriptionNumber uint64
	// Filtered counts the subscriptions that did not want a message that was published.
	Filtered int
	Replayed bool
	// Removed counts the messages of a purge or a deletion, if the log does.
	Removed *int64
	// Attributes are set only in the send of one message's history, and if payloads are kept.
	Attributes []byte

	queue        event.QueueID
	sparePending bool
}

// Position is the place in the log after the first Ordinal events of an entry.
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
	kindPublished    = "published"
	kindDropped      = "dropped"
)

// Kinds lists every kind of Event.
var Kinds = []string{
	kindSent, "matured", "leased", "held", "renewed", kindExtended, "acked", "nacked", "timed_out", "released", "failed", "recovered",
	"dead_lettered", kindMoved, "discarded", "expired", "unreadable", "readable",
	kindPurged, "queue_created", "queue_updated", "queue_draining", kindQueueDeleted, "epoch_started", kindGap,
	"schedule_set", "ticked", "tick_skipped", "schedule_deleted",
	kindPublished, kindDropped, "topic_created", "topic_updated", "topic_deleted", "subscription_set", "subscription_deleted",
}

var kindOfCause = map[event.Cause]string{
	event.ByAck: "acked", event.ByDiscard: "discarded", event.ByRetention: "expired", event.ByRedrive: kindMoved,
	event.ByNack: "nacked", event.ByLeaseTimeout: "timed_out", event.ByFail: "failed", event.ByRecover: "recovered",
	event.ByRelease: "released", event.ByTakeover: "released", event.ByVisibilityChange: "released",
	event.ByUnreadable: "unreadable", event.ByReadable: "readable", event.ByGivingUp: kindDropped,
}

// noMessage, as an eventDecoder's only, leaves just the events of queues and of the spool.
const noMessage = ^event.Seq(0)

func gapEvent(r *chunkReader) Event {
	return Event{Position: Position{Entry: r.Last + 1}, At: event.Never, Until: event.Never, Kind: kindGap, Lost: Gap{r.First, r.Last}}
}

// eventDecoder turns the logged events of a chunk into Events. One logged event can
// concern many messages, and gives an Event for each.
type eventDecoder struct {
	*chunkReader
	timeline event.Timeline
	// only, unless it is 0, leaves out the events of other messages. Events of a queue or
	// of the spool always pass.
	only event.Seq
	// withCopies also lets pass what became of that message at each subscription.
	withCopies bool
	emit       func(Event)

	place Position
	// moved is a move that has yet to be emitted. The log has it as a removal and then a
	// send, and only the send has the new queue and id.
	moved *Event
}

// visit emits the Events of one logged event. It is a visitor for chunkReader.skim.
func (d *eventDecoder) visit(entry event.Entry, ev event.Event) bool {
	if d.place.Entry != d.position {
		d.place = Position{Entry: d.position}
	}
	if sent, ok := ev.(*event.Sent); ok {
		d.emitSent(entry, sent)
		return true
	}
	seqs := seqsOf(ev)
	if d.only != 0 && len(seqs) > 0 && !slices.Contains(seqs, d.only) {
		d.place.Ordinal += len(seqs)
		return true
	}
	e := d.describe(ev)
	if _, subscription := event.OutboxOf(e.Queue); subscription != "" && strings.HasPrefix(e.Kind, "queue_") {
		return true // An outbox comes and goes with its subscription, which has events of its own.
	}
	if e.Kind != "" && len(seqs) == 0 {
		d.place.Ordinal++
		e.Position = d.place
		d.emit(e)
	}
	for _, seq := range seqs {
		d.place.Ordinal++
		e.Position, e.ID = d.place, d.decoding.IDOf(seq)
		switch {
		case d.only != 0 && seq != d.only:
		case e.Kind == kindMoved:
			d.moved = new(e)
		default:
			d.emit(e)
		}
	}
	return true
}

func (d *eventDecoder) emitSent(entry event.Entry, sent *event.Sent) {
	if d.moved != nil {
		d.moved.OtherQueue, d.moved.NewID = d.decoding.Queues[sent.QueueID], d.decoding.IDOf(sent.First)
		d.emit(*d.moved)
		d.moved = nil
	}
	var stored [][]byte
	if d.only != 0 && d.payloads && sent.First <= d.only && d.only <= sent.Last() {
		stored = storedPayloads(entry, sent)
	}
	for i := range sent.Messages {
		d.place.Ordinal++
		if seq := sent.First + event.Seq(i); d.only == 0 || seq == d.only {
			e := d.describeSend(sent.QueueID, seq, &sent.Messages[i])
			e.Attributes = attributesOf(sent, i, stored)
			if _, isTopic := event.TopicOf(e.Queue); isTopic && sent.Fanout != nil {
				e.Kind, e.State, e.Until = kindPublished, event.Absent, event.Never
				e.Filtered, e.Replayed = filtered(sent, i), sent.Fanout.Replayed
			}
			d.emit(e)
		}
	}
	for first, route := range sent.Routes() {
		d.emitRoute(sent, first, route, stored)
	}
}

func (d *eventDecoder) describeSend(queue event.QueueID, seq event.Seq, m *event.Message) Event {
	e := d.describe(&event.Sent{QueueID: queue})
	e.Position, e.Kind, e.ID, e.State = d.place, kindSent, d.decoding.IDOf(seq), event.Visible
	e.Size, e.Group = int(m.Size-m.AttributeBytes), m.Group
	e.Priority, e.UniqueKey = m.Priority, m.UniqueKey
	if due := max(m.DeliverAt, e.At.Add(time.Duration(m.DelayMillis)*time.Millisecond)); due > e.At {
		e.State, e.Until = event.Delayed, due
	}
	return e
}

// describe returns the fields that all Events of a logged event share. Kind is empty for
// the spool's internal bookkeeping, which is not shown.
func (d *eventDecoder) describe(ev event.Event) Event {
	e := Event{At: d.timeline.Wall(d.decoding.Now), Queue: d.decoding.Queues[ev.Target()], Until: event.Never, queue: ev.Target()}
	switch ev := ev.(type) {
	case *event.Leased:
		e.Kind, e.State, e.Until = "leased", event.Pending, d.deadline(ev.Until)
		if ev.HasVisibilityTimeout {
			e.Kind = "held"
		}
	case *event.Renewed:
		e.Kind, e.State, e.Until = "renewed", event.Pending, d.deadline(ev.Until)
	case *event.Extended:
		e.Kind, e.Until = kindExtended, e.At.Add(time.Duration(ev.TTLSeconds)*time.Second)
	case *event.DeadLettered:
		e.Kind, e.State, e.OtherQueue = "dead_lettered", event.Visible, d.decoding.Queues[ev.From]
	case *event.Matured:
		e.Kind, e.State = "matured", event.Visible
	case *event.Changed:
		e.Kind, e.State, e.Error = kindOfCause[ev.Cause], ev.To, ev.Error
		switch ev.To {
		case event.Pending:
			e.Kind, e.Until = "renewed", d.deadline(ev.At)
		case event.Delayed:
			e.Until = d.deadline(ev.At)
		}
	case *event.Removed:
		e.Kind = kindOfCause[ev.Cause]
	case *event.Purged:
		e.Kind, e.sparePending, e.Removed = kindPurged, ev.KeepPending, ev.Messages
	case *event.QueueCreated:
		e.Kind = "queue_created"
	case *event.QueueUpdated:
		e.Kind = "queue_updated"
	case *event.QueueDraining:
		e.Kind = "queue_draining"
	case *event.QueueDeleted:
		e.Kind, e.Removed = kindQueueDeleted, ev.Messages
	case *event.ScheduleSet:
		e.Kind, e.Schedule, e.Until = "schedule_set", ev.Schedule.Name, ev.Schedule.Next
	case *event.ScheduleAdvanced:
		e.Kind, e.Schedule, e.Until = "ticked", ev.Name, ev.To.Next
		if ev.Skipped {
			e.Kind = "tick_skipped"
		}
	case *event.ScheduleDeleted:
		e.Kind, e.Schedule = "schedule_deleted", ev.Name
	case *event.SubscriptionSet:
		e.Kind, e.Subscription = "subscription_set", ev.Subscription.Name
	case *event.SubscriptionDeleted:
		e.Kind, e.Subscription = "subscription_deleted", ev.Name
	case *event.EpochStarted:
		e.Kind = "epoch_started"
	}
	return e
}

// deadline converts a deadline from the spool's time to a time of day, by the clock as it
// stood at the current event.
func (d *eventDecoder) deadline(until event.Instant) event.Instant {
	if until == event.Never {
		return event.Never
	}
	return d.timeline.Wall(d.decoding.Now) + until - d.decoding.Now
}

// empties reports whether the event removes messages that it does not name.
func (e Event) empties() bool { return e.Kind == kindPurged || e.Kind == kindQueueDeleted }
