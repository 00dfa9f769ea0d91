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
// caller gives it to one SnapshotPoint after another, until Left is 0, and then calls Finish.
type Scrub struct {
	// IgnorePins lets a step free log that a follower or a standby has yet to read.
	IgnorePins bool

	store *Store
	// everything spares no pack, as for a replica that has to get rid of clear data.
	everything bool
	// firstSegment is the first that began after the scrub did, or 0 before the first step.
	firstSegment uint64
	// condemned has the checkpoints and packs that must go. It is nil until the first step lists them.
	condemned map[file]bool
}

// NewScrub changes nothing yet. With everything set, it also rewrites the packs that are wholly live.
func (s *Store) NewScrub(everything bool) *Scrub { return &Scrub{store: s, everything: everything} }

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
		files, err := c.store.listFiles()
		if err != nil {
			return err
		}
		c.condemned = map[file]bool{}
		for _, f := range files {
			c.condemned[f] = true
		}
		for _, o := range all {
			if o.isPack() && o.live == o.packed && !c.everything { // So a backlog that waits is copied only once.
				delete(c.condemned, file{o.packNumber, packSuffix})
			}
		}
	}
	for _, o := range all {
		o.condemned = c.condemned[file{o.packNumber, packSuffix}] || (!o.isPack() && o.segment < c.firstSegment)
	}
	return nil
}

// Left counts the files that have yet to go. Call it between steps, after the first.
func (c *Scrub) Left() (left int, err error) {
	for _, segment := range c.store.log.Segments() {
		if segment.ID < c.firstSegment {
			left++
		}
	}
	files, err := c.store.listFiles()
	for _, f := range files {
		if c.condemned[f] {
			left++
		}
	}
	return left, err
}

// Finish removes the files that no checkpoint concerns, and records that the scrub is done.
// The replica must have caught up, as those include any that it has set aside.
func (c *Scrub) Finish(began event.Instant) error {
	s := c.store
	if err := DropAside(s.options.FS, s.dir); err != nil {
		return err
	}
	if err := s.log.RemoveLeftovers(); err != nil {
		return err
	}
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
