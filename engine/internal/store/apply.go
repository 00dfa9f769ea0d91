package store

import (
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// ErrInconsistent reports an entry that passes its checksums but contradicts the
// state. It does not count as damage: every replica may hold the same entry, and
// none would be left to refill the others if each set its files aside.
var ErrInconsistent = errors.New("cannot follow the entries before it")

// ApplyEvents hands a stored entry's events to apply, which panics on one that
// contradicts the state. That is ErrInconsistent, and leaves the state half changed.
func ApplyEvents(index uint64, events event.Entry, apply func(event.Event)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("entry %d %w (%v)", index, ErrInconsistent, cause)
		}
	}()
	return events.EachEvent(apply)
}
