// Package disk is the file layer under Bobbin's log and snapshots.
//
// Every byte that Bobbin stores passes through an FS, except for the segments of package
// archive. So a test can tear, drop or fail any write by swapping in the FS of package
// disktest.
package disk

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"syscall"
)

// FS is a file system. A file's bytes are durable after File.Sync, and its
// name after SyncDir.
type FS interface {
	// Create makes an empty file, replacing any of that name.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	// MakeDir durably makes dir and any missing parents.
	MakeDir(dir string) error
	// List returns the names in dir, sorted.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Evict drops a synced file from the page cache, and reports whether it could.
	Evict(path string) bool
	// Space measures the volume that holds dir.
	Space(dir string) (Space, error)
	// Lock locks dir until the result is closed or the process ends. It may make the file
	// LockName there, and returns ErrLocked if someone else holds the lock.
	Lock(dir string) (io.Closer, error)
	// IsOS reports whether the files are the operating system's, under the same paths.
	// Package archive requires that, as its library opens files by itself.
	IsOS() bool
}

// File is an open file. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// Space is the size of a volume, in bytes.
type Space struct {
	Free, Total int64
}

// ErrLocked reports that someone else has locked a directory.
var ErrLocked = errors.New("in use by another process")

// IsShortage reports whether a call failed because the process or the machine
// had run out of open files or memory, which says nothing about the file.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

// RandomUint64 returns a number that nobody can predict, for a salt or an id.
func RandomUint64() uint64 {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return binary.LittleEndian.Uint64(random[:])
}

// TempSuffix ends the name of a file that Replace has not finished. One that
// is left after a crash holds nothing of value.
const TempSuffix = ".tmp"

// Replace gives path the content that write produces. After a crash, path has either its
// old content or the new. The caller must hold the directory's lock, because the
// temporary file has a fixed name. That lets the next call overwrite one that a crash
// left behind.
func Replace(fs FS, path string, write func(io.Writer) error) error {
	return replaceThrough(fs, path+TempSuffix, path, write)
}

// ReplaceShared is Replace for a path that other processes may be replacing
// too. Each call has its own temporary file, and the last to finish wins.
func ReplaceShared(fs FS, path string, write func(io.Writer) error) error {
	temp := filepath.Join(filepath.Dir(path), "bobbin-"+rand.Text()+TempSuffix)
	return replaceThrough(fs, temp, path, write)
}

func replaceThrough(fs FS, temp, path string, write func(io.Writer) error) error {
	file, err := fs.Create(temp)
	if err != nil {
		return err
	}
	err = errors.Join(fill(file, write), file.Close())
	if err == nil {
		err = fs.Rename(temp, path)
	}
	if err != nil {
		_ = fs.Remove(temp) // The first error is the one that explains.
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
}

func fill(file File, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(&pacedWriter{file: file}, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

// pacedWriter syncs as it goes, because one large flush at the end would hold
// up the log's own syncs behind it.
type pacedWriter struct {
	file           File
	offset, synced int64
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	n, err := w.file.WriteAt(p, w.offset)
	w.offset += int64(n)
	if err == nil && w.offset-w.synced >= 2<<20 {
		w.synced = w.offset
		err = w.file.Sync()
	}
	return n, err
}
