package history

import (
	"context"
	"errors"
)

var errInUse = errors.New("a backup, a replay or a refill is using its history")

// Erase forgets every entry that is committed by now. History goes on with the next.
func (r *Recorder) Erase(ctx context.Context) error {
	defer r.wake() // It may need a new base.
	return r.maintenance.exclusively(ctx, func() error {
		committed := r.Source.Committed()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.trimPauses > 0 {
			return errInUse
		}
		r.catchUp(committed)
		r.open, r.start, r.overlap = chunkBuilder{}, r.next, nil
		return r.removeAll()
	})
}

func (r *Recorder) eraseIfOff() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.settings.Off {
		return nil
	}
	return r.removeAll()
}

func (r *Recorder) removeAll() error {
	if _, err := r.archive.Segments(); err != nil { // Leave a newer release's files alone.
		return err
	}
	r.warning.Store(nil)
	basesErr := removeBases(r.FS, r.Dir, func(base) bool { return true })
	return errors.Join(basesErr, r.archive.Trim(^uint64(0))) // Erase as much as possible, even after a failure.
}
