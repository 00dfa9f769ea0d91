package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Position is an event's place in its spool's log, and is the same on every replica.
// Ordinal counts the events of the entry from 1, and 0 is the place before the first.
type Position struct {
	Entry   uint64
	Ordinal int
}

// String gives the form 17.3.
func (p Position) String() string {
	return strconv.FormatUint(p.Entry, 10) + "." + strconv.Itoa(p.Ordinal)
}

// ParsePosition reads what String wrote, or an entry alone.
func ParsePosition(text string) (Position, error) {
	entryText, ordinalText, hasOrdinal := strings.Cut(text, ".")
	entry, err := strconv.ParseUint(entryText, 10, 63)
	var ordinal uint64
	if hasOrdinal && err == nil {
		ordinal, err = strconv.ParseUint(ordinalText, 10, 31)
	}
	if err != nil || entry == 0 {
		return Position{}, fault.New(fault.Invalid, "%.64q is not a position, which looks like 17 or 17.3 and starts at 1", text)
	}
	return Position{entry, int(ordinal)}, nil
}

// Event is something that happened to a message, a queue or the spool. It never
// holds a token, a dedup key or a payload. A field that does not apply is zero.
type Event struct {
	Position Position
	Time     time.Time
	// Kind is one of those in docs/history.md, such as "sent", "acked" or "gap".
	// Later releases may add more.
	Kind  string
	Queue string
	ID    ID
	// State is the message's state after the event.
	State State
	// Until is when the lease, the delay or the extended lifetime ends, or a schedule next ticks.
	Until time.Time
	// These are those of a message that was sent.
	Size, Priority   int
	Group, UniqueKey string
	// Error is what a nack or a fail gave as its reason.
	Error string
	// Schedule is the name of the schedule that the event concerns.
	Schedule string
	// OtherQueue is where a dead letter came from, or where a move led.
	OtherQueue string
	// NewID is the id that a moved message has in OtherQueue.
	NewID ID
	// Lost is the entries that a gap stands for.
	Lost Gap

	// Topic is the one that the event concerns, or that a copy came from.
	Topic string
	// Subscription names the one that the event concerns: by its queue, or else by its id.
	Subscription string
	// Original is the id of the message that a copy was made of.
	Original ID
	// Filtered counts the subscriptions that did not want a published message.
	Filtered int
	// Replayed is set if the message had been published before.
	Replayed bool
}

func newEvent(e history.Event) Event {
	shown := Event{
		Position: Position(e.Position), Time: e.At.Time(), Kind: e.Kind, Queue: e.Queue, ID: ID(e.ID), State: states[e.State],
		Until: e.Until.Time(), Size: e.Size, Group: e.Group, OtherQueue: e.OtherQueue, NewID: ID(e.NewID), Lost: Gap(e.Lost),
		Priority: int(e.Priority), UniqueKey: e.UniqueKey, Error: e.Error, Schedule: e.Schedule,
		Subscription: e.Subscription, Original: ID(e.Original), Filtered: e.Filtered, Replayed: e.Replayed,
	}
	for _, name := range []*string{&shown.Queue, &shown.OtherQueue} {
		source, subscription := event.OutboxOf(*name)
		of := state.SourceOf(source)
		*name, shown.Topic, shown.Subscription = of.Queue, cmp.Or(shown.Topic, of.Topic), cmp.Or(shown.Subscription, subscription)
	}
	shown.Topic = cmp.Or(shown.Topic, state.SourceOf(e.From).Topic)
	if change, found := strings.CutPrefix(e.Kind, "queue_"); found && shown.Topic != "" {
		shown.Kind = "topic_" + change
	}
	return shown
}

// MessageHistory is a page of one message's events.
type MessageHistory struct {
	Events []Event
	// More is set if others follow the 1,000 of this page.
	More bool
	// Complete is set if history has all of the message's events, from its send on.
	Complete bool
	// Headers are known while the queue has the message, or if history keeps payloads.
	Headers []Header
}

