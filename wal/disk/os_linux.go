package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, which skips the file system's journal when a write has
// only replaced existing blocks. Other systems keep os.File's Sync.
func (f osFile) Sync() error {
	for {
		err := unix.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}

func (osFS) Evict(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	err = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	_ = file.Close() // Nothing was written through it.
	return err == nil
}

// blockBytes is the unit of a volume's block counts. On Linux Bsize is only the
// best size for a transfer, which on a shared folder can be 256 times as much.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Frsize) }
