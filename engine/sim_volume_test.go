package engine_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// volume is a simulated disk as one process sees it, below a real directory.
//
// History's library appends to its segments, and reads them, without a disk.FS.
// So each of those has a real twin, which plays the kernel's cache: it is made
// from the simulated file, and gives that its new bytes whenever it is opened.
type volume struct {
	disk *disktest.Disk
	root string
}

func (c *cluster) mount(d *disktest.Disk) *volume {
	v := &volume{d, filepath.Join(c.scratch, fmt.Sprint(c.mounts.Add(1)))}
	d.Intercept(nil)
	spools, _ := d.List(dataDir + "/spools") // A new disk has none.
	for _, spool := range spools {
		dir := filepath.Join(dataDir, "spools", spool, "history")
		names, _ := d.List(dir) // Nor has every spool a history.
		for _, name := range names {
			if path := filepath.Join(dir, name); hasTwin(path) {
				require.NoError(c.t, writeTwin(v.root+path, d.Bytes(path)))
			}
		}
	}
	return v
}

func hasTwin(path string) bool {
	return strings.HasSuffix(filepath.Dir(path), "/history") && strings.Trim(filepath.Base(path), "0123456789") == ""
}

func writeTwin(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func (v *volume) inner(path string) string { return strings.TrimPrefix(path, v.root) }

func (*volume) IsOS() bool                           { return true }
func (*volume) Evict(string) bool                    { return false }
func (v *volume) MakeDir(dir string) error           { return v.disk.MakeDir(v.inner(dir)) }
func (v *volume) List(dir string) ([]string, error)  { return v.disk.List(v.inner(dir)) }
func (v *volume) SyncDir(dir string) error           { return v.disk.SyncDir(v.inner(dir)) }
func (v *volume) Lock(dir string) (io.Closer, error) { return v.disk.Lock(v.inner(dir)) }

// Space makes for segments of 64 KiB, so that little traffic brings checkpoints due and trims history.
func (*volume) Space(string) (disk.Space, error) {
	return disk.Space{Free: 1 << 30, Total: 2 << 20}, nil
}

func (v *volume) Create(path string) (disk.File, error) {
	file, err := v.disk.Create(v.inner(path))
	if err == nil && hasTwin(path) {
		return twinned{file, path}, writeTwin(path, nil)
	}
	return file, err
}

func (v *volume) Open(path string) (disk.File, error) {
	file, err := v.disk.Open(v.inner(path))
	if err != nil || !hasTwin(path) {
		return file, err
	}
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	cached, err := os.ReadFile(path)
	if err == nil && int64(len(cached)) > size {
		_, err = file.WriteAt(cached[size:], size)
	}
	return twinned{file, path}, err
}

// catchUp gives the disk what has been appended, without syncing it.
func (v *volume) catchUp() {
	twins, _ := filepath.Glob(v.root + dataDir + "/spools/*/history/*") // The pattern is sound.
	for _, path := range twins {
		_, _ = v.Open(path) // What a failing disk does not take is lost.
	}
}

func (v *volume) Rename(from, to string) error {
	err := v.disk.Rename(v.inner(from), v.inner(to))
	if err == nil && filepath.Base(from) == "history" {
		return os.RemoveAll(from)
	}
	return err
}

func (v *volume) Remove(path string) error {
	err := v.disk.Remove(v.inner(path))
	if err == nil && hasTwin(path) {
		return os.Remove(path)
	}
	return err
}

type twinned struct {
	disk.File
	twin string
}

func (f twinned) Truncate(size int64) error {
	if err := f.File.Truncate(size); err != nil {
		return err
	}
	return os.Truncate(f.twin, size)
}
