package store

import (
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// ErrInconsistent reports an entry that passes its checksums but contradicts the state.
// It does not count as damage. A damaged replica discards its files and asks another for
// a snapshot, but every replica may hold this same entry, and then all would discard
// theirs.
var ErrInconsistent = errors.New("cannot follow the entries before it")

// ApplyEvents calls apply with each event of a stored entry, of which it must keep no
// part. If apply panics, because an event contradicts the state, it returns
// ErrInconsistent. The state is then half changed and must not be used.
func ApplyEvents(index uint64, events event.Entry, apply func(event.Event)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("entry %d %w (%v)", index, ErrInconsistent, cause)
		}
	}()
	return new(event.Skimmer).Skim(events, apply)
}
