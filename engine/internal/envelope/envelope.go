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
	rest, found := bytes.CutPrefix(stored, []byte(magic))
	r := partReader{rest: rest, broken: !found}
	e.DedupID, e.XRayTrace, e.Visitor = r.next(), r.next(), r.next()
	for !r.broken && len(r.rest) > 0 {
		e.Headers = append(e.Headers, Header{Name: r.next(), Type: r.next(), Value: r.next()})
	}
	if r.broken {
		return Envelope{}
	}
	return e
}

// partReader reads what appendParts wrote.
type partReader struct {
	rest   []byte
	broken bool
}

func (r *partReader) next() string {
	r.broken = r.broken || len(r.rest) < 4 || int64(binary.BigEndian.Uint32(r.rest)) > int64(len(r.rest)-4)
	if r.broken {
		return ""
	}
	part := r.rest[4:][:binary.BigEndian.Uint32(r.rest)]
	r.rest = r.rest[4+len(part):]
	return string(part)
}
