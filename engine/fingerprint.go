package engine

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// fingerprint tells a retry of a send from another send under the same
// idempotency key. It covers what would be stored of each message, but for its
// Sender and its trace context, which is new at each try. It is never 0.
//
// Fingerprints are stored, so the recipe is part of the format. It need not
// resist forgery: a caller who crafts a collision loses only its own message.
func fingerprint(send *state.Send) uint64 {
	digest := xxhash.New()
	fields := make([]byte, 0, 256)
	for i := range send.Messages {
		m := &send.Messages[i]
		body, attributes := m.Payload[:m.Size-m.AttributeBytes], m.Payload[m.Size-m.AttributeBytes:]
		fields = binary.LittleEndian.AppendUint64(fields[:0], xxhash.Sum64(body))
		fields = binary.LittleEndian.AppendUint64(fields, untracedSum(attributes))
		fields = binary.AppendVarint(append(fields, m.Priority), int64(m.DeliverAt))
		fields = append(binary.AppendUvarint(fields, uint64(len(m.UniqueKey))), m.UniqueKey...)
		fields = binary.AppendUvarint(fields, uint64(m.DelayMillis))
		fields = binary.AppendUvarint(fields, uint64(m.TTLSeconds))
		fields = binary.AppendUvarint(fields, uint64(len(m.Group)))
		fields = append(fields, m.Group...)
		_, _ = digest.Write(fields) // It never fails.
	}
	return max(digest.Sum64(), 1)
}

// untracedSum hashes attributes as if they had no trace context. It is 0 if they have nothing else.
func untracedSum(attributes []byte) uint64 {
	if len(attributes) == 0 {
		return 0
	}
	if e := envelope.Decode(attributes); slices.ContainsFunc(e.Headers, isTraceHeader) {
		e.Headers = slices.DeleteFunc(e.Headers, isTraceHeader)
		return untracedSum(e.Encode())
	}
	return xxhash.Sum64(attributes)
}
