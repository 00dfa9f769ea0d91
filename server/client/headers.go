package client

import (
	"strings"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

// Headers are the named values that travel with a message, which SQS shows as its
// attributes. A W3C trace context is under "traceparent" and "tracestate", so Headers
// converts to OpenTelemetry's propagation.MapCarrier.
type Headers = map[string]string

// HeaderTypes has the SQS type of each header that is no plain string: "Number" or
// "Binary", or any of the three with a dot and a label. A binary value is in base64.
type HeaderTypes = map[string]string

func appendHeaderWords(words []byte, headers Headers, types HeaderTypes) []byte {
	for name, value := range headers {
		words = frames.AppendAnyWord(words, frames.HeaderWord+name, value)
	}
	for name, dataType := range types {
		words = frames.AppendWord(words, frames.TypeWord+name, dataType)
	}
	return words
}

// readHeaderWord ignores any other word, as a later release may add some.
func (d *Delivery) readHeaderWord(key, value string) {
	if name, found := strings.CutPrefix(key, frames.HeaderWord); found {
		d.Headers = with(d.Headers, name, value)
	} else if name, found := strings.CutPrefix(key, frames.TypeWord); found {
		d.HeaderTypes = with(d.HeaderTypes, name, value)
	}
}

func with(values map[string]string, key, value string) map[string]string {
	if values == nil {
		values = map[string]string{}
	}
	values[key] = value
	return values
}
