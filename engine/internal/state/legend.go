package state

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Legend is the part of a state that it takes to read the events after it:
// their time, their messages' ids and their queues' names.
type Legend struct {
	Now     event.Instant
	LastSeq event.Seq
	Queues  map[event.QueueID]string
	// Timeline is not coded, as a correction of the clock changes it for earlier events too.
	Timeline event.Timeline
	epochs   []epoch
}

func (r *spoolRecord) legend() Legend {
	return Legend{Now: r.now, LastSeq: r.lastSeq, Timeline: r.timeline, Queues: map[event.QueueID]string{}, epochs: slices.Clone(r.epochs)}
}

// Legend returns one that shares nothing with the state.
func (s *State) Legend() Legend {
	l := s.legend()
	for id, q := range s.byID {
		l.Queues[id] = q.name
	}
	return l
}

// Legend returns one that shares nothing with the image.
func (image *Image) Legend() Legend {
	l := image.spool.legend()
	for i := range image.queues {
		l.Queues[image.queues[i].id] = image.queues[i].name
	}
	return l
}

// Follow takes in an event. It leaves a deleted queue's name for the caller to drop.
func (l *Legend) Follow(ev event.Event) {
	switch e := ev.(type) {
	case *event.Stamped:
		l.Now = e.At
	case *event.TimelineChanged:
		l.Timeline = e.Timeline
	case *event.EpochStarted:
		l.epochs = append(l.epochs, epoch{number: e.Epoch, after: l.LastSeq})
	case *event.QueueCreated:
		l.Queues[e.QueueID] = e.Name
	case *event.Sent:
		l.LastSeq = e.First + event.Seq(len(e.Messages)) - 1
	}
}

// IDOf returns the id of a message that has been sent.
func (l *Legend) IDOf(seq event.Seq) ID { return idOf(l.epochs, seq) }

// Code codes all but the names and the timeline.
func (l *Legend) Code(c *wire.Codec) {
	wire.Int(c, &l.Now)
	wire.Uint(c, &l.LastSeq)
	codeEpochs(c, &l.epochs)
	if c.Decoding() {
		checkEpochs(c, l.epochs, l.LastSeq)
	}
}
