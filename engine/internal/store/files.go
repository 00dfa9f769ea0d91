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

// file names a checkpoint or a pack, finished or temporary. The two kinds share one
// series of numbers.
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

// fileSet is the files that some checkpoints refer to. It leaves out the log after them.
type fileSet struct {
	segments map[uint64]bool
	files    map[file]bool
}

func (n fileSet) has(f file) bool { return n.files[f] }

func filesNeededBy(checkpoints ...*checkpoint) fileSet {
	n := fileSet{segments: map[uint64]bool{}, files: map[file]bool{}}
	for _, c := range checkpoints {
		n.files[file{c.number, checkpointSuffix}] = true
		for _, s := range c.payloadFiles {
			if s.isPack() {
				n.files[file{s.packNumber, packSuffix}] = true
			} else {
				n.segments[s.segment] = true
			}
		}
	}
	return n
}

// removeUnneeded frees every file that neither checkpoint nor any pin needs. Pinned log
// may take up to room bytes.
func (s *Store) removeUnneeded(older, newer *checkpoint, room int64) error {
	first, points := s.pinned(older, room)
	needed, from := filesNeededBy(append(points, older, newer)...), older.position
	if first <= older.progress.Applied.Index {
		pinned, _ := s.entries.find(first)
		from = pinned.position()
	}
	s.payloads.reading.Lock()
	s.entries.dropBefore(first)
	s.payloads.reading.Unlock()

	err := s.removeFiles(needed.has)
	if err == nil {
		err = s.log.Release(from, func(segment uint64) bool { return needed.segments[segment] })
	}
	s.usage.noteUnneeded(newer.progress.Applied.Index, s.unneededBytes(), s.pins.earliest())
	return err
}

// removeFiles removes the checkpoints and packs that are not needed. Checkpoints go
// first, durably, so that a power cut cannot bring back one whose packs are gone.
func (s *Store) removeFiles(needed func(file) bool) error {
	files, err := s.listFiles()
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, needed)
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
	needed := filesNeededBy(s.current)
	for _, segment := range s.log.Segments() {
		if segment.ID < s.current.position.Segment && !needed.segments[segment.ID] {
			bytes += segment.Bytes
		}
	}
	files, _ := s.listFiles() // An estimate can do without them.
	var older int64
	for _, f := range slices.DeleteFunc(files, needed.has) {
		if size := s.fileSize(f); f.suffix == checkpointSuffix {
			older = max(older, size)
		} else {
			bytes += size
		}
	}
	// The next checkpoint takes about as much space as the current one, so dropping the
	// older frees only the difference.
	return bytes + max(0, older-s.fileSize(file{s.current.number, checkpointSuffix}))
}

func (s *Store) fileSize(f file) int64 { return disk.FileSize(s.options.FS, s.path(f)) }
