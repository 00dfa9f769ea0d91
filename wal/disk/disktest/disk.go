// Package disktest is a disk in memory that loses power, fills up and fails on
// request.
package disktest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// ErrPowerCut is what every call returns once the power is cut.
var ErrPowerCut = errors.New("the power is cut")

// Op describes a call that is about to run.
type Op struct {
	// Name is create, open, read, write, truncate, sync, rename, remove,
	// makedir, list, syncdir, space or lock.
	Name string
	Path string
}

// Disk is a disk.FS that knows which of its bytes and names are durable.
type Disk struct {
	mu        sync.Mutex
	files     map[string]*inode
	durable   map[string]*inode
	renames   []rename // changes of name that no SyncDir has covered
	dirs      map[string]bool
	locks     map[string]bool
	capacity  int64
	intercept func(Op) error
	off       bool
}

// rename also stands for a creation (no from) and a removal (no to).
type rename struct {
	from, to string
	file     *inode
}

func (r rename) applyTo(names map[string]*inode) {
	delete(names, r.from)
	if r.to != "" {
		names[r.to] = r.file
	}
}

// New returns an empty disk of 1 TiB.
func New() *Disk {
	return &Disk{
		files:    map[string]*inode{},
		durable:  map[string]*inode{},
		dirs:     map[string]bool{},
		locks:    map[string]bool{},
		capacity: 1 << 40,
	}
}

// Intercept has hook called before every operation, which fails with the
// error that hook returns. The hook may block, and may use the disk.
func (d *Disk) Intercept(hook func(Op) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = hook
}

// SetCapacity resizes the disk. A write that would pass the capacity stores
// what fits and fails with ENOSPC.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Used returns the size of all files.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used()
}

func (d *Disk) used() (bytes int64) {
	for _, file := range d.files {
		bytes += int64(len(file.cached))
	}
	return bytes
}

// PowerCut turns d off and returns the disk that the next boot finds. Of all
// that was not synced, chance decides what is kept, lost or garbled; with a
// nil chance all of it is lost.
func (d *Disk) PowerCut(chance *rand.Rand) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.off = true
	return d.survivor(chance)
}

// Durable returns a copy of all that is synced, and leaves d running.
func (d *Disk) Durable() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.survivor(nil)
}

// CutPowerAfter lets a number of calls change the disk, and cuts the power at the next
// one, as PowerCut does. Calling reboot cuts the power if it is still on. It returns the
// next boot's disk, and whether the cut interrupted a call. CutPowerAfter replaces any
// hook set by Intercept.
func (d *Disk) CutPowerAfter(changes int, chance *rand.Rand) (reboot func() (next *Disk, interrupted bool)) {
	cut := sync.OnceValue(func() *Disk { return d.PowerCut(chance) })
	var seen atomic.Int64
	d.Intercept(func(op Op) error {
		if !slices.Contains([]string{"open", "read", "list", "space", "lock"}, op.Name) && seen.Add(1) > int64(changes) {
			cut()
		}
		return nil
	})
	return func() (*Disk, bool) {
		interrupted := seen.Load() > int64(changes)
		return cut(), interrupted
	}
}

func (d *Disk) survivor(chance *rand.Rand) *Disk {
	names := maps.Clone(d.durable)
	for _, change := range d.renames {
		if chance != nil && chance.IntN(2) == 0 {
			change.applyTo(names)
		}
	}
	next := New()
	next.dirs, next.capacity = maps.Clone(d.dirs), d.capacity
	for _, path := range slices.Sorted(maps.Keys(names)) {
		next.files[path] = names[path].afterPowerCut(chance)
	}
	next.durable = maps.Clone(next.files)
	return next
}

// do runs one operation under the lock, unless the hook or the power stops it.
func (d *Disk) do(op Op, run func() error) error {
	if err := d.consult(op); err != nil {
		return err
	}
	return d.powered(run)
}

func (d *Disk) consult(op Op) error {
	d.mu.Lock()
	hook := d.intercept
	d.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(op)
}

func (d *Disk) powered(run func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.off {
		return ErrPowerCut
	}
	return run()
}

func (d *Disk) change(r rename) {
	r.applyTo(d.files)
	d.renames = append(d.renames, r)
}

