package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// rebuilding is a data directory that is being made from snapshots.
type rebuilding struct {
	dir string
	fs  disk.FS
}

// rebuild has fill plant a catalog and its spools in an empty directory, and
// then starts each in a new epoch. The node's own file comes last: until then,
// Open refuses the directory.
func rebuild(dir string, options Options, fill func(*rebuilding) error) error {
	r := &rebuilding{dir, options.files()}
	if err := r.fs.MakeDir(dir); err != nil {
		return err
	}
	lock, err := r.fs.Lock(dir)
	if err != nil {
		return err
	}
	if err := checkEmpty(r.fs, dir); err != nil {
		return errors.Join(err, lock.Close())
	}
	if err = fill(r); err == nil {
		self, _ := mesh.LoadSelf(r.fs, dir) // There is none yet.
		err = self.Update(beginSeceding)
	}
	if err = errors.Join(err, lock.Close()); err == nil {
		err = openAndClose(dir, options)
	}
	if err != nil && !errors.Is(err, disk.ErrLocked) {
		return errors.Join(err, r.clear())
	}
	return err
}

// ownNames leaves out what a file system puts at its root.
func ownNames(files disk.FS, dir string) ([]string, error) {
	names, err := files.List(dir)
	return slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" }), err
}

func checkEmpty(files disk.FS, dir string, harmless ...string) error {
	names, err := ownNames(files, dir)
	names = slices.DeleteFunc(names, func(name string) bool { return name == disk.LockName || slices.Contains(harmless, name) })
	if len(names) > 0 {
		return fmt.Errorf("%s is not empty, as it holds %s; give an empty or a new directory", dir, names[0])
	}
	return err
}

func (r *rebuilding) clear() error {
	names, err := ownNames(r.fs, r.dir)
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

// plant makes a replica of a snapshot, which belongs to no group.
func (r *rebuilding) plant(number, generation uint64, next func() ([]byte, error)) (*store.Received, error) {
	return store.Plant(r.fs, spoolDir(r.dir, number), store.Birth{ID: mesh.NewID(), Roster: consensus.Roster{Generation: generation}}, next)
}

func (r *rebuilding) plantContents(number, generation uint64, contents store.Contents) (*store.Received, error) {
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
	return r.plant(number, generation, func() ([]byte, error) {
		block, err, _ := pull()
		return block, err
	})
}
