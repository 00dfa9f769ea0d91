package state

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// DecodeContext is the little of a state that history needs to make sense of the
// events after it. An event names queues and messages by number and has no time of
// its own; this gives the queues' names, the messages' ids and the time.
type DecodeContext struct {
	Now     event.Instant
	LastSeq event.Seq
	Queues  map[event.QueueID]string
	// Timeline is not stored by Code, as a correction of the clock changes it for earlier events too.
	Timeline event.Timeline
	epochs   []epoch
}

func (r *spoolRecord) decodeContext() DecodeContext {
	return DecodeContext{Now: r.now, LastSeq: r.lastSeq, Timeline: r.timeline, Queues: map[event.QueueID]string{}, epochs: slices.Clone(r.epochs)}
}

// DecodeContext returns the context of the next event. It shares no memory with the state.
func (s *State) DecodeContext() DecodeContext {
	dc := s.decodeContext()
	for id, q := range s.byID {
		dc.Queues[id] = q.name
	}
	return dc
}

// DecodeContext returns the context of the event after the image. It shares no memory with the image.
func (image *Image) DecodeContext() DecodeContext {
	dc := image.spool.decodeContext()
	for i := range image.inOrder() { // A checkpoint that shares the image may be sorting it.
		dc.Queues[image.queues[i].id] = image.queues[i].name
	}
	return dc
}

// Follow moves the context past an event. A deleted queue's name stays, for the
// caller to drop once it has described the deletion.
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
		dc.LastSeq = e.Last()
	}
}

// IDOf returns the id of a message that has been sent.
func (dc *DecodeContext) IDOf(seq event.Seq) ID { return idOf(dc.epochs, seq) }

// Code encodes or decodes all of the context but Queues and Timeline.
func (dc *DecodeContext) Code(c *wire.Codec) {
	wire.Int(c, &dc.Now)
	wire.Uint(c, &dc.LastSeq)
	codeEpochs(c, &dc.epochs)
	if c.Decoding() {
		checkEpochs(c, dc.epochs, dc.LastSeq)
	}
}
