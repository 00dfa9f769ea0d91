package host

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// SpoolDir returns where a data directory keeps a spool, or the catalog.
func SpoolDir(dir string, number uint64) string {
	if number == catalog.Number {
		return filepath.Join(dir, "catalog")
	}
	return filepath.Join(dir, "spools", fmt.Sprintf("%06d", number))
}

// SpoolDirs lists the numbers of the spools that a data directory has files for.
func SpoolDirs(files disk.FS, dir string) (numbers []uint64, err error) {
	names, err := files.List(filepath.Join(dir, "spools"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if number, err := strconv.ParseUint(name, 10, 64); err == nil && number != catalog.Number {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// OwnNames lists a directory, less what a file system puts at its root.
func OwnNames(files disk.FS, dir string) ([]string, error) {
	names, err := files.List(dir)
	return slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" }), err
}

// CheckEmpty refuses a directory that holds anything but its lock and the harmless names.
func CheckEmpty(files disk.FS, dir string, harmless ...string) error {
	names, err := OwnNames(files, dir)
	names = slices.DeleteFunc(names, func(name string) bool { return name == disk.LockName || slices.Contains(harmless, name) })
	if len(names) > 0 {
		return fmt.Errorf("%s is not empty, as it holds %s; give an empty or a new directory", dir, names[0])
	}
	return err
}
