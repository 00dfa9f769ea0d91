// Package snapshot writes the files that make the start of a log unnecessary:
// checkpoints, which hold a state, and packs, which hold the payloads that the state
// still refers to. It also sends the same blocks over a connection, as a stream.
//
// Invariant: a file appears under its name whole and synced, or not at all, and every
// byte read from it has passed a checksum. Files never change once written. Package crypt
// encrypts them whole, if the node has a key.
package snapshot

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Checkpoints, packs and streams are each a disk.Format followed by blocks:
//
//	| sum, u32 | stored length, u32 | plain length, u32 | stored bytes |
//
// The sum covers the rest of the block. It is seeded with the block's offset, so a valid
// block in the wrong place fails it. The stored bytes are zstd if the two lengths differ,
// and plain if they are equal.
const (
	blockHeaderSize = 12

	// MaxBlockBytes is the size of the largest checkpoint block.
	MaxBlockBytes = 64 << 20
)

// A codec costs megabytes to set up, so the process shares one of each.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(256<<10),
			zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBlockBytes), zstd.WithDecodeAllCapLimit(true)))
	})
)

func must[T any](codec T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("snapshot: zstd refuses its fixed options: %v", err))
	}
	return codec
}

// blockWriter writes blocks until its context ends.
type blockWriter struct {
	ctx     context.Context
	output  io.Writer
	offset  int64
	scratch []byte
}

func newBlockWriter(ctx context.Context, output io.Writer, format disk.Format) (*blockWriter, error) {
	_, err := output.Write(format.Append(nil))
	return &blockWriter{ctx: ctx, output: output, offset: disk.FormatSize}, err
}

func (w *blockWriter) write(plain []byte) error { return w.writeAs(plain, true) }

func (w *blockWriter) writeAs(plain []byte, compress bool) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	if len(plain) > MaxBlockBytes {
		return fmt.Errorf("snapshot: a block of %d bytes is over the limit of %d", len(plain), MaxBlockBytes)
	}
	block := slices.Grow(w.scratch[:0], blockHeaderSize)[:blockHeaderSize]
	if compress {
		block = encoder().EncodeAll(plain, block)
	}
	if !compress || len(block)-blockHeaderSize >= len(plain) {
		block = append(block[:blockHeaderSize], plain...)
	}
	binary.LittleEndian.PutUint32(block[4:], uint32(len(block)-blockHeaderSize))
	binary.LittleEndian.PutUint32(block[8:], uint32(len(plain)))
	binary.LittleEndian.PutUint32(block, disk.Checksum(uint32(w.offset), block[4:]))
	_, err := w.output.Write(block)
	w.offset, w.scratch = w.offset+int64(len(block)), block
	return err
}

type blockReader struct {
	fill          func(p []byte, offset int64) error
	path          string
	size          int64
	stored, plain []byte
}

// readBlocks opens a file, checks its format, and calls use with a reader of its blocks.
func readBlocks(files crypt.Files, path string, format disk.Format, use func(*blockReader) error) error {
	return files.WithContent(path, func(content *io.SectionReader) error {
		r := &blockReader{path: path, size: content.Size()}
		r.fill = func(p []byte, offset int64) error { return disk.ReadFull(content, path, p, offset) }
		if err := r.checkFormat(format); err != nil {
			return err
		}
		return use(r)
	})
}

func (r *blockReader) checkFormat(format disk.Format) error {
	head := make([]byte, disk.FormatSize)
	if err := r.fill(head, 0); err != nil {
		return err
	}
	return format.Check(r.path, head)
}

func (r *blockReader) damage(offset int64, reason string) error {
	return &disk.DamageError{Path: r.path, Offset: offset, Reason: reason}
}

// read returns the block at offset, valid until the next call, and the offset after it.
func (r *blockReader) read(offset int64) (plain []byte, next int64, err error) {
	header := make([]byte, blockHeaderSize)
	if err := r.fill(header, offset); err != nil {
		return nil, 0, err
	}
	storedSize, plainSize := sizesIn(header)
	next = offset + blockHeaderSize + int64(storedSize)
	if storedSize > plainSize || plainSize > MaxBlockBytes || next > r.size {
		return nil, 0, r.damage(offset, impossibleLength)
	}
	r.stored = slices.Grow(r.stored[:0], storedSize)[:storedSize]
	if err := r.fill(r.stored, offset+blockHeaderSize); err != nil {
		return nil, 0, err
	}
	plain, err = r.decode(offset, header, r.stored)
	if err != nil {
		return nil, 0, err
	}
	return plain, next, nil
}

// readBetween is read for a block whose end is known, which saves a system call.
func (r *blockReader) readBetween(offset, next int64) (plain []byte, err error) {
	size := next - offset
	if offset < 0 || next < offset || size < blockHeaderSize || size > blockHeaderSize+MaxBlockBytes || next > r.size {
		return nil, r.damage(offset, impossibleLength)
	}
	r.stored = slices.Grow(r.stored[:0], int(size))[:size]
	if err := r.fill(r.stored, offset); err != nil {
		return nil, err
	}
	header, stored := r.stored[:blockHeaderSize], r.stored[blockHeaderSize:]
	if storedSize, plainSize := sizesIn(header); storedSize != len(stored) || storedSize > plainSize || plainSize > MaxBlockBytes {
		return nil, r.damage(offset, impossibleLength)
	}
	return r.decode(offset, header, stored)
}

const impossibleLength = "a block has an impossible length"

func sizesIn(header []byte) (stored, plain int) {
	return int(binary.LittleEndian.Uint32(header[4:])), int(binary.LittleEndian.Uint32(header[8:]))
}

// decode verifies and decompresses a block whose lengths have been checked.
func (r *blockReader) decode(offset int64, header, stored []byte) (plain []byte, err error) {
	if disk.Checksum(disk.Checksum(uint32(offset), header[4:]), stored) != binary.LittleEndian.Uint32(header) {
		return nil, r.damage(offset, "a block fails its checksum")
	}
	storedSize, plainSize := sizesIn(header)
	if storedSize == plainSize {
		return stored, nil
	}
	r.plain, err = decoder().DecodeAll(stored, slices.Grow(r.plain[:0], plainSize))
	if err != nil || len(r.plain) != plainSize {
		return nil, r.damage(offset, "a block does not decompress to its stated length")
	}
	return r.plain, nil
}
