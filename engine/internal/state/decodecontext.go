package state

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// DecodeContext is the part of a state that it takes to read the events after it:
// their time, their messages' ids and their queues' names.
type DecodeContext struct {
	Now     event.Instant
	LastSeq event.Seq
	Queues  map[event.QueueID]string
	// Timeline is not coded, as a correction of the clock changes it for earlier events too.
	Timeline event.Timeline
	epochs   []epoch
}

func (r *spoolRecord) decodeContext() DecodeContext {
	return DecodeContext{Now: r.now, LastSeq: r.lastSeq, Timeline: r.timeline, Queues: map[event.QueueID]string{}, epochs: slices.Clone(r.epochs)}
}

// DecodeContext returns one that shares nothing with the state.
func (s *State) DecodeContext() DecodeContext {
	dc := s.decodeContext()
	for id, q := range s.byID {
		dc.Queues[id] = q.name
	}
	return dc
}

// DecodeContext returns one that shares nothing with the image.
func (image *Image) DecodeContext() DecodeContext {
	dc := image.spool.decodeContext()
	for i := range image.queues {
		dc.Queues[image.queues[i].id] = image.queues[i].name
	}
	return dc
}

// Follow takes in an event. It leaves a deleted queue's name for the caller to drop.
func (dc *DecodeContext) Follow(ev event.Event) {
	switch e := ev.(type) {
	case *event.Stamped:
		dc.Now = e.At
	case *event.TimelineChanged:
		dc.Timeline = e.Timeline
	case *event.EpochStarted:
		dc.epochs = append(dc.epochs, epoch{number: e.Epoch, after: dc.LastSeq})
	case *event.QueueCreated:
		dc.Queues[e.QueueID] = e.Name
	case *event.Sent:
		dc.LastSeq = e.First + event.Seq(len(e.Messages)) - 1
	}
}

// IDOf returns the id of a message that has been sent.
func (dc *DecodeContext) IDOf(seq event.Seq) ID { return idOf(dc.epochs, seq) }

// Code codes all but the names and the timeline.
func (dc *DecodeContext) Code(c *wire.Codec) {
	wire.Int(c, &dc.Now)
	wire.Uint(c, &dc.LastSeq)
	codeEpochs(c, &dc.epochs)
	if c.Decoding() {
		checkEpochs(c, dc.epochs, dc.LastSeq)
	}
}

// Legend is the former name of DecodeContext.
type Legend = DecodeContext

// Legend is the former name of DecodeContext.
func (s *State) Legend() DecodeContext { return s.DecodeContext() }

// Legend is the former name of DecodeContext.
func (image *Image) Legend() DecodeContext { return image.DecodeContext() }
