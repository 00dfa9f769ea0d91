package history

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// base names a saved state: the index of its last entry, and when it was taken. It is two
// files, a checkpoint of the state and a pack of its payloads. The pack is written first
// and removed last, so a base whose checkpoint exists is complete.
type base struct {
	index uint64
	at    event.Instant
}

const (
	baseSuffix = ".base"
	packSuffix = ".pack"
	baseName   = "%020d-%d"
)

func (b base) path(dir, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf(baseName, b.index, b.at)+suffix)
}

func parseBase(name string) (b base, ok bool) {
	stem, _, _ := strings.Cut(name, ".")
	_, err := fmt.Sscanf(stem, "%d-%d", &b.index, &b.at)
	return b, err == nil
}

// listBases returns the complete bases, oldest first.
func listBases(files disk.FS, dir string) (bases []base, err error) {
	names, err := disk.ListIfExists(files, dir)
	for _, name := range names {
		if b, ok := parseBase(name); ok && strings.HasSuffix(name, baseSuffix) {
			bases = append(bases, b)
		}
	}
	return bases, err
}

// baseAt returns the newest base at or before an index.
func baseAt(bases []base, index uint64) (base, bool) {
	for _, b := range slices.Backward(bases) {
		if b.index <= index {
			return b, true
		}
	}
	return base{}, false
}

// removeBases removes the files of the unwanted bases, complete or not. Names are sorted,
// so each checkpoint goes before its pack.
func removeBases(files disk.FS, dir string, unwanted func(base) bool) error {
	names, err := disk.ListIfExists(files, dir)
	for _, name := range names {
		if b, ok := parseBase(name); ok && unwanted(b) {
			if err := files.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
			if err := files.SyncDir(dir); err != nil {
				return err
			}
		}
	}
	return err
}

// renewBase writes a base if one is due, and returns when the next will be. After a
// failure it waits for retryAfter before it tries again.
func (r *Recorder) renewBase(ctx context.Context) (due event.Instant, err error) {
	if !r.Settings().Payloads || r.Source.Committed() == 0 { // A new replica has no state until its snapshot.
		return event.Never, nil
	}
	now := r.Source.Now()
	due, err = r.baseDue(now)
	if err != nil || due > now {
		return due, err
	}
	m := &r.maintenance
	if m.baseFailure != nil && now < m.baseFailedAt.Add(retryAfter) {
		return 0, m.baseFailure
	}
	err = r.Source.WithSnapshot(ctx, func(taken Snapshot) error { return r.writeBase(ctx, taken, now) })
	m.baseFailure, m.baseFailedAt = err, now
	if err == nil {
		r.warning.Store(nil)
	}
	return now.Add(r.Settings().MaxAge / 2), err
}

// baseDue returns when the next base should be written.
//
// One is due at once if there is none since the last gap. Otherwise one is due when the
// newest is half as old as the age limit, or half the size limit has been written since,
// so that trimming always finds a recent base to stop at. For size it also waits until
// the traffic outweighs the last base, so that copying a large backlog never dominates.
// An idle spool needs no new base until its next entry.
func (r *Recorder) baseDue(now event.Instant) (event.Instant, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept, err := r.reader()
	if err != nil || len(kept.bases) == 0 {
		return now, err
	}
	newest, limits := kept.bases[len(kept.bases)-1], r.bounds()
	var since int64
	for _, s := range kept.segments {
		if s.First > newest.index {
			since += s.Bytes
		}
	}
	switch due := newest.at.Add(limits.age / 2); {
	case newest.index < kept.contiguousFrom()-1:
		return now, nil
	case since >= limits.bytes/2 && since >= r.sizeOf(newest):
		return now, nil
	case due <= now && newest.index >= kept.Last:
		r.inbox.wakeAtNext()
		return event.Never, nil
	default:
		return due, nil
	}
}

func (r *Recorder) sizeOf(b base) int64 {
	return disk.FileSize(r.FS, b.path(r.Dir, baseSuffix)) + disk.FileSize(r.FS, b.path(r.Dir, packSuffix))
}

func (r *Recorder) writeBase(ctx context.Context, taken Snapshot, now event.Instant) error {
	if !r.Space.Reserve(taken.Image.StoredBytes, 0) {
		return errNoRoom
	}
	defer r.Space.Release(taken.Image.StoredBytes)
	// Store the entries up to the base first. If a restore later gives their positions to
	// other entries, the difference is noticed and the base is removed.
	r.SyncThrough(taken.Index)
	if err := r.FS.MakeDir(r.Dir); err != nil {
		return err
	}
	b := base{taken.Index, max(now, taken.Image.Now()+1)} // The snapshot may have events from after now.
	return r.withBasesLocked(ctx, func([]base) error { return r.writeBaseFiles(ctx, b, taken) })
}

// withBasesLocked removes the files of unfinished bases, and calls use with the others.
func (r *Recorder) withBasesLocked(ctx context.Context, use func(complete []base) error) error {
	select {
	case r.writingBase <- struct{}{}:
		defer func() { <-r.writingBase }()
	case <-ctx.Done():
		return ctx.Err()
	}
	complete, err := listBases(r.FS, r.Dir)
	if err != nil {
		return err
	}
	if err := removeBases(r.FS, r.Dir, func(b base) bool { return !slices.Contains(complete, b) }); err != nil {
		return err
	}
	return use(complete)
}

func (r *Recorder) writeBaseFiles(ctx context.Context, b base, taken Snapshot) error {
	err := snapshot.WritePack(ctx, r.FS, b.path(r.Dir, packSuffix), func(put func(uint64, []byte) error) error {
		return taken.ReadPayloads.Each(taken.Image.Payloads, func(seq event.Seq, payload []byte, unreadable error) error {
			if unreadable != nil {
				return nil //nolint:nilerr // The rest is still of use, and a replay that needs this payload will fail.
			}
			return put(uint64(seq), payload)
		})
	})
	if err != nil {
		return err
	}
	return snapshot.WriteCheckpoint(ctx, r.FS, b.path(r.Dir, baseSuffix), taken.Image.Encode)
}
