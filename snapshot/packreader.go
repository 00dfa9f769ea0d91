package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sort"
	"sync/atomic"
	"unsafe"

	"github.com/bobbin-queue/bobbin/wal/crypt"
)

// Pack reads values from a pack file. It keeps only the index in memory, holds
// no file open between calls, and is safe for concurrent use.
type Pack struct {
	files crypt.Files
	path  string
	// id names it in the cache, where a pointer would keep it alive.
	id      uint64
	index   []byte
	indexAt int64
}

var lastPackID atomic.Uint64

// OpenPack reads a pack's index.
func OpenPack(files crypt.Files, path string) (*Pack, error) {
	p := &Pack{files: files, path: path, id: lastPackID.Add(1)}
	runtime.AddCleanup(p, cache.forget, p.id)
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
		p.index, p.indexAt = slices.Clone(index), int64(indexAt)
		return err
	})
}

// ErrNoKey reports a key that a sound pack does not have.
var ErrNoKey = errors.New("holds no key")

// Get returns the value of a key. The caller must not change it.
func (p *Pack) Get(key uint64) (value []byte, err error) {
	p.GetEach([]uint64{key}, func(found []byte, failure error) { value, err = found, failure })
	return value, err
}

// GetEach calls got with what Get would return for each key in turn. The keys share one
// opening of the file, which costs more than to read a block.
func (p *Pack) GetEach(keys []uint64, got func(value []byte, err error)) {
	for keys = p.getFrom(nil, keys, got); len(keys) > 0; keys = p.getFrom(nil, keys, got) {
		err := readBlocks(p.files, p.path, packFormat, func(file *blockReader) error {
			keys = p.getFrom(file, keys, got)
			return nil
		})
		if len(keys) > 0 { // The file did not open.
			got(nil, err)
			keys = keys[1:]
		}
	}
}

// getFrom returns the keys that are left. If file is nil, it stops at the first that needs it.
func (p *Pack) getFrom(file *blockReader, keys []uint64, got func([]byte, error)) (left []uint64) {
	for i, key := range keys {
		row := p.rowOf(key)
		if row < 0 {
			got(nil, p.noKey(key))
		} else if block := cache.use(blockID{p.id, row}); block != nil {
			got(p.valueIn(block, key))
		} else if file == nil {
			return keys[i:]
		} else {
			got(p.load(file, row, key))
		}
	}
	return nil
}

func (p *Pack) rows() int { return len(p.index) / indexRowSize }

// rowOf returns the index row of the block that would hold a key, or -1.
func (p *Pack) rowOf(key uint64) int {
	return sort.Search(p.rows(), func(row int) bool { return binary.LittleEndian.Uint64(p.index[row*indexRowSize:]) > key }) - 1
}

// offsetOf takes the row after the last for the index itself.
func (p *Pack) offsetOf(row int) int64 {
	if row == p.rows() {
		return p.indexAt
	}
	return int64(binary.LittleEndian.Uint64(p.index[row*indexRowSize+8:]))
}

// load reads and caches a block, and returns the value of a key in it.
func (p *Pack) load(file *blockReader, row int, key uint64) ([]byte, error) {
	plain, err := file.readBetween(p.offsetOf(row), p.offsetOf(row+1))
	if err != nil {
		return nil, err
	}
	block := parseBlock(plain)
	if block == nil {
		return nil, file.damage(p.offsetOf(row), "a block's items are malformed")
	}
	cache.add(blockID{p.id, row}, block)
	return p.valueIn(block, key)
}

func (p *Pack) valueIn(block *packBlock, key uint64) ([]byte, error) {
	at := sort.Search(len(block.items), func(i int) bool { return block.items[i].key >= key })
	if at == len(block.items) || block.items[at].key != key {
		return nil, p.noKey(key)
	}
	found := block.items[at]
	return block.plain[found.start:found.end:found.end], nil
}

func (p *Pack) noKey(key uint64) error { return fmt.Errorf("%s %w %d", p.path, ErrNoKey, key) }

type packBlock struct {
	plain []byte
	items []packItem
	// reads belongs to the cache.
	reads int
}

// packItem says where in its block a value lies.
type packItem struct {
	key        uint64
	start, end uint32
}

// bytes is the memory that it takes.
func (b *packBlock) bytes() int {
	return int(unsafe.Sizeof(*b)) + cap(b.plain) + cap(b.items)*int(unsafe.Sizeof(packItem{}))
}

// parseBlock copies plain. It returns nil if that is malformed.
func parseBlock(plain []byte) *packBlock {
	items := make([]packItem, 0, 16)
	for key, at := uint64(0), 0; at < len(plain); {
		step, n := binary.Uvarint(plain[at:])
		if n <= 0 {
			return nil
		}
		size, m := binary.Uvarint(plain[at+n:])
		start := at + n + m
		if m <= 0 || size > uint64(len(plain)-start) {
			return nil
		}
		key, at = key+step, start+int(size)
		items = append(items, packItem{key, uint32(start), uint32(at)})
	}
	return &packBlock{plain: slices.Clone(plain), items: items}
}
