package sqs

import (
	"slices"
	"sync"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

// keptPayloadBytes is room for a batch of ordinary size.
const keptPayloadBytes = 16 << 10

// outgoing has the messages of one send. The engine keeps no part of them, so their memory is reused.
type outgoing struct {
	messages []engine.Message
	payloads []byte
}

var outgoings = sync.Pool{New: func() any { return new(outgoing) }}

func newOutgoing() *outgoing { return outgoings.Get().(*outgoing) }

// add returns a new message, to be filled in before the next call.
func (o *outgoing) add(body aws.Text) *engine.Message {
	o.messages = append(o.messages, engine.Message{Payload: o.copyOf(body)})
	return &o.messages[len(o.messages)-1]
}

func (o *outgoing) copyOf(body aws.Text) []byte {
	start := len(o.payloads)
	if start+len(body) > keptPayloadBytes {
		return []byte(body)
	}
	o.payloads = append(o.payloads, body...)
	return slices.Clip(o.payloads[start:])
}

func (o *outgoing) recycle() {
	clear(o.messages)
	o.messages, o.payloads = o.messages[:0], o.payloads[:0]
	outgoings.Put(o)
}
