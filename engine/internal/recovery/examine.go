package recovery

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Finding is something that is wrong in a data directory, or that a salvage leaves out.
type Finding struct {
	// Spool is a name, "account/name", or in brackets the catalog or the node.
	Spool string
	Text  string
}

// examiner reads the directory of a stopped node, and changes nothing.
type examiner struct {
	dir   string
	fs    crypt.Files
	clock clock.Clock
	lock  io.Closer
	found func(Finding)
}

func (d Directory) newExaminer(found func(Finding)) (x *examiner, err error) {
	dir := d.config.Dir
	x = &examiner{dir: dir, clock: d.config.Clock, found: found}
	d.config.FS = disk.ForReading(d.config.FS)
	x.fs, err = d.config.LoadKeys()
	if err != nil {
		return nil, err
	}
	names, err := x.fs.List(dir)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, "catalog") && !slices.Contains(names, "spools") {
		return nil, fmt.Errorf("%s is not a data directory, as it has no catalog and no spools", dir)
	}
	x.lock, err = x.fs.Lock(dir)
	return x, err
}

func (x *examiner) note(spool string, format string, args ...any) {
	x.found(Finding{spool, fmt.Sprintf(format, args...)})
}

func (x *examiner) examination(spool string) *store.Examination {
	note := func(format string, args ...any) { x.note(spool, format, args...) }
	return &store.Examination{Repairer: state.Repairer{Blank: event.Config{Settings: settings.Default()}, Note: note}}
}

// examine lets use see a replica, if its directory holds one.
func (x *examiner) examine(number uint64, e *store.Examination, use func() error) error {
	if exists, err := store.Exists(x.fs, host.SpoolDir(x.dir, number)); err != nil || !exists {
		return err
	}
	if err := e.Run(x.fs, host.SpoolDir(x.dir, number)); err != nil {
		return err
	}
	return errors.Join(use(), e.Close())
}

// readCatalog returns what is left of the catalog, and whether that is all of it.
func (x *examiner) readCatalog(note func(format string, args ...any)) (snapshot *catalog.Snapshot, whole bool, err error) {
	e, damaged := x.examination(catalog.Title), false
	e.Note = func(format string, args ...any) {
		damaged = true
		note(format, args...)
	}
	snapshot = catalog.NewSnapshot(catalog.Settings{})
	err = x.examine(catalog.Number, e, func() (err error) {
		snapshot, err = catalog.Read(e.State)
		return err
	})
	return snapshot, !damaged && snapshot.Counter.Version > 0, err
}

func ignore(string, ...any) {}

// Verify reads the catalog and every spool of a stopped node as a start would,
// and then every payload. It tells found of all damage, changes nothing, and
// returns what is sound of each spool. A torn last write is no damage.
func (d Directory) Verify(found func(Finding)) (sound []host.RecoveryPoint, err error) {
	x, err := d.newExaminer(found)
	if err != nil {
		return nil, err
	}
	defer x.lock.Close()
	self, err := mesh.LoadIdentity(x.fs, x.dir)
	if err != nil {
		x.note("(node)", "%v", err)
	}
	snapshot, _, err := x.readCatalog(ignore)
	if err != nil {
		return nil, err
	}
	// Only a lone node has a copy of every spool that has ever run.
	lone := self.Get().Name == "" && !self.Get().Standby
	for _, spool := range append([]*catalog.Spool{{Name: catalog.Title}}, catalog.Sorted(snapshot.Spools)...) {
		point, err := x.verify(spool, spool.Number == catalog.Number || (lone && spool.Generation() < self.Get().NextGeneration))
		if err != nil {
			return nil, fmt.Errorf("spool %s: %w", spool.Title(), err)
		}
		sound = append(sound, point)
	}
	return sound[1:], nil
}

func (x *examiner) verify(spool *catalog.Spool, mustExist bool) (host.RecoveryPoint, error) {
	dir, title, point := host.SpoolDir(x.dir, spool.Number), spool.Title(), host.PointOf(spool, nil, 0)
	if exists, err := store.Exists(x.fs, dir); err != nil || (!exists && !mustExist) {
		return point, err
	}
	switch recovered, err := store.Recover(dir, store.Options{FS: x.fs}); {
	case errors.Is(err, disk.ErrUnknownFormat), errors.Is(err, crypt.ErrKey):
		return point, err
	case errors.Is(err, store.ErrInconsistent): // The examination finds that too, and any in the last entries.
	case err != nil:
		x.note(title, "%v", err)
	case recovered.Skipped != nil:
		x.note(title, "%v; a start would replay the log in its place", recovered.Skipped)
	}
	e := x.examination(title)
	note := e.Note
	e.Note = ignore
	err := x.examine(spool.Number, e, func() error {
		for _, index := range slices.Sorted(maps.Keys(e.Inconsistent)) {
			note("%v", e.Inconsistent[index])
		}
		e.Note = func(format string, args ...any) { note("a salvage would say: "+format, args...) }
		if err := e.DropUnreadable(); err != nil {
			return err
		}
		contents := e.Contents()
		point = host.PointOf(spool, contents.Image, contents.At.Index)
		return nil
	})
	return point, err
}

// Dump visits the events that the log of a stopped node has of one spool, which
// is a name or "account/name". It reads on past damage, and tells found of it.
func (d Directory) Dump(spool string, visit func(history.Event) error, found func(Finding)) error {
	x, err := d.newExaminer(found)
	if err != nil {
		return err
	}
	defer x.lock.Close()
	snapshot, _, err := x.readCatalog(ignore)
	if err != nil {
		return err
	}
	spools := catalog.Sorted(snapshot.Spools)
	i := slices.IndexFunc(spools, func(s *catalog.Spool) bool { return s.IsNamed(spool) })
	if i < 0 {
		return fault.New(fault.SpoolNotFound, "the catalog has no spool %.80q", spool)
	}
	e := x.examination(spool)
	e.FromOldest, e.Visit = true, func(index uint64, data []byte, decoding *state.DecodeContext) error {
		return history.DecodeEntry(index, data, decoding, visit)
	}
	err = x.examine(spools[i].Number, e, func() error { return nil })
	if err == nil && e.State == nil {
		return fault.New(fault.SpoolNotFound, "this node has no copy of spool %s", spool)
	}
	return err
}
