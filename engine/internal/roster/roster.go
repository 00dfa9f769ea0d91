// Package roster records which spools a data directory holds, and where.
//
// A spool's directory is a number, not its name, since names differ by case and
// file systems may not. A directory that the roster does not list is never
// removed or reused: only an event deletes messages.
package roster

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

var format = disk.Format{Magic: "BOBBINND", Version: 1}

// Entry is one spool.
type Entry struct {
	Name   string `json:"name"`
	Number uint64 `json:"number"`
}

type document struct {
	Spools []Entry `json:"spools"`
}

// Roster is the list of a data directory. It is not safe for concurrent use.
type Roster struct {
	fs   disk.FS
	dir  string
	last uint64
	// Spools are in the order that they were made.
	Spools []Entry
	// Unlisted is the directories that belong to no spool.
	Unlisted []string
}

// Load reads the roster of dir, or starts one if dir has no spools.
func Load(files disk.FS, dir string) (*Roster, error) {
	r := &Roster{fs: files, dir: dir}
	present, err := files.List(r.spoolsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var stored document
	switch err = format.Load(files, r.path(), &stored); {
	case errors.Is(err, fs.ErrNotExist) && len(present) == 0:
		return r, format.Save(files, r.path(), stored)
	case errors.Is(err, fs.ErrNotExist):
		return nil, &disk.DamageError{Path: r.path(), Reason: "it is missing, though " + r.spoolsDir() + " is not empty"}
	case err != nil:
		return nil, err
	}
	// The last run may have stopped between renaming the file and syncing its
	// name. A power cut would then unlist a spool that has since taken messages.
	if err := files.SyncDir(dir); err != nil {
		return nil, err
	}
	r.Spools = stored.Spools
	listed := map[uint64]bool{}
	for _, spool := range r.Spools {
		listed[spool.Number], r.last = true, max(r.last, spool.Number)
	}
	for _, name := range present {
		if number, err := strconv.ParseUint(name, 10, 64); err == nil && !listed[number] {
			r.Unlisted, r.last = append(r.Unlisted, filepath.Join(r.spoolsDir(), name)), max(r.last, number)
		}
	}
	return r, nil
}

func (r *Roster) path() string      { return filepath.Join(r.dir, "node") }
func (r *Roster) spoolsDir() string { return filepath.Join(r.dir, "spools") }

// Dir returns the directory of a spool.
func (r *Roster) Dir(spool Entry) string {
	return filepath.Join(r.spoolsDir(), fmt.Sprintf("%06d", spool.Number))
}

// Add has create fill a new directory, and then lists it under name.
func (r *Roster) Add(name string, create func(dir string) error) error {
	r.last++
	spool := Entry{Name: name, Number: r.last}
	if err := create(r.Dir(spool)); err != nil {
		return err
	}
	longer := append(slices.Clip(r.Spools), spool)
	if err := format.Save(r.fs, r.path(), document{longer}); err != nil {
		return err
	}
	r.Spools = longer
	return nil
}
