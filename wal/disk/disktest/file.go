package disktest

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"slices"
	"syscall"
)

const sectorSize = 512

type inode struct {
	cached  []byte // what reads see
	durable []byte // what a power cut leaves
	dirty   []span // written since the last sync
}

type span struct{ from, to int }

func resized(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

func (n *inode) flush() {
	n.durable = resized(n.durable, len(n.cached))
	for _, s := range n.dirty {
		if s.from < len(n.cached) {
			copy(n.durable[s.from:], n.cached[s.from:min(s.to, len(n.cached))])
		}
	}
	n.dirty = nil
}

// afterPowerCut returns the file as the next boot finds it. Each unsynced sector is
// stored, lost or garbled independently, since a disk may write them in any order.
// Garbling spares the bytes that the write did not change: every append rewrites the
// synced start of its page, so no log could work on a disk that harmed those.
func (n *inode) afterPowerCut(chance *rand.Rand) *inode {
	data := slices.Clone(n.durable)
	if chance != nil {
		shorter, longer := min(len(data), len(n.cached)), max(len(data), len(n.cached))
		sizes := []int{shorter, longer, shorter + chance.IntN(longer-shorter+1)}
		data = resized(data, sizes[chance.IntN(len(sizes))])
		lossRate := []float64{0, 0.1, 0.5, 1}[chance.IntN(4)]
		for _, s := range n.dirty {
			for from, end := s.from, min(s.to, len(data), len(n.cached)); from < end; {
				to := min(end, from-from%sectorSize+sectorSize)
				if chance.Float64() >= lossRate {
					copy(data[from:to], n.cached[from:to])
				} else if chance.IntN(4) == 0 {
					for i := from; i < to; i++ {
						if noise := byte(chance.Uint32()); data[i] != n.cached[i] {
							data[i] = noise
						}
					}
				}
				from = to
			}
		}
	}
	return &inode{cached: data, durable: slices.Clone(data)}
}

type file struct {
	disk  *Disk
	path  string
	inode *inode
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do(Op{"read", f.path}, func() (err error) {
		n, err = bytes.NewReader(f.inode.cached).ReadAt(p, offset)
		return err
	})
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do(Op{"write", f.path}, func() error {
		room := int64(len(f.inode.cached)) + max(0, f.disk.capacity-f.disk.used())
		n = int(max(0, min(int64(len(p)), room-offset)))
		if n > 0 {
			written := span{int(offset), int(offset) + n}
			f.inode.cached = resized(f.inode.cached, max(written.to, len(f.inode.cached)))
			copy(f.inode.cached[offset:], p[:n])
			f.inode.dirty = append(f.inode.dirty, written)
		}
		if n < len(p) {
			return &fs.PathError{Op: "write", Path: f.path, Err: syscall.ENOSPC}
		}
		return nil
	})
	return n, err
}

func (f *file) Size() (size int64, err error) {
	err = f.disk.powered(func() error {
		size = int64(len(f.inode.cached))
		return nil
	})
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.disk.do(Op{"truncate", f.path}, func() error {
		f.inode.cached = resized(f.inode.cached, int(size))
		return nil
	})
}

// Sync fails the way Linux does: the pages stay readable and are marked clean,
// so a second Sync succeeds without storing them.
func (f *file) Sync() error {
	failure := f.disk.consult(Op{"sync", f.path})
	return f.disk.powered(func() error {
		if failure != nil {
			f.inode.dirty = nil
			return failure
		}
		f.inode.flush()
		return nil
	})
}

func (f *file) Close() error { return nil }

// Bytes returns a copy of the file at path, or nil if there is none.
func (d *Disk) Bytes(path string) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[path] == nil {
		return nil
	}
	return slices.Clone(d.files[path].cached)
}

// Corrupt durably replaces the content of the file at path with what edit returns, as a
// failing disk or a careless operator might.
func (d *Disk) Corrupt(path string, edit func(data []byte) []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	data := edit(d.files[path].cached)
	*d.files[path] = inode{cached: data, durable: slices.Clone(data)}
}