func notFound(path string) error {
	return &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

// Evict does nothing: a synced file reads the same from memory and from the disk.
func (*Disk) Evict(string) bool { return false }

// IsOS implements disk.FS.
func (*Disk) IsOS() bool { return false }

// Create implements disk.FS.
func (d *Disk) Create(path string) (disk.File, error) {
	created := &file{disk: d, path: path, inode: &inode{}}
	return created, d.do(Op{"create", path}, func() error {
		if !d.dirs[filepath.Dir(path)] {
			return notFound(path)
		}
		d.change(rename{to: path, file: created.inode})
		return nil
	})
}

// Open implements disk.FS.
func (d *Disk) Open(path string) (disk.File, error) {
	opened := &file{disk: d, path: path}
	return opened, d.do(Op{"open", path}, func() error {
		opened.inode = d.files[path]
		if opened.inode == nil {
			return notFound(path)
		}
		return nil
	})
}

// Rename implements disk.FS, within one directory.
func (d *Disk) Rename(from, to string) error { return d.move("rename", from, to) }

// Remove implements disk.FS.
func (d *Disk) Remove(path string) error { return d.move("remove", path, "") }

func (d *Disk) move(op, from, to string) error {
	return d.do(Op{op, from}, func() error {
		if d.dirs[from] {
			return d.moveDir(from, to)
		} else if d.files[from] == nil {
			return notFound(from)
		}
		d.change(rename{from: from, to: to, file: d.files[from]})
		return nil
	})
}

// moveDir renames or removes a directory, durably at once, as MakeDir is. The directory
// must have no subdirectory.
func (d *Disk) moveDir(from, to string) error {
	if to == "" && len(d.namesIn(from)) > 0 {
		return &fs.PathError{Op: "remove", Path: from, Err: syscall.ENOTEMPTY}
	}
	moved := func(path string) string {
		if filepath.Dir(path) != from {
			return path
		} else if to == "" {
			return ""
		}
		return filepath.Join(to, filepath.Base(path))
	}
	for _, names := range []map[string]*inode{d.files, d.durable} {
		for path, file := range maps.Clone(names) {
			rename{path, moved(path), file}.applyTo(names)
		}
	}
	for i, r := range d.renames {
		d.renames[i].from, d.renames[i].to = moved(r.from), moved(r.to)
	}
	delete(d.dirs, from)
	if to != "" {
		d.dirs[to] = true
	}
	return nil
}

// MakeDir implements disk.FS.
func (d *Disk) MakeDir(dir string) error {
	return d.do(Op{"makedir", dir}, func() error {
		for dir = filepath.Clean(dir); !d.dirs[dir]; dir = filepath.Dir(dir) {
			d.dirs[dir] = true
		}
		return nil
	})
}

// List implements disk.FS.
func (d *Disk) List(dir string) (names []string, err error) {
	err = d.do(Op{"list", dir}, func() error {
		if !d.dirs[dir] {
			return notFound(dir)
		}
		names = d.namesIn(dir)
		return nil
	})
	return names, err
}

func (d *Disk) namesIn(dir string) (names []string) {
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(d.files)), maps.Keys(d.dirs)) {
		if path != dir && strings.HasPrefix(path, dir) && filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names
}

// SyncDir implements disk.FS.
func (d *Disk) SyncDir(dir string) error {
	return d.do(Op{"syncdir", dir}, func() error {
		d.renames = slices.DeleteFunc(d.renames, func(r rename) bool {
			inDir := filepath.Dir(max(r.from, r.to)) == dir
			if inDir {
				r.applyTo(d.durable)
			}
			return inDir
		})
		return nil
	})
}

// Space implements disk.FS.
func (d *Disk) Space(dir string) (space disk.Space, err error) {
	err = d.do(Op{"space", dir}, func() error {
		space = disk.Space{Free: max(0, d.capacity-d.used()), Total: d.capacity}
		return nil
	})
	return space, err
}

// Lock implements disk.FS.
func (d *Disk) Lock(dir string) (io.Closer, error) {
	return lock{d, dir}, d.do(Op{"lock", dir}, func() error {
		if d.locks[dir] {
			return fmt.Errorf("%s: %w", dir, disk.ErrLocked)
		}
		d.locks[dir] = true
		return nil
	})
}

type lock struct {
	disk *Disk
	dir  string
}

func (l lock) Close() error {
	return l.disk.powered(func() error {
		delete(l.disk.locks, l.dir)
		return nil
	})
}
