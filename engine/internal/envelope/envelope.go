// Package envelope is the stored form of a message's headers, which are also its
// SQS attributes. It follows the payload, so memory holds none of it:
//
//	| "sqs1" | dedup id | X-Ray trace | visitor | name | type | value | name ...
//
// Each part after the first is a 4-byte big-endian length and that many bytes.
package envelope

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

const magic = "sqs1"

// Envelope is a message's headers, and what else SQS keeps of it.
type Envelope struct {
	// Headers come back from Decode in the byte order of their names, each with a Type.
	Headers []Header
	// DedupID and XRayTrace are SQS's MessageDeduplicationId and AWSTraceHeader.
	DedupID, XRayTrace string
	// Visitor is the number of the sender's account, unless that owns the queue.
	Visitor string
}

// Encode returns nil for an empty envelope.
func (e Envelope) Encode() []byte {
	if e.DedupID == "" && e.XRayTrace == "" && e.Visitor == "" && len(e.Headers) == 0 {
		return nil
	}
	stored := append(make([]byte, 0, 16+len(e.DedupID)+len(e.XRayTrace)), magic...)
	stored = appendParts(stored, e.DedupID, e.XRayTrace, e.Visitor)
	headers := e.Headers
	if !slices.IsSortedFunc(headers, byName) {
		headers = slices.SortedFunc(slices.Values(headers), byName)
	}
	for _, h := range headers {
		stored = appendParts(stored, h.Name, h.dataType(), h.Value)
	}
	return stored
}

func byName(a, b Header) int { return strings.Compare(a.Name, b.Name) }

func appendParts(stored []byte, parts ...string) []byte {
	for _, part := range parts {
		stored = append(binary.BigEndian.AppendUint32(stored, uint32(len(part))), part...)
	}
	return stored
}

// Decode finds nothing in attributes of another form, which a Go program may have stored.
func Decode(stored []byte) (e Envelope) {
	rest, whole := bytes.CutPrefix(stored, []byte(magic))
	next := func() string {
		whole = whole && len(rest) >= 4 && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-4)
		if !whole {
			return ""
		}
		part := rest[4:][:binary.BigEndian.Uint32(rest)]
		rest = rest[4+len(part):]
		return string(part)
	}
	e.DedupID, e.XRayTrace, e.Visitor = next(), next(), next()
	for whole && len(rest) > 0 {
		e.Headers = append(e.Headers, Header{Name: next(), Type: next(), Value: next()})
	}
	if !whole {
		return Envelope{}
	}
	return e
}
