package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	checkpointSuffix = ".checkpoint"
	packSuffix       = ".pack"
)

// file is a checkpoint or a pack, whole or unfinished. They share one numbering.
type file struct {
	number uint64
	suffix string
}

func (f file) name() string { return fmt.Sprintf("%012d%s", f.number, f.suffix) }

func (s *Store) path(f file) string { return filepath.Join(s.dir, f.name()) }

func (s *Store) newFile(suffix string) file {
	s.lastFile++
	return file{s.lastFile, suffix}
}

// listFiles returns the checkpoints and packs, oldest first.
func (s *Store) listFiles() (files []file, err error) {
	names, err := s.options.FS.List(s.dir)
	for _, name := range names {
		digits, _, _ := strings.Cut(name, ".")
		number, notNumber := strconv.ParseUint(digits, 10, 64)
		f := file{number, name[len(digits):]}
		if kind := strings.TrimSuffix(f.suffix, disk.TempSuffix); notNumber == nil && f.name() == name && (kind == checkpointSuffix || kind == packSuffix) {
			files = append(files, f)
		}
	}
	return files, err
}

// needs is the files that some checkpoints cannot do without, beside the log after them.
type needs struct {
	segments map[uint64]bool
	files    map[file]bool
}

func needsOf(checkpoints ...*checkpoint) needs {
	n := needs{segments: map[uint64]bool{}, files: map[file]bool{}}
	for _, c := range checkpoints {
		n.files[file{c.number, checkpointSuffix}] = true
		for _, s := range c.sources {
			if s.isPack() {
				n.files[file{s.packNumber, packSuffix}] = true
			} else {
				n.segments[s.segment] = true
			}
		}
	}
	return n
}

// removeUnneeded frees every file that neither checkpoint needs, nor any pin.
func (s *Store) removeUnneeded(older, newer *checkpoint, room int64) error {
	first, cuts := s.pinned(older, room)
	needed, from := needsOf(append(cuts, older, newer)...), older.position
	if first <= older.progress.Applied.Index {
		pinned, _ := s.entries.find(first)
		from = pinned.position()
	}
	s.payloads.reading.Lock()
	s.entries.dropBefore(first)
	s.payloads.reading.Unlock()

	err := s.removeFiles(needed)
	if err == nil {
		err = s.log.Release(from, func(segment uint64) bool { return needed.segments[segment] })
	}
	s.usage.noteUnneeded(newer.progress.Applied.Index, s.unneededBytes(), s.pins.earliest())
	return err
}

// removeFiles makes sure that a checkpoint is gone before anything it names:
// a power cut must not bring back one that cannot be used.
func (s *Store) removeFiles(needed needs) error {
	files, err := s.listFiles()
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f file) bool { return needed.files[f] })
	if err := s.removeEach(files, func(f file) bool { return f.suffix == checkpointSuffix }); err != nil {
		return err
	}
	return s.removeEach(files, func(f file) bool { return f.suffix != checkpointSuffix })
}

func (s *Store) removeEach(files []file, chosen func(file) bool) (err error) {
	if !slices.ContainsFunc(files, chosen) {
		return nil
	}
	for _, f := range files {
		if chosen(f) {
			err = errors.Join(err, s.options.FS.Remove(s.path(f)))
		}
	}
	return errors.Join(err, s.options.FS.SyncDir(s.dir))
}

// unneededBytes measures what one more checkpoint would free, even if nothing
// else had changed.
func (s *Store) unneededBytes() (bytes int64) {
	needed := needsOf(s.current)
	for _, segment := range s.log.Segments() {
		if segment.ID < s.current.position.Segment && !needed.segments[segment.ID] {
			bytes += segment.Bytes
		}
	}
	files, _ := s.listFiles() // An estimate can do without them.
	var older int64
	for _, f := range files {
		if size := s.fileSize(f, needed); f.suffix == checkpointSuffix {
			older = max(older, size)
		} else {
			bytes += size
		}
	}
	// An older checkpoint is only replaced by one like the current.
	return bytes + max(0, older-s.fileSize(file{s.current.number, checkpointSuffix}, needs{}))
}

// fileSize returns 0 for a file that is needed, or cannot be opened.
func (s *Store) fileSize(f file, needed needs) int64 {
	if needed.files[f] {
		return 0
	}
	opened, err := s.options.FS.Open(s.path(f))
	if err != nil {
		return 0
	}
	defer opened.Close()
	size, _ := opened.Size()
	return size
}
