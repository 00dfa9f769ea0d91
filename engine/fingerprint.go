package engine

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// fingerprint tells a retry of a send from another send under the same
// idempotency key. It covers what would be stored of each message, but for its
// Sender, and is never 0.
//
// Fingerprints are stored, so the recipe is part of the format. It need not
// resist forgery: a caller who crafts a collision loses only its own message.
func fingerprint(send *state.Send) uint64 {
	digest := xxhash.New()
	fields := make([]byte, 0, 256)
	for i := range send.Messages {
		m := &send.Messages[i]
		fields = binary.LittleEndian.AppendUint64(fields[:0], xxhash.Sum64(m.Payload))
		fields = binary.AppendUvarint(fields, uint64(m.AttributeBytes))
		fields = binary.AppendUvarint(fields, uint64(m.DelayMillis))
		fields = binary.AppendUvarint(fields, uint64(m.TTLSeconds))
		fields = binary.AppendUvarint(fields, uint64(len(m.Group)))
		fields = append(fields, m.Group...)
		_, _ = digest.Write(fields) // It never fails.
	}
	return max(digest.Sum64(), 1)
}
