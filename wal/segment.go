package wal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A segment is a header and then records, back to back:
//
//	header: | Format | id, u64 | salt, u64 |
//	record: | marker, u32 | length, u32 | synced, u32 | body sum, u32 | header sum, u32 | body |
//
// The salt is random. Its upper half is the marker, by which recovery finds records after
// a damaged place. Its lower half seeds both checksums, and the record's offset also
// seeds the header's. So neither an old record in a recycled file nor a record inside a
// user's payload can pass for a valid one.
//
// Synced is how much of the segment was durable when the record was written. A record
// with no body is the end record: the log goes on in the next segment.
const (
	segmentHeaderSize = disk.FormatSize + 16
	recordHeaderSize  = 20
)

var segmentFormat = disk.Format{Magic: "BOBBINSG", Version: 1}

// segment is what the manifest records about a file.
type segment struct {
	ID   uint64 `json:"id"`
	Salt uint64 `json:"salt"`
	// Size is a length that the file durably has. A shorter file is damaged.
	Size int64 `json:"size"`
	// End is the offset after the last record, or 0 while the segment is open.
	End int64 `json:"end,omitempty"`
	// Synced is, for an open segment, an offset up to which the records are known to be
	// durable.
	Synced int64 `json:"synced,omitempty"`
}

func segmentName(id uint64) string { return fmt.Sprintf("%012d%s", id, segmentSuffix) }

// parseSegmentName is the inverse of segmentName.
func parseSegmentName(name string) (id uint64, isSegment bool) {
	id, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 64)
	return id, err == nil && name == segmentName(id)
}

// segmentWithHeader returns a segment whose salt is the one in a file's first bytes.
func segmentWithHeader(id uint64, header []byte) segment {
	return segment{ID: id, Salt: binary.LittleEndian.Uint64(header[segmentHeaderSize-8:])}
}

func (s segment) header() []byte {
	header := binary.LittleEndian.AppendUint64(segmentFormat.Append(nil), s.ID)
	return binary.LittleEndian.AppendUint64(header, s.Salt)
}

func (s segment) marker() uint32             { return uint32(s.Salt >> 32) }
func (s segment) bodySum(body []byte) uint32 { return disk.Checksum(uint32(s.Salt), body) }

func (s segment) headerSum(header []byte, offset int64) uint32 {
	return disk.Checksum(uint32(s.Salt)^uint32(offset), header[4:16])
}

type recordHeader struct {
	length, synced int64
	bodySum        uint32
}

// parseHeader decodes a record's header, and reports whether it is valid at that offset
// of this segment.
func (s segment) parseHeader(header []byte, offset int64) (recordHeader, bool) {
	parsed := recordHeader{
		length:  int64(binary.LittleEndian.Uint32(header[4:])),
		synced:  int64(binary.LittleEndian.Uint32(header[8:])),
		bodySum: binary.LittleEndian.Uint32(header[12:]),
	}
	return parsed, s.hasMarker(header) && s.hasHeaderSum(header, offset) && parsed.length <= MaxRecordBytes
}

// headersIn searches data, which lies at offset base of the segment, and yields each valid
// record header with its offset.
func (s segment) headersIn(data []byte, base int64) iter.Seq2[int64, recordHeader] {
	marker := binary.LittleEndian.AppendUint32(nil, s.marker())
	return func(yield func(int64, recordHeader) bool) {
		for at := 0; ; at++ {
			skip := bytes.Index(data[at:], marker)
			at += skip
			if skip < 0 || at+recordHeaderSize > len(data) {
				return
			}
			header, valid := s.parseHeader(data[at:], base+int64(at))
			if valid && !yield(base+int64(at), header) {
				return
			}
		}
	}
}

func (s segment) hasMarker(header []byte) bool {
	return binary.LittleEndian.Uint32(header) == s.marker()
}

func (s segment) hasHeaderSum(header []byte, offset int64) bool {
	return binary.LittleEndian.Uint32(header[16:]) == s.headerSum(header, offset)
}

// segmentWriter appends to a segment. Offset is where the next record goes, and synced
// how much is durable.
type segmentWriter struct {
	segment
	file           disk.File
	offset, synced int64
}

// write stores one record. The first recordHeaderSize bytes of record are space for the
// header, which write fills in. The body is what follows them, and then rest.
func (w *segmentWriter) write(record, rest []byte) error {
	body := record[recordHeaderSize:]
	binary.LittleEndian.PutUint32(record, w.marker())
	binary.LittleEndian.PutUint32(record[4:], uint32(len(body)+len(rest)))
	binary.LittleEndian.PutUint32(record[8:], uint32(w.synced))
	binary.LittleEndian.PutUint32(record[12:], disk.Checksum(w.bodySum(body), rest))
	binary.LittleEndian.PutUint32(record[16:], w.headerSum(record, w.offset))
	_, err := w.file.WriteAt(record, w.offset)
	if err == nil && len(rest) > 0 {
		_, err = w.file.WriteAt(rest, w.offset+int64(len(record)))
	}
	if err != nil {
		// If a partial write grew the file, it has taken the last free space of a full
		// disk, which recovery needs. Should the truncation fail, the next record
		// overwrites the fragment.
		_ = w.file.Truncate(max(w.Size, w.offset))
		return err
	}
	w.offset += int64(len(record) + len(rest))
	return nil
}

func (w *segmentWriter) writeEndRecord() error { return w.write(make([]byte, recordHeaderSize), nil) }

func (w *segmentWriter) sync() error {
	if w.synced == w.offset {
		return nil
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	w.synced = w.offset
	return nil
}
