package history

import (
	"context"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// PublishEvents calls emit with a message's publish, and then with each copy that was
// sent or dropped. It emits nothing if history does not have the publish.
func (r *Reader) PublishEvents(ctx context.Context, seq event.Seq, emit func(Event)) error {
	found := false
	for chunk, err := range r.chunks(ctx, r.First, r.Last, func(span archive.Span) bool { return span.Overlaps(uint64(seq), uint64(seq)) }) {
		if err != nil || found {
			return err
		}
		if chunk.Lost {
			continue
		}
		decoder := eventDecoder{chunkReader: chunk, timeline: r.Timeline, only: seq, withCopies: true, emit: func(e Event) {
			if e.Kind == kindPublished || (found && e.Original.Seq == uint64(seq)) {
				found = true
				emit(e)
			}
		}}
		if err := chunk.skim(r.Last, decoder.visit); err != nil {
			return err
		}
	}
	return nil
}

// emitRoute emits an Event for each message of a route, whose first copy has the seq first.
func (d *eventDecoder) emitRoute(sent *event.Sent, first event.Seq, route *event.Route, stored [][]byte) {
	for nth := range route.Count(len(sent.Messages)) {
		d.place.Ordinal++
		at, seq := route.Pick(nth), first+event.Seq(nth)
		original := sent.First + event.Seq(at)
		wanted := d.only == 0 || (route.Queue != 0 && seq == d.only) || (d.withCopies && original == d.only)
		if !wanted {
			continue
		}
		copied := sent.Messages[at]
		route.Adapt(&copied)
		e := d.describeSend(route.Queue, seq, &copied)
		if route.Queue == 0 {
			e = d.describe(sent)
			e.Position, e.Kind = d.place, kindDropped
		} else if route.Form&event.Wrapped == 0 {
			e.Attributes = attributesOf(sent, at, stored)
		}
		e.Original, e.From, e.Replayed = d.decoding.IDOf(original), d.decoding.Queues[sent.QueueID], sent.Fanout.Replayed
		e.Subscription, e.Error, e.SubscriptionNumber = route.Name, route.Failure.String(), route.Subscription
		d.emit(e)
	}
}

// filtered counts the subscriptions that were offered the message at an index, and have no route for it.
func filtered(sent *event.Sent, at int) int {
	count := sent.Fanout.Offered
	for _, route := range sent.Routes() {
		if _, picked := slices.BinarySearch(route.Picks, uint32(at)); picked || route.Picks == nil {
			count--
		}
	}
	return count
}

// storedPayloads returns those of a send's originals, unchecked. Any that the entry lacks is cut short.
func storedPayloads(entry event.Entry, sent *event.Sent) [][]byte {
	all, rest := make([][]byte, len(sent.Messages)), entry.PayloadsOf(sent)
	for i := range sent.Messages {
		size := min(len(rest), event.PayloadOverhead+int(sent.Messages[i].Size))
		all[i], rest = rest[:size], rest[size:]
	}
	return all
}

// attributesOf copies those of a send's message at an index, unless its payload is not among stored or is damaged.
func attributesOf(sent *event.Sent, at int, stored [][]byte) []byte {
	if stored == nil {
		return nil
	}
	m := sent.Messages[at]
	payload, intact := event.OpenPayload(sent.First+event.Seq(at), stored[at])
	m.Payload = payload
	if !intact || m.AttributeBytes > m.Size {
		return nil
	}
	_, _, attributes := state.Split(&m)
	return slices.Clone(attributes)
}
