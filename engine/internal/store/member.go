package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	memberName = "member"
	// HistoryDir is the one directory within a replica's.
	HistoryDir = "history"
	// asideSuffix marks the files of a discarded replica. They stay, in case an operator
	// needs them, until its successor has caught up.
	asideSuffix = ".aside"
)

var memberFormat = disk.Format{Magic: "BOBBINMB", Version: 1}

// Bootstrap is what a replica is created with: its id and its group's initial members. It
// is stored in the member file, and never changes.
type Bootstrap struct {
	ID      uint64 `json:"id"`
	Witness bool   `json:"witness,omitzero"`
	// Encrypted is set if the directory has never held clear data. Create sets it.
	Encrypted bool `json:"encrypted,omitzero"`
	// Membership has no members if the replica joined a group that was running.
	Membership consensus.Membership `json:"roster"`
}

// Create makes an empty replica in a directory that holds none.
func Create(files crypt.Files, dir string, bootstrap Bootstrap) error {
	if err := files.MakeDir(dir); err != nil {
		return err
	}
	aside, err := listNames(files, dir, isAside)
	if err != nil {
		return err
	}
	bootstrap.Encrypted = files.Keys != nil && len(aside) == 0
	if err := memberFormat.Save(files, filepath.Join(dir, memberName), bootstrap); err != nil {
		return err
	}
	return wal.Create(dir, wal.Options{FS: files.FS})
}

func loadBootstrap(files disk.FS, dir string) (bootstrap Bootstrap, err error) {
	path := filepath.Join(dir, memberName)
	err = memberFormat.Load(files, path, &bootstrap)
	if errors.Is(err, fs.ErrNotExist) {
		err = &disk.DamageError{Path: path, Reason: "it is missing"}
	}
	return bootstrap, err
}

func listNames(files disk.FS, dir string, wanted func(name string) bool) ([]string, error) {
	names, err := disk.ListIfExists(files, dir)
	return slices.DeleteFunc(names, func(name string) bool { return !wanted(name) }), err
}

func isAside(name string) bool { return strings.HasSuffix(name, asideSuffix) }

// Exists reports whether dir holds more of a replica than an unfinished Create leaves.
func Exists(files disk.FS, dir string) (bool, error) {
	names, err := listNames(files, dir, func(name string) bool {
		return name != memberName && !isAside(name) && !strings.HasSuffix(name, disk.TempSuffix)
	})
	return len(names) > 0, err
}

// SetAside discards a replica, but keeps its files under other names.
func SetAside(files disk.FS, dir string) error {
	return dismantle(files, dir, func(name string) bool { return !isAside(name) }, func(path string) error {
		if filepath.Base(path) == HistoryDir { // A directory cannot take the place of another.
			if err := remove(files, path+asideSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return files.Rename(path, path+asideSuffix)
	})
}

// DropAside removes what SetAside has kept.
func DropAside(files disk.FS, dir string) error {
	return dismantle(files, dir, isAside, func(path string) error { return remove(files, path) })
}

// Remove deletes a replica's directory, if there is one.
func Remove(files disk.FS, dir string) error {
	err := dismantle(files, dir, func(string) bool { return true }, func(path string) error { return remove(files, path) })
	if err == nil {
		err = files.Remove(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, files.SyncDir(filepath.Dir(dir)))
}

// remove removes a file, or a history directory with all that is in it.
func remove(files disk.FS, path string) error {
	if strings.TrimSuffix(filepath.Base(path), asideSuffix) == HistoryDir {
		if err := dismantle(files, path, func(string) bool { return true }, files.Remove); err != nil {
			return err
		}
	}
	return files.Remove(path)
}

// dismantle calls end for each chosen file of a directory. It takes the member file
// first, and syncs: if a crash interrupts the rest, what is left cannot be mistaken for a
// working replica that has forgotten its votes.
func dismantle(files disk.FS, dir string, chosen func(name string) bool, end func(path string) error) error {
	for _, isMember := range []bool{true, false} {
		names, err := listNames(files, dir, func(name string) bool { return chosen(name) && (name == memberName) == isMember })
		for _, name := range names {
			err = errors.Join(err, end(filepath.Join(dir, name)))
		}
		if err == nil && len(names) > 0 {
			err = files.SyncDir(dir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
