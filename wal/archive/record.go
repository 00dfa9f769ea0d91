package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"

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
var recordFormat = disk.Format{Magic: "BOBBINHR", Version: 1}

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
	compressed []byte
	sum, size  uint64
}

func encodeRecord(span Span, data []byte) ([]byte, error) {
	codec, err := encoder()
	if err != nil {
		return nil, err
	}
	if len(data) > maxChunkBytes {
		return nil, fmt.Errorf("archive: a chunk of %d bytes is over the limit of %d", len(data), maxChunkBytes)
	}
	compressed := codec.EncodeAll(data, nil)
	numbers := []uint64{uint64(disk.Checksum(0, compressed)), uint64(len(data)), span.First, span.Last, uint64(span.From), uint64(span.To), 0}
	if span.AnyKey {
		numbers[headNumbers-1] = 1
	}
	for _, keys := range span.Keys {
		numbers = append(numbers, keys[:]...)
	}
	raw := append(recordFormat.Append(nil), 0, 0, 0, 0)
	for _, number := range numbers {
		raw = binary.AppendUvarint(raw, number)
	}
	binary.LittleEndian.PutUint32(raw[disk.FormatSize:], uint32(len(raw)-headAt))
	return append(binary.LittleEndian.AppendUint32(raw, disk.Checksum(0, raw)), compressed...), nil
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
	if err := recordFormat.Check(path, raw); err != nil {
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
	r := record{compressed: raw[end+4:], sum: numbers[0], size: numbers[1]}
	r.Span = Span{First: numbers[2], Last: numbers[3], From: int64(numbers[4]), To: int64(numbers[5]), AnyKey: numbers[6] != 0}
	if r.First == 0 || r.Last < r.First || r.Last > math.MaxInt64 {
		return record{}, errDamaged
	}
	for keys := numbers[headNumbers:]; len(keys) >= 2; keys = keys[2:] {
		r.Keys = append(r.Keys, [2]uint64(keys))
	}
	return r, nil
}

func (r record) intact() bool { return uint64(disk.Checksum(0, r.compressed)) == r.sum }

func (r record) data() ([]byte, error) {
	codec, err := decoder()
	if err != nil {
		return nil, err
	}
	if !r.intact() {
		return nil, errDamaged
	}
	return codec.DecodeAll(r.compressed, make([]byte, 0, r.size))
}
