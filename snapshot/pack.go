package snapshot

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A pack is blocks of items in key order, then an index block, then that
// block's offset as a u64:
//
//	item:  | key less the block's previous key, uvarint | length, uvarint | value |
//	index: | first key, u64 | offset, u64 | for each block
var packFormat = disk.Format{Magic: "BOBBINPK", Version: 1}

const indexRowSize = 16

// To read one value is to read and decompress its whole block, and the values beside it may
// be other queues'. So blocks are small, unless that would make the index large.
const (
	smallBlockBytes = 4 << 10
	largeBlockBytes = 32 << 10
	// minSmallBlockItems keeps the index, which stays in memory, to 2 bytes for each small value.
	minSmallBlockItems = 8
	// maxSmallBlocks keeps the index of a huge pack within MaxBlockBytes.
	maxSmallBlocks = 64 << 10
)

// WritePack stores the values that produce hands to put, under rising keys. If ctx ends, it
// fails and leaves no file.
func WritePack(ctx context.Context, files crypt.Files, path string, produce func(put func(key uint64, value []byte) error) error) error {
	return files.Replace(path, func(output io.Writer) error {
		blocks, err := newBlockWriter(ctx, output, packFormat)
		if err != nil {
			return err
		}
		w := &packWriter{blocks: blocks}
		if err := produce(w.put); err != nil {
			return err
		}
		return w.finish()
	})
}

type packWriter struct {
	blocks       *blockWriter
	block, index []byte
	blockItems   int
	lastKey      uint64
}

func (w *packWriter) put(key uint64, value []byte) error {
	if len(w.index) > 0 && key <= w.lastKey {
		return fmt.Errorf("snapshot: pack key %d follows %d", key, w.lastKey)
	}
	if w.endsBefore(value) {
		if err := w.flush(); err != nil {
			return err
		}
	}
	if len(w.block) == 0 {
		w.index = binary.LittleEndian.AppendUint64(w.index, key)
		w.index = binary.LittleEndian.AppendUint64(w.index, uint64(w.blocks.offset))
		w.lastKey = 0
	}
	w.block = binary.AppendUvarint(w.block, key-w.lastKey)
	w.block = append(binary.AppendUvarint(w.block, uint64(len(value))), value...)
	w.lastKey = key
	w.blockItems++
	return nil
}

// endsBefore reports whether a value must begin a new block.
func (w *packWriter) endsBefore(value []byte) bool {
	if w.blockItems >= minSmallBlockItems && len(w.index) <= maxSmallBlocks*indexRowSize {
		return len(w.block)+len(value) > smallBlockBytes
	}
	return len(w.block) >= largeBlockBytes
}

func (w *packWriter) flush() error {
	if len(w.block) == 0 {
		return nil
	}
	err := w.blocks.write(w.block)
	w.block, w.blockItems = w.block[:0], 0
	return err
}

func (w *packWriter) finish() error {
	if err := w.flush(); err != nil {
		return err
	}
	footer := binary.LittleEndian.AppendUint64(nil, uint64(w.blocks.offset))
	if err := w.blocks.write(w.index); err != nil {
		return err
	}
	_, err := w.blocks.output.Write(footer)
	return err
}
