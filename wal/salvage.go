package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Salvage visits every record from a position on that passes its checksums,
// and tells lost of what it had to pass over. It changes nothing, and returns a
// Log that can only be read. A torn last write counts as lost.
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
		data, err := files.readAll(s.ID)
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

// guessDirectory does without a manifest, as each segment has its own salt.
func guessDirectory(dir string, options Options) (*directory, error) {
	d := &directory{dir: dir, options: options}
	names, err := options.FS.List(dir)
	for _, name := range names {
		id, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 64)
		if err != nil || name != segmentName(id) {
			continue
		}
		header := make([]byte, segmentHeaderSize)
		if d.withFile(id, func(file disk.File) error { return disk.ReadFull(file, name, header, 0) }) == nil {
			d.manifest.Segments = append(d.manifest.Segments, segment{ID: id, Salt: binary.LittleEndian.Uint64(header[segmentHeaderSize-8:])})
		}
	}
	return d, err
}

// readAll returns what it could read, along with any error.
func (d *directory) readAll(id uint64) (data []byte, err error) {
	err = d.withFile(id, func(file disk.File) error {
		data, err = io.ReadAll(io.NewSectionReader(file, 0, segmentCeiling+MaxRecordBytes))
		return err
	})
	return data, err
}

func (s segment) salvage(path string, data []byte, at int64, visit func(Position, []byte) error, lost func(error)) error {
	if s.End != 0 {
		data = data[:min(int64(len(data)), s.End)]
	}
	for {
		start, body, found := s.nextRecord(data, at)
		if !found {
			start = max(at, s.End, s.Synced)
		}
		if begun := at+recordHeaderSize <= int64(len(data)) && s.hasMarker(data[at:]); start > at || (begun && !found) {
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

// nextRecord finds the first sound one at or after an offset. The seal has no body.
func (s segment) nextRecord(data []byte, at int64) (start int64, body []byte, found bool) {
	marker, size := binary.LittleEndian.AppendUint32(nil, s.marker()), int64(len(data))
	for ; at+recordHeaderSize <= size; at++ {
		skip := bytes.Index(data[at:], marker)
		at += int64(skip)
		if skip < 0 || at+recordHeaderSize > size {
			break
		}
		header, valid := s.parseHeader(data[at:], at)
		if end := at + recordHeaderSize + header.length; valid && end <= size && s.bodySum(data[at+recordHeaderSize:end]) == header.bodySum {
			return at, data[at+recordHeaderSize : end], true
		}
	}
	return 0, nil, false
}
