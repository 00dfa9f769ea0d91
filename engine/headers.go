package engine

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
)

// Header is a named value that travels with a message. SQS shows it as a message attribute.
//
// Its Name is up to 256 letters, digits, hyphens, underscores and inner dots. Its Type
// is "String", which "" also means, "Number" or "Binary", with any label after a dot.
// Its Value is not empty, and is text unless the type is Binary.
type Header = envelope.Header

// Envelope is the form in which headers are kept in a message's attributes. It also
// has what only SQS knows of a message. Most programs need only Message.Headers.
type Envelope = envelope.Envelope

// The names of the headers that carry a W3C trace context.
const (
	TraceParent = "traceparent"
	TraceState  = "tracestate"
)

// The bounds on a message's Headers. The bytes are those of names, types and values.
const (
	MaxHeaders     = 32
	MaxHeaderBytes = 8 << 10
)

// IsText reports whether every API can carry a string as it is. SQS is the narrowest, as it speaks XML.
func IsText(s string) bool { return envelope.IsText(s) }

// AsText returns a payload as it is if every API can carry it, and otherwise as a data URL.
func AsText(payload []byte) (text string, encoded bool) { return envelope.AsText(payload) }

// TextRule ends a sentence about a string that is not text.
const TextRule = envelope.CharacterRule

// Envelope decodes the attributes. It is empty if d is nil, or they have another form.
func (d *Details) Envelope() Envelope {
	if d == nil || len(d.Attributes) == 0 {
		return Envelope{}
	}
	return envelope.Decode(d.Attributes)
}

// Headers returns the message's, in the order of their names. D may be nil.
func (d *Details) Headers() []Header { return d.Envelope().Headers }

func checkHeaders(headers []Header) error {
	if len(headers) > MaxHeaders {
		return fault.New(fault.Invalid, "a message has at most %d headers (fixed bound, scope: message), not %d", MaxHeaders, len(headers))
	}
	bytes := 0
	for i, h := range headers {
		bytes += len(h.Name) + len(h.Type) + len(h.Value)
		if bytes > MaxHeaderBytes {
			return fault.New(fault.Invalid, "a message's headers are at most %d bytes together (fixed bound, scope: message)", MaxHeaderBytes)
		}
		problem := h.Problem()
		if slices.ContainsFunc(headers[:i], func(earlier Header) bool { return earlier.Name == h.Name }) {
			problem = "is given twice"
		}
		if problem != "" {
			return fault.New(fault.Invalid, "the header %.80q %s", h.Name, problem)
		}
	}
	return nil
}

func isTraceHeader(h Header) bool { return h.Name == TraceParent || h.Name == TraceState }
