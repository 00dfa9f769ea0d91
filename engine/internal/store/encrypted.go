package store

import (
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/crypt"
)

// The data of an encrypted entry is two series of boxes: one for all that precedes its
// payloads, and one for those. The payload table points at the second, within which a
// payload is found as it would be in a clear entry.

var encryptionBuffers = sync.Pool{New: func() any { return new([]byte) }}

func encryptEntry(keys *crypt.Keyring, dst []byte, entry consensus.Entry) []byte {
	events, _ := EventsOf(entry) // If it is malformed, Commit reports that.
	front := entry.Data[:len(entry.Data)-len(events.Payloads)]
	return keys.Encrypt(keys.Encrypt(dst, front), events.Payloads)
}

// isEncrypted reports whether a segment's entries are. A node gets its key at a start, which
// begins a segment, and it never loses it. So no segment has both kinds, and the clear ones come first.
func (s *Store) isEncrypted(segment uint64) bool {
	return s.encryptedFrom != 0 && segment >= s.encryptedFrom
}

// readEncrypted fills p from an offset in the series of boxes at a position.
func (s *Store) readEncrypted(p []byte, series wal.Position, offset int64) error {
	err := s.options.FS.Keys.ReadAt(p, offset, func(boxes []byte, at int64) (int, error) {
		return s.log.ReadUpTo(boxes, wal.Position{Segment: series.Segment, Offset: series.Offset + at})
	})
	if err != nil {
		return crypt.Locate(err, s.log.Path(series.Segment), series.Offset+offset)
	}
	return nil
}
