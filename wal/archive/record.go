package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A chunk is one record of the library, which puts a varint length before it:
//
//	record: | Format | head length, u32 | head | head sum, u32 | zstd of the data |
//	head:   | data sum | data length | first | last | from | to | any key | first key | last key | ...
//
// The head is a series of varints, and holds the chunk's Span. The head sum covers all
// bytes before it, in every version of the format, so a newer release's record is never mistaken
// for damage. It also lets a search trust a span without decompressing the data.
//
// In an encrypted record, a series of boxes of package crypt holds the zstd.
var (
	recordFormat    = disk.Format{Magic: "BOBBINHR", Version: 1}
	encryptedFormat = disk.Format{Magic: recordFormat.Magic, Version: 2}
)

const (
	headAt        = disk.FormatSize + 4
	headNumbers   = 7
	maxChunkBytes = 256 << 20
)

var errDamaged = errors.New("a chunk fails its checksum")

// A codec costs megabytes to set up, so the process shares one of each.
var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10),
			zstd.WithEncoderConcurrency(2), zstd.WithEncoderCRC(false))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxChunkBytes))
	})
)

type record struct {
	Span
	// body is the zstd of size bytes, encrypted or not.
	body      []byte
	encrypted bool
	sum, size uint64
}

func compress(span Span, data []byte) (record, error) {
	codec, err := encoder()
	if err != nil {
		return record{}, err
	}
	if len(data) > maxChunkBytes {
		return record{}, fmt.Errorf("archive: a chunk of %d bytes is over the limit of %d", len(data), maxChunkBytes)
	}
	return record{Span: span, body: codec.EncodeAll(data, nil), size: uint64(len(data))}, nil
}

// encode returns a clear record as it is stored, which is encrypted unless keyring is nil.
func (r record) encode(keyring *crypt.Keyring) []byte {
	format, body := recordFormat, r.body
	if keyring != nil {
		format, body = encryptedFormat, keyring.Encrypt(nil, body)
	}
	numbers := []uint64{uint64(disk.Checksum(0, body)), r.size, r.First, r.Last, uint64(r.From), uint64(r.To), 0}
	if r.AnyKey {
		numbers[headNumbers-1] = 1
	}
	for _, keys := range r.Keys {
		numbers = append(numbers, keys[:]...)
	}
	raw := append(format.Append(nil), 0, 0, 0, 0)
	for _, number := range numbers {
		raw = binary.AppendUvarint(raw, number)
	}
	binary.LittleEndian.PutUint32(raw[disk.FormatSize:], uint32(len(raw)-headAt))
	return append(binary.LittleEndian.AppendUint32(raw, disk.Checksum(0, raw)), body...)
}

// parseRecord decodes and verifies a record's head. It does not verify the data.
func parseRecord(path string, raw []byte) (record, error) {
	if len(raw) < headAt {
		return record{}, errDamaged
	}
	end := headAt + int64(binary.LittleEndian.Uint32(raw[disk.FormatSize:]))
	if end+4 > int64(len(raw)) || disk.Checksum(0, raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
		return record{}, errDamaged
	}
	encrypted := isEncrypted(raw)
	if err := recordFormat.Check(path, raw); err != nil && !encrypted {
		return record{}, err
	}
	numbers := make([]uint64, 0, headNumbers+2*maxRanges)
	for head := raw[headAt:end]; len(head) > 0; {
		number, n := binary.Uvarint(head)
		if n <= 0 {
			return record{}, errDamaged
		}
		numbers, head = append(numbers, number), head[n:]
	}
	if len(numbers) < headNumbers || numbers[1] > maxChunkBytes {
		return record{}, errDamaged
	}
	r := record{body: raw[end+4:], encrypted: encrypted, sum: numbers[0], size: numbers[1]}
	r.Span = Span{First: numbers[2], Last: numbers[3], From: int64(numbers[4]), To: int64(numbers[5]), AnyKey: numbers[6] != 0}
	if r.First == 0 || r.Last < r.First || r.Last > math.MaxInt64 {
		return record{}, errDamaged
	}
	for keys := numbers[headNumbers:]; len(keys) >= 2; keys = keys[2:] {
		r.Keys = append(r.Keys, [2]uint64(keys))
	}
	return r, nil
}

func isEncrypted(raw []byte) bool { return bytes.HasPrefix(raw, encryptedFormat.Append(nil)) }

func (r record) intact() bool { return uint64(disk.Checksum(0, r.body)) == r.sum }

// decrypt verifies a record, and returns it clear.
func (r record) decrypt(keyring *crypt.Keyring) (_ record, err error) {
	if !r.intact() {
		return r, errDamaged
	}
	if r.encrypted {
		r.encrypted = false
		r.body, err = keyring.Decrypt(r.body)
	}
	return r, err
}

// decompress returns the data of a clear record.
func (r record) decompress() ([]byte, error) {
	codec, err := decoder()
	if err != nil {
		return nil, err
	}
	return codec.DecodeAll(r.body, make([]byte, 0, r.size))
}

func (r record) data(keyring *crypt.Keyring) ([]byte, error) {
	r, err := r.decrypt(keyring)
	if err != nil {
		return nil, err
	}
	return r.decompress()
}
