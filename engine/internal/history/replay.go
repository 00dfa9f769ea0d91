package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// Old is a message as it was, with its payload.
type Old struct {
	event.Message
	ID state.ID
	// SentAt is by the wall clock.
	SentAt event.Instant
	// Record is set only for a message that was removed.
	Record event.Record
}

// Selection is old messages that can be sent again.
type Selection struct {
	// Each visits the messages after a seq, in send order and with their payloads. It can
	// be called more than once.
	Each func(ctx context.Context, after event.Seq, visit func(Old) error) error
	// Removal is the purge or deletion that took them, if that is how they were
	// chosen, and Config and Schedules are the queue's at that time.
	Removal   *Event
	Config    event.Config
	Schedules []event.Schedule
}

// SentBetween selects the messages sent to a queue at from or later, and before to. A
// from of 0 means since the oldest base. The selection's Each fails if history does not
// cover the whole range.
func (r *Reader) SentBetween(queue string, from, to event.Instant) (Selection, error) {
	if len(r.bases) == 0 {
		return Selection{}, ErrNoPayloads
	}
	if from != 0 {
		from = max(1, r.Timeline.Stamp(from))
	}
	to = r.Timeline.Stamp(to)
	return Selection{Each: func(ctx context.Context, after event.Seq, visit func(Old) error) (err error) {
		before, last := r.bases[0].index, r.Last
		if from != 0 {
			before, err = r.IndexAt(ctx, from-1)
		}
		if err == nil && to != event.Never {
			last, err = r.IndexAt(ctx, to-1)
			last++ // That entry may have events on both sides of the time.
		}
		if err != nil {
			return err
		}
		for chunk, err := range r.chunks(ctx, before+1, last, func(span archive.Span) bool { return span.Overlaps(uint64(after)+1, ^uint64(0)) }) {
			if err != nil {
				return err
			}
			if chunk.Lost {
				return chunk.asGap()
			}
			chosen := func(sent *event.Sent, into event.QueueID) bool {
				republished := into == sent.QueueID && sent.Fanout != nil && sent.Fanout.Replayed
				return chunk.position > before && from <= chunk.decoding.Now && chunk.decoding.Now < to && chunk.decoding.Queues[into] == queue && !republished
			}
			err := chunk.eachSent(min(last, r.Last), chosen, func(seq event.Seq, m event.Message) error {
				m.DelayMillis, m.DeliverAt = 0, 0
				if seq <= after {
					return nil
				}
				return visit(Old{Message: m, ID: chunk.decoding.IDOf(seq), SentAt: r.Timeline.Wall(chunk.decoding.Now)})
			})
			if err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// Removed selects the messages that a purge or a deletion took from a queue: the one at a
// position, or the last if the position is zero. It rebuilds the state just before that
// event. A delayed message keeps whatever is left of its delay at now.
func (r *Reader) Removed(ctx context.Context, queue string, at Position, now event.Instant) (Selection, error) {
	if len(r.bases) == 0 {
		return Selection{}, ErrNoPayloads
	}
	removal, earlier, err := r.findRemoval(ctx, queue, at)
	if err != nil {
		return Selection{}, err
	}
	past, err := r.StateAt(ctx, removal.Position.Entry-1)
	if err == nil {
		err = past.advance(ctx, removal.Position.Entry, func(ev event.Event) bool {
			if emptiesQueue(ev) {
				earlier--
			}
			return earlier >= 0
		})
	}
	if err != nil {
		return Selection{}, err
	}
	config, _, _ := past.State.Config(queue)
	return Selection{Removal: removal, Config: config, Schedules: past.schedules(queue), Each: func(ctx context.Context, after event.Seq, visit func(Old) error) error {
		filter := state.Filter{After: after, Limit: 50_000}
		if removal.sparePending {
			filter.States = []event.State{event.Delayed, event.Visible, event.Failed, event.Unavailable}
		}
		return past.eachStored(ctx, queue, filter, now, visit)
	}}, nil
}

func (p *PastState) schedules(queue string) (all []event.Schedule) {
	var d state.Decision
	d.Begin(p.State, 0)
	if found, err := d.Schedules(queue, ""); err == nil {
		for _, schedule := range found {
			all = append(all, *schedule)
		}
	}
	return all
}

// Removals lists, oldest first, the latest of a queue's purges and deletions that come before a
// position, unless that is zero. It reports whether there are earlier ones.
func (r *Reader) Removals(ctx context.Context, queue string, before Position, limit int) (found []Event, more bool, err error) {
	last := min(cmp.Or(before.Entry, r.Last), r.Last)
	for chunk, err := range r.chunks(ctx, r.First, last, func(span archive.Span) bool { return span.AnyKey }) {
		if err != nil {
			return nil, false, err
		}
		if chunk.Lost {
			continue
		}
		decoder := eventDecoder{chunkReader: chunk, timeline: r.Timeline, only: noMessage, emit: func(e Event) {
			if e.empties() && e.Queue == queue && (before.Entry == 0 || e.Position.Before(before)) {
				more = len(found) == limit
				found = append(found[max(0, len(found)+1-limit):], e)
			}
		}}
		if err := chunk.skim(last, decoder.visit); err != nil {
			return nil, false, err
		}
	}
	return found, more, nil
}

// CanRebuild reports whether history has a base before an entry, and no known gap between the two.
func (r *Reader) CanRebuild(entry uint64) bool {
	b, found := baseAt(r.bases, entry-1)
	return found && !slices.ContainsFunc(r.Gaps(), func(gap Gap) bool { return gap.Last > b.index && gap.First <= entry })
}

func emptiesQueue(ev event.Event) bool {
	switch ev.(type) {
	case *event.Purged, *event.QueueDeleted:
		return true
	}
	return false
}

// findRemoval finds the purge or deletion that Removed asks for. Earlier counts the
// purges and deletions, of any queue, that precede it in its entry.
func (r *Reader) findRemoval(ctx context.Context, queue string, at Position) (found *Event, earlier int, err error) {
	first, last := r.First, r.Last
	if at.Entry != 0 {
		first, last = at.Entry, at.Entry
	}
	var gap error
	for chunk, err := range r.chunks(ctx, first, last, func(span archive.Span) bool { return span.AnyKey }) {
		if err != nil {
			return nil, 0, err
		}
		if chunk.Lost { // The gap may hide a later removal.
			gap = chunk.asGap()
			continue
		}
		inEntry := map[uint64]int{}
		decoder := eventDecoder{chunkReader: chunk, timeline: r.Timeline, only: noMessage, emit: func(e Event) {
			if !e.empties() {
				return
			}
			if e.Queue == queue && e.Position.Entry >= first && (at.Ordinal == 0 || at == e.Position) {
				found, earlier, gap = &e, inEntry[e.Position.Entry], nil
			}
			inEntry[e.Position.Entry]++
		}}
		if err := chunk.skim(min(last, r.Last), decoder.visit); err != nil {
			return nil, 0, err
		}
	}
	switch {
	case gap != nil:
		return nil, 0, gap
	case found == nil && at.Entry != 0:
		return nil, 0, notKept("history has no purge or deletion of queue %.80q at that position", queue)
	case found == nil:
		return nil, 0, notKept("history has no purge or deletion of queue %.80q", queue)
	}
	return found, earlier, nil
}

// eachStored visits a queue's messages that pass a filter, a page at a time.
func (p *PastState) eachStored(ctx context.Context, queue string, filter state.Filter, now event.Instant, visit func(Old) error) error {
	var d state.Decision
	d.Begin(p.State, 0)
	now = d.Wall(now)
	for {
		page, err := d.Messages(queue, filter)
		if err != nil || len(page) == 0 {
			return err
		}
		filter.After = page[len(page)-1].Ref.Seq
		err = p.withPayloads(ctx, page, func(view *state.MessageView, payload []byte) error {
			m := view.Message(payload)
			// Only a key's holder comes back with it. Any other would be left out as a duplicate.
			if view.Note != nil && d.KeyHolder(queue, view.Note.UniqueKey) == view.Ref.Seq {
				m.UniqueKey = view.Note.UniqueKey
			}
			switch {
			case view.State != event.Delayed || view.At <= now:
			case state.CheckDelay(view.At.Sub(now)) != nil:
				m.DeliverAt = view.At
			default:
				m.DelayMillis = state.WholeMillis(view.At.Sub(now))
			}
			return visit(Old{m, view.ID, view.CreatedAt, view.Record()})
		})
		if err != nil {
			return err
		}
	}
}

// withPayloads visits messages in order. Copies of one batch can share payloads, or have
// them out of order, so each payload is kept until the last message that needs it.
func (p *PastState) withPayloads(ctx context.Context, page []state.MessageView, visit func(*state.MessageView, []byte) error) error {
	sharers, read := map[event.Seq]int{}, map[event.Seq][]byte{}
	for i := range page {
		sharers[page[i].Payload.Seq]++
	}
	return p.Payloads(ctx, slices.Sorted(maps.Keys(sharers)), func(latest event.Seq, payload []byte) error {
		read[latest] = payload
		for ; len(page) > 0 && page[0].Payload.Seq <= latest; page = page[1:] {
			seq := page[0].Payload.Seq
			if err := visit(&page[0], read[seq]); err != nil {
				return err
			}
			sharers[seq]--
			if sharers[seq] == 0 {
				delete(read, seq)
			}
		}
		return nil
	})
}
