package snapshot

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A pack is blocks of items in key order, then an index block, then that
// block's offset as a u64:
//
//	item:  | key less the block's previous key, uvarint | length, uvarint | value |
//	index: | first key, u64 | offset, u64 | for each block
var packFormat = disk.Format{Magic: "BOBBINPK", Version: 1}

const (
	// Blocks are small because reading one value decompresses a whole block.
	packBlockBytes = 32 << 10
	indexRowSize   = 16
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
	lastKey      uint64
}

func (w *packWriter) put(key uint64, value []byte) error {
	if len(w.index) > 0 && key <= w.lastKey {
		return fmt.Errorf("snapshot: pack key %d follows %d", key, w.lastKey)
	}
	if len(w.block) == 0 {
		w.index = binary.LittleEndian.AppendUint64(w.index, key)
		w.index = binary.LittleEndian.AppendUint64(w.index, uint64(w.blocks.offset))
		w.lastKey = 0
	}
	w.block = binary.AppendUvarint(w.block, key-w.lastKey)
	w.block = append(binary.AppendUvarint(w.block, uint64(len(value))), value...)
	w.lastKey = key
	if len(w.block) < packBlockBytes {
		return nil
	}
	return w.flush()
}

func (w *packWriter) flush() error {
	if len(w.block) == 0 {
		return nil
	}
	err := w.blocks.write(w.block)
	w.block = w.block[:0]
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

// Pack reads values from a pack file. It keeps only the index in memory, holds
// no file open, and is safe for concurrent use.
type Pack struct {
	files crypt.Files
	path  string
	index []byte
}

// OpenPack reads a pack's index.
func OpenPack(files crypt.Files, path string) (*Pack, error) {
	p := &Pack{files: files, path: path}
	return p, readBlocks(files, path, packFormat, func(r *blockReader) error {
		footer, footerAt := make([]byte, 8), r.size-8
		if err := r.fill(footer, footerAt); err != nil {
			return err
		}
		indexAt := binary.LittleEndian.Uint64(footer)
		if indexAt >= uint64(footerAt) {
			return r.damage(footerAt, "the footer points outside the file")
		}
		index, next, err := r.read(int64(indexAt))
		if err == nil && (next != footerAt || len(index)%indexRowSize != 0) {
			return r.damage(footerAt, "the footer does not point at the index")
		}
		p.index = slices.Clone(index)
		return err
	})
}

// ErrNoKey reports a key that a sound pack does not have.
var ErrNoKey = errors.New("holds no key")

// Get returns the value of a key. The caller must not change it.
func (p *Pack) Get(key uint64) ([]byte, error) {
	row := sort.Search(len(p.index)/indexRowSize, func(i int) bool {
		return binary.LittleEndian.Uint64(p.index[i*indexRowSize:]) > key
	}) - 1
	if row >= 0 {
		block, err := p.block(int64(binary.LittleEndian.Uint64(p.index[row*indexRowSize+8:])))
		if err != nil {
			return nil, err
		}
		if i, found := slices.BinarySearch(block.keys, key); found {
			return block.values[i], nil
		}
	}
	return nil, fmt.Errorf("%s %w %d", p.path, ErrNoKey, key)
}

func (p *Pack) block(offset int64) (*packBlock, error) {
	if block := recentBlocks.get(p, offset); block != nil {
		return block, nil
	}
	block := &packBlock{pack: p, offset: offset}
	err := readBlocks(p.files, p.path, packFormat, func(r *blockReader) error {
		items, _, err := r.read(offset)
		if err == nil && !block.parse(items) {
			return r.damage(offset, "a block's items are malformed")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	recentBlocks.add(block)
	return block, nil
}

type packBlock struct {
	pack   *Pack
	offset int64
	keys   []uint64
	values [][]byte
}

func (b *packBlock) parse(items []byte) (wellFormed bool) {
	for key := uint64(0); len(items) > 0; {
		step, n := binary.Uvarint(items)
		if n <= 0 {
			return false
		}
		size, m := binary.Uvarint(items[n:])
		if m <= 0 || size > uint64(len(items)-n-m) {
			return false
		}
		key, items = key+step, items[n+m:]
		b.keys, b.values = append(b.keys, key), append(b.values, items[:size:size])
		items = items[size:]
	}
	return true
}
