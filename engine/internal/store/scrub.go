package store

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Scrub replaces every file that may hold something which was removed before it began. It
// is a series of checkpoints, so a crash at any step is as harmless as in any other. The
// caller gives it to one SnapshotPoint after another, until none is Left, and then calls
// RemoveLeftovers and Finish.
type Scrub struct {
	// DropPinnedLog lets a step free log that a follower or a standby has yet to read.
	DropPinnedLog bool

	store *Store
	// firstSegment is the first that began after the scrub did, or 0 before the first step.
	firstSegment uint64
	// condemned has the checkpoints and packs that must go. It is nil until the first step lists them.
	condemned map[file]bool
}

// NewScrub changes nothing yet.
func (s *Store) NewScrub() *Scrub { return &Scrub{store: s} }

// Begin must come before each step's SnapshotPoint, on the goroutine that appends. Only the first call does anything.
func (c *Scrub) Begin() error {
	if c.firstSegment != 0 {
		return nil
	}
	first, err := c.store.log.Retire()
	if err == nil {
		c.firstSegment = first
	}
	return err
}

// condemn marks the payload files that must go. A nil Scrub marks none.
func (c *Scrub) condemn(all []*occupancy) error {
	if c == nil {
		return nil
	}
	if c.condemned == nil {
		if err := c.listCondemned(all); err != nil {
			return err
		}
	}
	for _, o := range all {
		o.condemned = c.condemned[file{o.packNumber, packSuffix}] || (!o.isPack() && o.segment < c.firstSegment)
	}
	return nil
}

// listCondemned spares the packs that are wholly live and need no encrypting, so that a
// backlog which waits is copied only once.
func (c *Scrub) listCondemned(all []*occupancy) error {
	s, condemned := c.store, map[file]bool{}
	files, err := s.listFiles()
	if err != nil {
		return err
	}
	for _, f := range files {
		condemned[f] = true
	}
	for _, o := range all {
		o.damaged = false // The message may have been discarded since.
		if pack := (file{o.packNumber, packSuffix}); o.isPack() && o.live == o.packed {
			condemned[pack], err = s.options.FS.NeedsEncrypting(s.path(pack))
			if err != nil {
				return err
			}
		}
	}
	c.condemned = condemned
	return nil
}

// Left returns the paths of the files that have yet to go. Call it between steps, after the first.
func (c *Scrub) Left() (paths []string, err error) {
	s := c.store
	for _, segment := range s.log.Segments() {
		if segment.ID < c.firstSegment {
			paths = append(paths, s.log.Path(segment.ID))
		}
	}
	files, err := s.listFiles()
	for _, f := range files {
		if c.condemned[f] {
			paths = append(paths, s.path(f))
		}
	}
	return paths, err
}

// RemoveLeftovers removes the files that no checkpoint concerns. The replica must have
// caught up, as those include any that it has set aside.
func (c *Scrub) RemoveLeftovers() error {
	return errors.Join(DropAside(c.store.options.FS, c.store.dir), c.store.log.RemoveLeftovers())
}

// Finish records that the scrub is done.
func (c *Scrub) Finish(began event.Instant) error {
	s := c.store
	return scrubFormat.Save(s.options.FS, filepath.Join(s.dir, scrubName), LastScrub{Began: began, Encrypted: s.options.FS.Keys != nil})
}

const scrubName = "scrubbed"

var scrubFormat = disk.Format{Magic: "BOBBINSC", Version: 1}

// LastScrub describes the last scrub that was finished. It is zero if there was none.
type LastScrub struct {
	Began event.Instant `json:"began"`
	// Encrypted is set if it left no clear data.
	Encrypted bool `json:"encrypted"`
}

// loadLastScrub takes a damaged file for none, which only brings the next scrub forward.
func loadLastScrub(files disk.FS, dir string) (last LastScrub, err error) {
	err = scrubFormat.Load(files, filepath.Join(dir, scrubName), &last)
	if disk.IsDamage(err) || errors.Is(err, fs.ErrNotExist) {
		return LastScrub{}, nil
	}
	return last, err
}
