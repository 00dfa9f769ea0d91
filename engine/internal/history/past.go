package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// ErrNoPayloads refuses what only a history with payloads can do.
var ErrNoPayloads = fault.New(fault.HistoryDisabled, "the spool's history has no payloads, as its history setting \"keepPayloads\" is false")

func noPayloadsAt(position uint64) error {
	return notKept("history has no payloads for position %d: they were trimmed, or the setting \"keepPayloads\" was false then", position)
}

// PastState is the state that a spool had after some entry.
type PastState struct {
	// Index is the last entry applied to State.
	Index uint64
	State *state.State

	reader *Reader
	base   base
	// pack is the base's, and has the payloads up to lastPacked. Later ones are in the
	// chunks.
	pack       *snapshot.Pack
	lastPacked event.Seq
}

// IndexAt returns the last entry that has no event after a time.
func (r *Reader) IndexAt(ctx context.Context, at event.Instant) (uint64, error) {
	var gap error
	for chunk, err := range r.chunks(ctx, r.First, r.Last, func(span archive.Span) bool { return event.Instant(span.To) > at }) {
		if err != nil {
			return 0, err
		}
		if chunk.Lost {
			gap = chunk.asGap()
			if chunk.Last == r.Last {
				return 0, gap
			}
			continue
		}
		if chunk.decoding.Now > at && gap != nil {
			return 0, gap
		} else if chunk.decoding.Now > at {
			return 0, r.startsAfter(at)
		}
		gap = nil
		err := chunk.skim(r.Last, func(event.Entry, event.Event) bool { return chunk.decoding.Now <= at })
		if err != nil || chunk.decoding.Now > at {
			return chunk.position - 1, err
		}
	}
	if r.First > r.Last && (len(r.bases) == 0 || r.bases[0].at > at) {
		return 0, r.startsAfter(at)
	}
	return r.Last, nil
}

func (r *Reader) startsAfter(at event.Instant) error {
	return notKept("history does not reach back to %s", r.Timeline.Wall(at+1).Time().Format(time.RFC3339))
}

// StateAt rebuilds the state after an entry, from the nearest base before it. The result
// takes as much memory as the spool did then.
func (r *Reader) StateAt(ctx context.Context, index uint64) (*PastState, error) {
	b, found := baseAt(r.bases, index)
	switch {
	case index > r.Last:
		return nil, fault.New(fault.Invalid, "position %d is past the end of history, which is %d", index, r.Last)
	case len(r.bases) == 0:
		return nil, ErrNoPayloads
	case !found:
		return nil, noPayloadsAt(index)
	}
	p := &PastState{Index: b.index, State: state.New(state.Caps{}), reader: r, base: b}
	err := snapshot.ReadCheckpoint(r.fs, b.path(r.dir, baseSuffix), state.NewLoader(p.State).Load)
	if err == nil {
		p.lastPacked = p.State.DecodeContext().LastSeq
		p.pack, err = snapshot.OpenPack(r.fs, b.path(r.dir, packSuffix))
	}
	if err == nil {
		err = p.advance(ctx, index, func(event.Event) bool { return true })
	}
	return p, err
}

