package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// The index file lists the closed segments with their spans, as JSON. It is only a cache:
// if it is damaged or missing, load reads the segments themselves.
var indexFormat = disk.Format{Magic: "BOBBINHX", Version: 1}

const indexName = "index"

func segmentName(number uint64) string   { return fmt.Sprintf("%020d", number) }
func (l *Log) path(number uint64) string { return filepath.Join(l.dir, segmentName(number)) }
func (l *Log) indexPath() string         { return filepath.Join(l.dir, indexName) }

// add accounts for one more record, and the varint length that the library puts before
// it.
func (s *segment) add(span Span, recordBytes int) {
	lengthBytes := (bits.Len(uint(recordBytes)) + 6) / 7
	s.Span, s.Records, s.Bytes = s.followedBy(span), s.Records+1, s.Bytes+int64(lengthBytes+recordBytes)
}

// load finds the segments, removes those with no readable chunk, and cuts off a torn
// tail. It finishes reading before it changes anything, so that a newer release's files
// are left as they are.
func (l *Log) load() error {
	if !l.fs.IsOS() {
		return errors.New("archive: the files must be the operating system's")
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
			s, err = l.scanSegment(number, ^uint64(0))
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
	if err := l.removeUnfinished(); err != nil {
		return err
	}
	if err := l.cutTail(); err != nil {
		return err
	}
	return l.fs.SyncDir(l.dir)
}

// removeUnfinished removes any copy of a segment that a crash has left in Encrypt.
func (l *Log) removeUnfinished() error {
	names, err := l.fs.List(l.dir)
	for _, name := range names {
		stem, unfinished := strings.CutSuffix(name, disk.TempSuffix)
		if _, isSegment := parseSegmentName(stem); isSegment && unfinished {
			err = errors.Join(err, l.fs.Remove(filepath.Join(l.dir, name)))
		}
	}
	return err
}

// cutTail drops whatever follows the last valid chunk. It also syncs what a killed
// process left in the kernel's cache.
func (l *Log) cutTail() error {
	return disk.WithFile(l.fs, l.path(l.tail().Number), func(file disk.File) error {
		if err := file.Truncate(l.tail().Bytes); err != nil {
			return err
		}
		return file.Sync()
	})
}

func parseSegmentName(name string) (number uint64, isSegment bool) {
	number, err := strconv.ParseUint(name, 10, 64)
	return number, err == nil && number > 0 && name == segmentName(number)
}

func (l *Log) listSegments() (numbers []uint64, err error) {
	names, err := disk.ListIfExists(l.fs, l.dir)
	for _, name := range names {
		if number, isSegment := parseSegmentName(name); isSegment {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func (l *Log) readIndex() (map[uint64]segment, error) {
	var listed []segment
	err := indexFormat.Load(l.fs, l.indexPath(), &listed)
	if disk.IsDamage(err) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	indexed := make(map[uint64]segment, len(listed))
	for _, s := range listed {
		indexed[s.Number] = s
	}
	return indexed, err
}

// scanSegment describes a segment by reading it. It stops before the first chunk that is
// damaged or holds a position after through.
func (l *Log) scanSegment(number, through uint64) (segment, error) {
	content, err := disk.ReadFile(l.fs, l.path(number))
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
