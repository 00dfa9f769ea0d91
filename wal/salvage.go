package wal

import (
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Salvage reads a damaged log. It visits every record from a position on that passes its
// checksums, and calls lost for each stretch that it has to skip, a torn last write
// included. It changes nothing, and returns a Log that can only be read.
func Salvage(dir string, options Options, from Position, visit func(Position, []byte) error, lost func(error)) (*Log, error) {
	files, err := loadDirectory(dir, options.withDefaults())
	if errors.Is(err, disk.ErrUnknownFormat) {
		return nil, err
	} else if err != nil {
		lost(err)
		files, err = guessDirectory(dir, options.withDefaults())
		if err != nil {
			return nil, err
		}
	}
	for _, s := range files.manifest.Segments {
		if s.ID < from.Segment {
			continue
		}
		start := int64(segmentHeaderSize)
		if s.ID == from.Segment {
			start = max(start, from.Offset-recordHeaderSize)
		}
		data, err := disk.ReadFile(files.options.FS, files.path(s.ID))
		if unknown := segmentFormat.Check(files.path(s.ID), data); errors.Is(unknown, disk.ErrUnknownFormat) {
			return nil, unknown
		} else if err != nil {
			lost(err)
		}
		if err := s.salvage(files.path(s.ID), data, start, visit, lost); err != nil {
			return nil, err
		}
	}
	return &Log{files: files, readers: newReaders(files), failure: fmt.Errorf("%w: it is only being salvaged", ErrFailed)}, nil
}

// guessDirectory rebuilds a lost manifest in memory, from the salt in each segment's
// header.
func guessDirectory(dir string, options Options) (*directory, error) {
	d := &directory{dir: dir, options: options}
	names, err := options.FS.List(dir)
	for _, name := range names {
		id, isSegment := parseSegmentName(name)
		if !isSegment {
			continue
		}
		header := make([]byte, segmentHeaderSize)
		unreadable := d.withFile(id, func(file disk.File) error { return disk.ReadFull(file, name, header, 0) })
		if unreadable == nil {
			d.manifest.Segments = append(d.manifest.Segments, segmentWithHeader(id, header))
		}
	}
	return d, err
}

// salvage visits the valid records in a segment's data from an offset on.
func (s segment) salvage(path string, data []byte, at int64, visit func(Position, []byte) error, lost func(error)) error {
	if s.End != 0 {
		data = data[:min(int64(len(data)), s.End)]
	}
	for {
		start, body, found := s.nextRecord(data, at)
		if !found {
			start = max(at, s.End, s.Synced)
		}
		begun := at+recordHeaderSize <= int64(len(data)) && s.hasMarker(data[at:])
		if start > at || (begun && !found) {
			lost(&disk.DamageError{Path: path, Offset: at, Reason: "no sound record starts there"})
		}
		if len(body) == 0 {
			return nil
		}
		if err := visit(Position{Segment: s.ID, Offset: start + recordHeaderSize}, body); err != nil {
			return fmt.Errorf("%s, record at offset %d: %w", path, start, err)
		}
		at = start + recordHeaderSize + int64(len(body))
	}
}

// nextRecord finds the first valid record at or after an offset. For the end record, body
// is empty.
func (s segment) nextRecord(data []byte, at int64) (start int64, body []byte, found bool) {
	size := int64(len(data))
	for start, header := range s.headersIn(data[min(at, size):], at) {
		bodyAt := start + recordHeaderSize
		if end := bodyAt + header.length; end <= size && s.bodySum(data[bodyAt:end]) == header.bodySum {
			return start, data[bodyAt:end], true
		}
	}
	return 0, nil, false
}
