package token

import (
	"encoding/base64"
	"encoding/binary"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// UnverifiedQueue returns the queue that a token names, or 0 if it is malformed. It
// does not check that the token is genuine, so it can only be a reason to refuse.
func UnverifiedQueue(token []byte) event.QueueID {
	if len(token) != Length {
		return 0
	}
	var raw [rawBytes]byte
	n, err := base64.RawURLEncoding.Decode(raw[:], token)
	if err != nil || n != rawBytes {
		return 0
	}
	return event.QueueID(binary.BigEndian.Uint64(raw[6:]))
}
