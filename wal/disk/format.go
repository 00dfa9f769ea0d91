package disk

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// Format names a kind of file and the version of its layout. Every file
// starts with one:
//
//	| magic, 8 bytes | version, u32 |
//
// All fixed-width numbers on disk are little-endian.
type Format struct {
	Magic   string
	Version uint32
}

// FormatSize is the length of an encoded Format.
const FormatSize = 12

// ErrUnknownFormat reports data that another release of Bobbin wrote.
var ErrUnknownFormat = errors.New("unknown format")

// DamageError reports stored bytes that are not what was written.
type DamageError struct {
	Path   string
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.Path, e.Offset, e.Reason)
}

// IsDamage reports whether err says that stored bytes have changed, as opposed to a disk
// that does not answer or a newer release's format.
func IsDamage(err error) bool {
	_, damaged := errors.AsType[*DamageError](err)
	return damaged
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues the CRC-32C seed over data.
func Checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, castagnoli, data)
}

// Append adds the format's encoding to dst.
func (f Format) Append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, f.Magic...), f.Version)
}

// Check verifies that head, the start of the file at path, is of this format.
func (f Format) Check(path string, head []byte) error {
	if len(head) < FormatSize || string(head[:len(f.Magic)]) != f.Magic {
		return &DamageError{Path: path, Reason: "it does not start with " + f.Magic}
	}
	if version := binary.LittleEndian.Uint32(head[len(f.Magic):]); version != f.Version {
		return fmt.Errorf("%s: %w: version %d, where this release reads version %d; run the release that wrote it",
			path, ErrUnknownFormat, version, f.Version)
	}
	return nil
}

// Save atomically stores a small document:
//
//	| Format | JSON | checksum of all before it, u32 |
func (f Format) Save(fs FS, path string, document any) error {
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	data := append(f.Append(nil), text...)
	data = binary.LittleEndian.AppendUint32(data, Checksum(0, data))
	return Replace(fs, path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Load reads a document that Save stored.
func (f Format) Load(fs FS, path string, document any) error {
	data, err := ReadFile(fs, path)
	if err != nil {
		return err
	}
	if err := f.Check(path, data); err != nil {
		return err
	}
	end := len(data) - 4
	if end < FormatSize || Checksum(0, data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return &DamageError{Path: path, Offset: FormatSize, Reason: "its checksum does not match"}
	}
	return json.Unmarshal(data[FormatSize:end], document)
}

// ReadFull fills p from the file at path. A file that ends first is damaged.
func ReadFull(file io.ReaderAt, path string, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return &DamageError{Path: path, Offset: offset + int64(n), Reason: "the file ends early"}
	}
	return err
}
