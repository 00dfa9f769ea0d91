package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// LockName is the empty file by which the operating system's file system locks
// a directory. A directory that holds nothing else counts as empty.
const LockName = "bobbin.lock"

// osLock holds two locks. The lock on the file LockName works on every file system,
// including NFS, which cannot lock a directory. The lock on the directory keeps out the
// release of format 1, which knows no other.
type osLock struct {
	dir, file *os.File
	// madeAt is the directory's modification time just after this lock made the
	// file, or zero if the file was there before.
	madeAt time.Time
}

func (osFS) Lock(dir string) (io.Closer, error) {
	return lockDir(dir, unix.LOCK_EX, (*osLock).openOrMakeFile)
}

// Lock takes a shared lock, and does not create the lock file: if that is missing, no
// writer holds it.
func (readOnlyOS) Lock(dir string) (io.Closer, error) {
	return lockDir(dir, unix.LOCK_SH, (*osLock).openFileIfAny)
}

func lockDir(dir string, how int, open func(l *osLock, path string) error) (io.Closer, error) {
	opened, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	l := &osLock{dir: opened}
	if err := l.take(how, open); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), l.release())
	}
	return l, nil
}

func (l *osLock) take(how int, open func(l *osLock, path string) error) error {
	// Any other error means that this file system cannot lock directories, and then the
	// release of format 1 cannot be running on it.
	if err := flock(l.dir, how); errors.Is(err, ErrLocked) {
		return err
	}
	if err := open(l, filepath.Join(l.dir.Name(), LockName)); err != nil {
		return err
	}
	if l.file == nil {
		return nil
	}
	if err := flock(l.file, how); err != nil {
		return err
	}
	return l.checkFileIsInPlace()
}

func flock(file *os.File, how int) error {
	err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return os.NewSyscallError("flock", err)
}

// openOrMakeFile opens the lock file for writing, which NFS requires for an exclusive
// lock.
func (l *osLock) openOrMakeFile(path string) (err error) {
	l.file, err = os.OpenFile(path, os.O_RDWR, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := l.dir.Stat()
	if err != nil {
		return err
	}
	l.madeAt = info.ModTime()
	return nil
}

func (l *osLock) openFileIfAny(path string) (err error) {
	l.file, err = os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// checkFileIsInPlace fails if the previous holder removed the lock file between this
// process's opening and locking it. A lock on a removed file excludes nobody, since a
// third process can create and lock a new file of that name.
func (l *osLock) checkFileIsInPlace() error {
	held, err := l.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(l.file.Name())
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !os.SameFile(held, named)) {
		return ErrLocked
	}
	return err
}

// Close removes the file if making it was the only change to the directory, so
// that a command which is refused leaves nothing behind.
func (l *osLock) Close() error {
	info, err := l.dir.Stat()
	if err == nil && info.ModTime().Equal(l.madeAt) {
		_ = os.Remove(l.file.Name()) // If it stays, it does no harm.
	}
	return l.release()
}

func (l *osLock) release() error {
	if l.file == nil {
		return l.dir.Close()
	}
	return errors.Join(l.file.Close(), l.dir.Close())
}
