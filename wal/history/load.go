package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"path/filepath"
	"strconv"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// The index has the spans of the closed segments. It only saves reading them,
// so one that is damaged or missing costs nothing but time.
var indexFormat = disk.Format{Magic: "BOBBINHX", Version: 1}

const indexName = "index"

func segmentName(number uint64) string   { return fmt.Sprintf("%020d", number) }
func (l *Log) path(number uint64) string { return filepath.Join(l.dir, segmentName(number)) }
func (l *Log) indexPath() string         { return filepath.Join(l.dir, indexName) }

func (s *segment) add(span Span, recordBytes int) {
	lengthBytes := (bits.Len(uint(recordBytes)) + 6) / 7
	s.Span, s.Records, s.Bytes = s.followedBy(span), s.Records+1, s.Bytes+int64(lengthBytes+recordBytes)
}

// load reads everything that it will before it changes anything.
func (l *Log) load() error {
	if !l.fs.IsOS() {
		return errors.New("history: the files must be the operating system's")
	}
	l.segments, l.unsynced = nil, false
	numbers, err := l.listSegments()
	if err != nil {
		return err
	}
	indexed, err := l.readIndex()
	if err != nil || len(numbers) == 0 {
		return err
	}
	var useless []uint64
	for i, number := range numbers {
		s, known := indexed[number]
		isTail := i == len(numbers)-1
		if !known || isTail {
			s, err = l.survey(number, ^uint64(0))
			if err != nil {
				return err
			}
		}
		if s.Records > 0 || isTail {
			l.segments = append(l.segments, s)
		} else {
			useless = append(useless, number)
		}
	}
	for _, number := range useless {
		if err := l.fs.Remove(l.path(number)); err != nil {
			return err
		}
	}
	return errors.Join(l.cutTail(), l.fs.SyncDir(l.dir))
}

// cutTail drops what follows the last good run. It also syncs what a killed
// process left in the kernel's cache.
func (l *Log) cutTail() error {
	return l.editFile(l.tail().Number, func(file disk.File) error {
		if err := file.Truncate(l.tail().Bytes); err != nil {
			return err
		}
		return file.Sync()
	})
}

func (l *Log) listSegments() (numbers []uint64, err error) {
	names, err := l.fs.List(l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if number, err := strconv.ParseUint(name, 10, 64); err == nil && number > 0 && name == segmentName(number) {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func (l *Log) readIndex() (map[uint64]segment, error) {
	var listed []segment
	err := indexFormat.Load(l.fs, l.indexPath(), &listed)
	if _, damaged := errors.AsType[*disk.DamageError](err); damaged || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	indexed := make(map[uint64]segment, len(listed))
	for _, s := range listed {
		indexed[s.Number] = s
	}
	return indexed, err
}

// survey describes a segment's runs, up to the first that is not whole or that
// goes past a position.
func (l *Log) survey(number, through uint64) (segment, error) {
	var content []byte
	err := l.editFile(number, func(file disk.File) error {
		size, err := file.Size()
		if err != nil {
			return err
		}
		content = make([]byte, size)
		return disk.ReadFull(file, l.path(number), content, 0)
	})
	s := segment{Number: number}
	for err == nil {
		size, n := binary.Uvarint(content[s.Bytes:])
		rest := content[s.Bytes+int64(max(n, 0)):]
		if n <= 0 || size > uint64(len(rest)) {
			break
		}
		r, err := parseRecord(l.path(number), rest[:size])
		if errors.Is(err, disk.ErrUnknownFormat) {
			return s, err
		}
		if err != nil || !r.intact() || r.Last > through || (s.Records > 0 && r.First != s.Last+1) {
			break
		}
		s.add(r.Span, int(size))
	}
	return s, err
}
