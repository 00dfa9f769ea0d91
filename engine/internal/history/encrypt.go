package history

import (
	"context"
)

// Encrypted reports whether the node has a key, and no file here is clear.
func (r *Recorder) Encrypted() bool { return r.encrypted.Load() }

// encrypt rewrites the files from before the node had a key. It is part of a pass, so no
// trim can remove a file meanwhile.
func (r *Recorder) encrypt(ctx context.Context) error {
	if r.FS.Keys == nil || r.Encrypted() {
		return nil
	}
	proceed := func(bytes int64) error {
		if !r.Space.Reserve(bytes, 0) {
			return errNoRoom
		}
		r.Space.Release(bytes) // They count as used until the disk is next measured.
		return ctx.Err()
	}
	if err := r.archive.Encrypt(proceed); err != nil {
		return err
	}
	err := r.withBasesLocked(ctx, func(complete []base) error {
		for _, b := range complete {
			for _, suffix := range []string{packSuffix, baseSuffix} {
				if err := r.FS.Encrypt(b.path(r.Dir, suffix), proceed); err != nil {
					return err
				}
			}
		}
		return nil
	})
	r.encrypted.Store(err == nil)
	return err
}
