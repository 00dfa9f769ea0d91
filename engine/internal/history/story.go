package history

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// Story calls tell with each event of a message, in order. A purge or a deletion
// that removed it is one, and so is each gap that may hide some. It reports
// whether it had them all, from the send on.
func (r *Reader) Story(ctx context.Context, seq event.Seq, tell func(Event)) (complete bool, err error) {
	s := story{tell: tell}
	concerns := func(span archive.Span) bool {
		return span.Overlaps(uint64(seq), uint64(seq)) || (span.AnyKey && s.seen())
	}
	for run, err := range r.runs(ctx, r.First, r.Last, concerns) {
		if err != nil {
			return false, err
		}
		if run.Lost {
			s.follow(gapEvent(run))
			continue
		}
		t := teller{run: run, timeline: r.Timeline, only: seq, tell: s.follow}
		if err := run.skim(r.Last, t.visit); err != nil {
			return false, err
		}
		if s.ended {
			break
		}
	}
	s.tellGaps()
	return s.sent && !s.broken, nil
}

// story tracks where a message is, to tell which purges reach it.
type story struct {
	tell                func(Event)
	latest              Event
	sent, broken, ended bool
	// gaps wait until it is known that the send did not follow them.
	gaps []Event
}

func (s *story) seen() bool { return s.latest.queue != 0 }

func (s *story) follow(e Event) {
	switch {
	case s.ended:
		return
	case e.Kind == kindGap:
		s.gaps = append(s.gaps, e)
		return
	case e.Kind == kindSent:
		s.sent, s.gaps = true, nil
	case e.empties() && e.queue == s.latest.queue && (!e.sparePending || s.latest.State != event.Pending):
		e.ID = s.latest.ID
	case e.ID.Seq == 0:
		return
	}
	s.tellGaps()
	s.tell(e)
	if e.Kind == kindExtended {
		e.State = s.latest.State
	} else {
		s.ended = e.State == event.Absent
	}
	s.latest = e
}

func (s *story) tellGaps() {
	for _, gap := range s.gaps {
		s.broken = true
		s.tell(gap)
	}
	s.gaps = nil
}
