package recovery

import (
	"errors"
	"io/fs"
	"iter"
	"path/filepath"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// rebuilding is a data directory that is being made from snapshots.
type rebuilding struct {
	dir string
	fs  crypt.Files
	// amend, unless it is nil, changes each state before it is saved.
	amend func(*state.State)
}

// rebuild has fill install a catalog and its spools in an empty directory, and
// then starts each in a new epoch. The node's own file comes last: until then,
// Open refuses the directory.
func (d Directory) rebuild(fill func(*rebuilding) error) error {
	dir := d.config.Dir
	r := &rebuilding{dir: dir, fs: crypt.Files{FS: d.config.FS}}
	if err := r.fs.MakeDir(dir); err != nil {
		return err
	}
	lock, err := r.fs.Lock(dir)
	if err != nil {
		return err
	}
	if err := host.CheckEmpty(r.fs, dir); err != nil {
		return errors.Join(err, lock.Close())
	}
	r.fs, err = d.config.LoadKeys()
	if err == nil {
		err = r.fs.Keys.Save(r.fs, dir)
	}
	if err == nil {
		err = fill(r)
	}
	if err == nil {
		self, _ := mesh.LoadIdentity(r.fs, dir) // There is none yet.
		err = self.Update(markForced)
	}
	err = errors.Join(err, lock.Close())
	if err == nil {
		err = d.finishForcing()
	}
	if err != nil && !errors.Is(err, disk.ErrLocked) {
		return errors.Join(err, r.clear())
	}
	return err
}

func (r *rebuilding) clear() error {
	names, err := host.OwnNames(r.fs, r.dir)
	for _, name := range names {
		err = errors.Join(err, removeTree(r.fs, filepath.Join(r.dir, name)))
	}
	return err
}

func removeTree(files disk.FS, path string) (err error) {
	names, _ := files.List(path) // A file has none.
	for _, name := range names {
		err = errors.Join(err, removeTree(files, filepath.Join(path, name)))
	}
	if failure := files.Remove(path); !errors.Is(failure, fs.ErrNotExist) {
		err = errors.Join(err, failure)
	}
	return err
}

// install makes a replica of a snapshot, which belongs to no group.
func (r *rebuilding) install(number, generation uint64, next func() ([]byte, error)) (*store.Received, error) {
	return store.CreateFromSnapshot(r.fs, host.SpoolDir(r.dir, number), store.Bootstrap{ID: mesh.NewID(), Membership: consensus.Membership{Generation: generation}}, next, r.amend)
}

func (r *rebuilding) installContents(number, generation uint64, contents store.Contents) (*store.Received, error) {
	pull, stop := iter.Pull2(func(yield func([]byte, error) bool) {
		stopped := errors.New("the snapshot is not read to its end")
		err := contents.Write(func(block []byte) error {
			if !yield(block, nil) {
				return stopped
			}
			return nil
		}, func(unreadable error) error { return unreadable })
		if !errors.Is(err, stopped) {
			yield(nil, err)
		}
	})
	defer stop()
	return r.install(number, generation, func() ([]byte, error) {
		block, err, _ := pull()
		return block, err
	})
}
