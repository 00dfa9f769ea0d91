package history

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// MessageEvents calls emit with each event of a message, in order. That includes a purge
// or a deletion that removed the message, and each gap that may hide events. It reports
// whether it found them all, from the send on.
func (r *Reader) MessageEvents(ctx context.Context, seq event.Seq, emit func(Event)) (complete bool, err error) {
	t := messageTracker{emit: emit}
	concerns := func(span archive.Span) bool {
		return span.Overlaps(uint64(seq), uint64(seq)) || (span.AnyKey && t.seen())
	}
	for chunk, err := range r.chunks(ctx, r.First, r.Last, concerns) {
		if err != nil {
			return false, err
		}
		if chunk.Lost {
			t.follow(gapEvent(chunk))
			continue
		}
		decoder := eventDecoder{chunkReader: chunk, timeline: r.Timeline, only: seq, emit: t.follow}
		if err := chunk.skim(r.Last, decoder.visit); err != nil {
			return false, err
		}
		if t.ended {
			break
		}
	}
	t.emitGaps()
	return t.sent && !t.broken, nil
}

// messageTracker follows one message through history. A purge names no message, so it
// takes the message's queue and state at the time to know whether a purge removed it.
type messageTracker struct {
	emit                func(Event)
	latest              Event
	sent, broken, ended bool
	// gaps are held back until the next event. If that is the send, they hid nothing.
	gaps []Event
}

func (t *messageTracker) seen() bool { return t.latest.queue != 0 }

func (t *messageTracker) follow(e Event) {
	switch {
	case t.ended:
		return
	case e.Kind == kindGap:
		t.gaps = append(t.gaps, e)
		return
	case e.Kind == kindSent:
		t.sent, t.gaps = true, nil
	case e.empties() && e.queue == t.latest.queue && (!e.sparePending || t.latest.State != event.Pending):
		e.ID = t.latest.ID
	case e.ID.Seq == 0:
		return
	}
	t.emitGaps()
	t.emit(e)
	if e.Kind == kindExtended {
		e.State = t.latest.State
	} else {
		t.ended = e.State == event.Absent
	}
	t.latest = e
}

func (t *messageTracker) emitGaps() {
	for _, gap := range t.gaps {
		t.broken = true
		t.emit(gap)
	}
	t.gaps = nil
}
