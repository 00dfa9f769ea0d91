package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// base is where a past state is rebuilt from, as events cannot run backwards:
// a checkpoint of the state's image, and a pack of its payloads. The pack is
// written first and removed last.
type base struct {
	index uint64
	at    event.Instant
}

const (
	baseSuffix = ".base"
	packSuffix = ".pack"
	baseName   = "%020d-%d"
	// readStep bounds the payloads that are in memory while a base is written.
	readStep = 4 << 20
)

func (b base) path(dir, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf(baseName, b.index, b.at)+suffix)
}

func parseBase(name string) (b base, ok bool) {
	stem, _, _ := strings.Cut(name, ".")
	_, err := fmt.Sscanf(stem, "%d-%d", &b.index, &b.at)
	return b, err == nil
}

func listNames(files disk.FS, dir string) ([]string, error) {
	names, err := files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// listBases returns them oldest first.
func listBases(files disk.FS, dir string) (bases []base, err error) {
	names, err := listNames(files, dir)
	for _, name := range names {
		if strings.HasSuffix(name, baseSuffix) {
			if b, ok := parseBase(name); ok {
				bases = append(bases, b)
			}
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

// removeBases also removes the pieces of those that were never finished.
func removeBases(files disk.FS, dir string, unwanted func(base) bool) error {
	names, err := listNames(files, dir)
	for _, name := range names {
		if b, ok := parseBase(name); ok && unwanted(b) && err == nil {
			if err = files.Remove(filepath.Join(dir, name)); err == nil {
				err = files.SyncDir(dir)
			}
		}
	}
	return err
}

// renewBase takes a base if one is due, and returns when the next will be.
func (r *Recorder) renewBase(ctx context.Context) (due event.Instant, err error) {
	if !r.Settings().Payloads || r.Source.Committed() == 0 { // A new replica has no state until its snapshot.
		return event.Never, nil
	}
	now := r.Source.Now()
	due, err = r.baseDue(now)
	if err != nil || due > now {
		return due, err
	}
	u := &r.upkeep
	if u.baseFailure != nil && now < u.baseFailedAt.Add(retryAfter) {
		return 0, u.baseFailure
	}
	err = r.Source.WithCut(ctx, func(cut Cut) error { return r.writeBase(ctx, cut, now) })
	u.baseFailure, u.baseFailedAt = err, now
	if err == nil {
		r.trouble.Store(nil)
	}
	return now.Add(r.Settings().MaxAge / 2), err
}

// baseDue spaces bases by half of either bound, and by the size of the last, so
// that copying a large backlog never outweighs the traffic.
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
	case newest.index < kept.WholeFrom()-1:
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

func (r *Recorder) sizeOf(b base) (bytes int64) {
	for _, suffix := range []string{baseSuffix, packSuffix} {
		if file, err := r.FS.Open(b.path(r.Dir, suffix)); err == nil {
			size, _ := file.Size() // A base that cannot be measured is soon replaced.
			bytes += size
			_ = file.Close() // Nothing was written through it.
		}
	}
	return bytes
}

func (r *Recorder) writeBase(ctx context.Context, cut Cut, now event.Instant) error {
	if !r.Space.Claim(cut.Image.StoredBytes, 0) {
		return errNoRoom
	}
	defer r.Space.Settle(cut.Image.StoredBytes)
	// With the entries up to it stored, a log that later replaces them is noticed.
	r.Secure(cut.Index)
	select {
	case r.writingBase <- struct{}{}:
		defer func() { <-r.writingBase }()
	case <-ctx.Done():
		return ctx.Err()
	}
	finished, err := listBases(r.FS, r.Dir)
	if err == nil {
		err = removeBases(r.FS, r.Dir, func(b base) bool { return !slices.Contains(finished, b) })
	}
	if err := cmp.Or(err, r.FS.MakeDir(r.Dir)); err != nil {
		return err
	}
	b := base{cut.Index, max(now, cut.Image.Now()+1)} // The cut may have waited, and taken in later events.
	err = snapshot.WritePack(r.FS, b.path(r.Dir, packSuffix), func(put func(uint64, []byte) error) error { return copyPayloads(ctx, cut, put) })
	if err != nil {
		return err
	}
	return snapshot.WriteCheckpoint(r.FS, b.path(r.Dir, baseSuffix), func(put func([]byte) error) error {
		return cut.Image.Encode(func(block []byte) error { return errors.Join(ctx.Err(), put(block)) })
	})
}

// copyPayloads leaves out one that cannot be read, and whoever asks for it later is told.
func copyPayloads(ctx context.Context, cut Cut, put func(uint64, []byte) error) (err error) {
	refs := slices.SortedFunc(cut.Image.Payloads, func(a, b event.PayloadRef) int { return cmp.Compare(a.Seq, b.Seq) })
	var buffer []byte
	for len(refs) > 0 && err == nil {
		count := 0
		for bytes := 0; count < len(refs) && bytes < readStep; count++ {
			bytes += int(refs[count].Size) + event.PayloadOverhead
		}
		buffer = cut.ReadPayloads(refs[:count], buffer, func(i int, payload []byte, unreadable error) {
			switch {
			case err != nil:
			case disk.IsShortage(unreadable): // It will pass, so the base is tried again.
				err = unreadable
			case unreadable == nil:
				err = put(uint64(refs[i].Seq), payload)
			}
		})
		refs, err = refs[count:], cmp.Or(err, ctx.Err())
	}
	return err
}