// advance applies the entries up to an index, leaving out the events for which want
// returns false.
func (p *PastState) advance(ctx context.Context, index uint64, want func(event.Event) bool) error {
	for chunk, err := range p.reader.chunks(ctx, p.Index+1, index, everything) {
		switch {
		case err != nil:
			return err
		case chunk.Lost:
			return chunk.asGap()
		case !chunk.payloads:
			return noPayloadsAt(chunk.First)
		}
		for chunk.position < min(index, chunk.Last) {
			data, err := chunk.next()
			if err == nil && chunk.position > p.Index {
				err, p.Index = p.apply(data, want), chunk.position
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// apply applies one entry. The state panics at an event that contradicts it, which apply
// turns into an error: this state is only a copy, so a history that does not fit its base
// must not stop the server.
func (p *PastState) apply(data []byte, want func(event.Event) bool) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the history after position %d does not follow from its base: %v", p.Index, cause)
		}
	}()
	entry, err := parse(data)
	if err != nil {
		return err
	}
	return entry.EachEvent(func(ev event.Event) {
		if want(ev) {
			p.State.Apply(ev)
		}
	})
}

// Payloads calls got, in order, with the payloads of some of the state's
// messages. The seqs must rise. A payload stays valid, and must not be changed.
func (p *PastState) Payloads(ctx context.Context, seqs []event.Seq, got func(seq event.Seq, payload []byte) error) error {
	for ; len(seqs) > 0 && seqs[0] <= p.lastPacked; seqs = seqs[1:] {
		payload, err := p.pack.Get(uint64(seqs[0]))
		if err == nil {
			err = got(seqs[0], payload)
		}
		if err != nil {
			return err
		}
	}
	if len(seqs) == 0 {
		return nil
	}
	hasNext := func(span archive.Span) bool { return span.Overlaps(uint64(seqs[0]), uint64(seqs[0])) }
	reachesNext := func(sent *event.Sent, queue event.QueueID) bool {
		return len(seqs) > 0 && queue == sent.QueueID && seqs[0] < sent.First+event.Seq(len(sent.Messages))
	}
	for chunk, err := range p.reader.chunks(ctx, p.base.index+1, p.Index, hasNext) {
		if err != nil {
			return err
		}
		if chunk.Lost {
			return chunk.asGap()
		}
		err := chunk.eachSent(p.Index, reachesNext, func(seq event.Seq, m event.Message) error {
			if len(seqs) == 0 || seq != seqs[0] {
				return nil
			}
			seqs = seqs[1:]
			return got(seq, m.Payload)
		})
		if err != nil || len(seqs) == 0 {
			return err
		}
	}
	return notKept("history has no payload for message %s", p.State.IDOf(seqs[0]))
}

// eachSent visits the messages, with their payloads, that sends up to a position have
// put in a queue. It asks want about each send's own queue, and about those of its copies.
func (r *chunkReader) eachSent(through uint64, want func(*event.Sent, event.QueueID) bool, visit func(event.Seq, event.Message) error) (failure error) {
	err := r.skim(through, func(entry event.Entry, ev event.Event) bool {
		sent, ok := ev.(*event.Sent)
		if !ok {
			return true
		}
		var stored [][]byte
		each := func(first event.Seq, route *event.Route) {
			if failure != nil || route.Queue == 0 || !want(sent, route.Queue) {
				return
			}
			if stored == nil {
				stored = storedPayloads(entry, sent)
			}
			failure = r.visitRoute(sent, first, route, stored, visit)
		}
		each(sent.First, &event.Route{Queue: sent.QueueID})
		for first, route := range sent.Routes() {
			each(first, route)
		}
		return failure == nil
	})
	return cmp.Or(err, failure)
}

// visitRoute visits a route's copies or, if it has no subscription, the originals.
func (r *chunkReader) visitRoute(sent *event.Sent, first event.Seq, route *event.Route, stored [][]byte, visit func(event.Seq, event.Message) error) error {
	if !r.payloads {
		return noPayloadsAt(r.position)
	}
	for nth := range route.Count(len(sent.Messages)) {
		at := route.Pick(nth)
		m, original := sent.Messages[at], sent.First+event.Seq(at)
		payload, intact := event.OpenPayload(original, stored[at])
		m.Payload = payload
		if !intact {
			return r.explain(fmt.Errorf("the payload of message %s fails its checksum", r.decoding.IDOf(original)))
		}
		if route.Subscription != 0 {
			route.Adapt(&m)
		}
		if err := visit(first+event.Seq(nth), m); err != nil {
			return err
		}
	}
	return nil
}

// AllPayloads returns a reader for writing the state as a snapshot. It makes a single
// pass over history, so it must be asked for every payload of the state once, in the
// order of their seqs. Call stop afterwards.
func (p *PastState) AllPayloads(ctx context.Context) (read store.PayloadReader, stop func()) {
	var seqs []event.Seq
	for ref := range p.State.Freeze().Payloads {
		seqs = append(seqs, ref.Seq)
	}
	slices.Sort(seqs)
	next, stop := iter.Pull2(func(yield func([]byte, error) bool) {
		unwanted := errors.New("no more are wanted")
		err := p.Payloads(ctx, seqs, func(_ event.Seq, payload []byte) error {
			if !yield(payload, nil) {
				return unwanted
			}
			return nil
		})
		for !errors.Is(err, unwanted) && yield(nil, err) { //nolint:revive // Each of the rest fails for the same reason.
		}
	})
	return func(refs []event.PayloadRef, buffer []byte, got func(int, []byte, error)) []byte {
		for i := range refs {
			payload, err, _ := next()
			got(i, payload, err)
		}
		return buffer
	}, stop
}