// MessageHistory returns a message's events after a position, whether or not the message
// or its queue still exists. The queue may be any that the message has been in.
func (s *Spool) MessageHistory(ctx context.Context, queue string, id ID, after Position) (MessageHistory, error) {
	recorder, reader, err := s.readHistory(ctx)
	if err != nil {
		return MessageHistory{}, err
	}
	issued, err := decide(ctx, s, func(d *state.Decision) (bool, error) { return d.Issued(state.ID(id)), nil })
	var page MessageHistory
	var seen, inQueue bool
	if issued {
		page.Complete, err = reader.MessageEvents(ctx, event.Seq(id.Seq), func(e history.Event) {
			if e.Attributes != nil {
				page.Headers = envelope.Decode(e.Attributes).Headers
			}
			seen, inQueue = seen || e.ID.Seq != 0, inQueue || e.Queue == queue || (e.OtherQueue == queue && e.NewID.Seq == 0)
			if history.Position(after).Before(e.Position) {
				page.More = len(page.Events) == state.MaxPageSize
				if !page.More {
					page.Events = append(page.Events, newEvent(e))
				}
			}
		})
	}
	if err == nil && (!issued || (seen && !inQueue)) {
		return MessageHistory{}, fault.New(fault.MessageNotFound, "queue %.80q has never had a message %s", queue, id)
	}
	if err == nil && page.Headers == nil {
		// The events are worth having even if the queue is gone, or the payload cannot be read.
		if found, _ := s.Lookup(ctx, queue, id); len(found) > 0 {
			page.Headers = found[0].Details.Headers()
		}
	}
	return page, recorder.Classify(err)
}

// EventQuery picks events. The zero value is all that come from now on.
type EventQuery struct {
	// After is the last event that the caller has had.
	After Position
	// Oldest starts with the first event that is kept, whatever After is.
	Oldest bool
	// Queue, Topic and Kinds narrow the feed if they are set. Gaps always pass.
	Queue, Topic string
	Kinds        []string
}

// Feed reads a spool's committed events in order. One goroutine uses it at a
// time, and it needs no closing.
type Feed struct {
	spool  *Spool
	query  EventQuery
	cursor history.Cursor
}

// Events starts a feed. A position that history no longer has is refused as fault.NotKept.
func (s *Spool) Events(ctx context.Context, query EventQuery) (*Feed, error) {
	for _, kind := range query.Kinds {
		if !slices.Contains(history.Kinds, kind) {
			return nil, fault.New(fault.Invalid, "%.64q is not a kind of event; the kinds are %s", kind, strings.Join(history.Kinds, ", "))
		}
	}
	_, reader, err := s.readHistory(ctx)
	if err != nil {
		return nil, err
	}
	switch entry := query.After.Entry; {
	case query.Oldest, entry == 1 && reader.First == history.FirstEntry:
		query.After = Position{Entry: reader.First}
	case entry == 0:
		query.After = Position{Entry: reader.Last + 1}
	case entry < reader.First:
		return nil, fault.New(fault.NotKept, "history no longer has position %d; its oldest is %d", entry, reader.First)
	case entry > reader.Last+1:
		return nil, fault.New(fault.Invalid, "position %d is past the end of the log, which is %d", entry, reader.Last)
	}
	return &Feed{spool: s, query: query, cursor: history.Cursor{Position: history.Position(query.After)}}, nil
}

// Position returns the After with which another feed would go on from here.
func (f *Feed) Position() Position { return Position(f.cursor.Position) }

// Read waits until there is a new entry or the wait is over. It then calls visit with the
// next events, and stops if visit fails. More is true if further events are committed
// already. Once another node is the primary, Read fails with fault.NotPrimary.
func (f *Feed) Read(ctx context.Context, wait time.Duration, visit func(Event) error) (more bool, failure error) {
	r, err := f.spool.local()
	if err == nil {
		err = r.AwaitEntry(ctx, f.cursor.Position.Entry, wait)
	}
	if err != nil {
		return false, err
	}
	reader, err := r.History().Tail(ctx)
	if err == nil {
		err = f.cursor.Read(ctx, reader, func(e history.Event) error {
			if shown := newEvent(e); f.query.wants(&shown) {
				failure = visit(shown)
			}
			return failure
		})
	}
	if err != nil && failure == nil {
		failure = r.History().Classify(err)
	}
	return failure == nil && f.cursor.Position.Entry <= reader.Last, failure
}

func (q *EventQuery) wants(e *Event) bool {
	inQueue := q.Queue == "" || q.Queue == e.Queue || q.Queue == e.OtherQueue
	return e.Lost.Last != 0 || (inQueue && (q.Topic == "" || q.Topic == e.Topic) && (len(q.Kinds) == 0 || slices.Contains(q.Kinds, e.Kind)))
}
