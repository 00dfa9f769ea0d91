package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OS returns the operating system's file system. What it creates is private
// to the user, since logs hold payloads and token keys.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) IsOS() bool { return true }

func (osFS) Create(path string) (File, error) {
	return openFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (osFS) Open(path string) (File, error) { return openFile(path, os.O_RDWR) }
func (osFS) Rename(from, to string) error   { return os.Rename(from, to) }
func (osFS) Remove(path string) error       { return os.Remove(path) }

func (o osFS) MakeDir(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := o.MakeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return o.SyncDir(parent)
}

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (osFS) Space(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return spaceOf(&stat), nil
}

func spaceOf(stat *unix.Statfs_t) Space {
	block := blockBytes(stat)
	return Space{Free: int64(stat.Bavail * block), Total: int64(stat.Blocks * block)}
}

// ForReading returns files for a caller that changes nothing. On the operating
// system's it needs no permission to write, and its Lock keeps out only writers.
func ForReading(files FS) FS {
	if _, isOS := files.(osFS); isOS {
		return readOnlyOS{}
	}
	return files
}

type readOnlyOS struct{ osFS }

func (readOnlyOS) Open(path string) (File, error) { return openFile(path, os.O_RDONLY) }

type osFile struct{ *os.File }

func openFile(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
