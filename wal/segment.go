package wal

import (
	"encoding/binary"
	"fmt"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A segment is a header and then records, back to back:
//
//	| Format | id, u64 | salt, u64 |
//	| marker, u32 | length, u32 | synced, u32 | body sum, u32 | header sum, u32 | body |
//
// The marker is the salt's upper half, and both sums are seeded with its lower
// half; the header's also with the record's offset. So neither a record from the
// file's earlier life nor a user's payload can pass for a record. Synced is how
// much of the segment was durable when the record was written. A record with no
// body is the seal: the log goes on in the next segment.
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
	// End is the offset after the last record, or 0 while that is open.
	End int64 `json:"end,omitempty"`
	// Synced is an offset that the records of an open segment durably reach.
	Synced int64 `json:"synced,omitempty"`
}

func segmentName(id uint64) string { return fmt.Sprintf("%012d%s", id, segmentSuffix) }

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

// parseHeader reports whether a record was written at offset with this header.
func (s segment) parseHeader(header []byte, offset int64) (recordHeader, bool) {
	parsed := recordHeader{
		length:  int64(binary.LittleEndian.Uint32(header[4:])),
		synced:  int64(binary.LittleEndian.Uint32(header[8:])),
		bodySum: binary.LittleEndian.Uint32(header[12:]),
	}
	return parsed, s.hasMarker(header) && s.hasHeaderSum(header, offset) && parsed.length <= MaxRecordBytes
}

func (s segment) hasMarker(header []byte) bool {
	return binary.LittleEndian.Uint32(header) == s.marker()
}

func (s segment) hasHeaderSum(header []byte, offset int64) bool {
	return binary.LittleEndian.Uint32(header[16:]) == s.headerSum(header, offset)
}

type segmentWriter struct {
	segment
	file           disk.File
	offset, synced int64
}

// write stores a record, whose first bytes are left free for its header, and
// which goes on in rest.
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
		// A fragment that grew the file holds the last of a full disk, which
		// recovery needs. If it stays, the next write covers it all the same.
		_ = w.file.Truncate(max(w.Size, w.offset))
		return err
	}
	w.offset += int64(len(record) + len(rest))
	return nil
}

func (w *segmentWriter) writeSeal() error { return w.write(make([]byte, recordHeaderSize), nil) }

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
