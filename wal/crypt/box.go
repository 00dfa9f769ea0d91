package crypt

import (
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A box is:
//
//	| length, u16 | data key's id, u32 | its complement, u32 | salt, 16 bytes | count, u64 | ciphertext | tag |
//
// The data key and the salt give the key of the run that wrote it. The complement tells a
// damaged id from that of a key which the keyring lacks. The nonce is the last 12 bytes before
// the ciphertext. All boxes of a series are full but the last.
const (
	pieceBytes  = 4 << 10
	runAt       = 2
	countAt     = runAt + len(runID{})
	headerBytes = countAt + 8
	nonceBytes  = 12
	overhead    = headerBytes + 16
	boxBytes    = pieceBytes + overhead
)

// runID is the part of a box that names its key.
type runID [24]byte

func (r *runID) salt() []byte { return r[8:] }

func (r *runID) dataKey() (id uint32, intact bool) {
	id = binary.LittleEndian.Uint32(r[:])
	return id, ^id == binary.LittleEndian.Uint32(r[4:])
}

func (r *runID) setDataKey(id uint32) {
	binary.LittleEndian.PutUint32(r[:], id)
	binary.LittleEndian.PutUint32(r[4:], ^id)
}

var errAltered = errors.New("encrypted bytes fail their check")

// Locate says where the bytes lie that Decrypt or ReadAt has failed on. If they have been
// altered, the result is a *disk.DamageError.
func Locate(err error, path string, offset int64) error {
	switch {
	case errors.Is(err, errAltered):
		return &disk.DamageError{Path: path, Offset: offset, Reason: err.Error()}
	case errors.Is(err, ErrKey):
		return fmt.Errorf("%s: %w", path, err)
	}
	return err
}

// EncryptedSize returns how many bytes Encrypt makes of so many.
func EncryptedSize(clearBytes int) int {
	return clearBytes + (clearBytes+pieceBytes-1)/pieceBytes*overhead
}

// Encrypt appends a series of boxes to dst.
func (k *Keyring) Encrypt(dst, data []byte) []byte {
	dst = slices.Grow(dst, EncryptedSize(len(data)))
	for piece := range slices.Chunk(data, pieceBytes) {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(len(piece)))
		dst = append(dst, k.run[:]...)
		dst = binary.LittleEndian.AppendUint64(dst, k.boxes.Add(1))
		dst = k.cipher.Seal(dst, dst[len(dst)-nonceBytes:], piece, nil)
	}
	return dst
}

// Decrypt returns the data in one or more series of boxes.
func (k *Keyring) Decrypt(boxes []byte) (data []byte, err error) {
	data = make([]byte, 0, len(boxes))
	for len(boxes) > 0 && err == nil {
		data, boxes, err = k.open(data, boxes)
	}
	return data, err
}

// open appends the data of the first box to dst, and returns what follows the box.
func (k *Keyring) open(dst, boxes []byte) (data, rest []byte, err error) {
	if k == nil {
		return nil, nil, errNoMasterKey
	}
	if len(boxes) < overhead {
		return nil, nil, errAltered
	}
	end := overhead + int(binary.LittleEndian.Uint16(boxes))
	if end > min(len(boxes), boxBytes) {
		return nil, nil, errAltered
	}
	run := runID(boxes[runAt:countAt])
	aead, known, err := k.cipherOf(run)
	if err != nil {
		return nil, nil, err
	}
	data, err = aead.Open(dst, boxes[headerBytes-nonceBytes:headerBytes], boxes[headerBytes:end], nil)
	if err != nil {
		return nil, nil, errAltered
	}
	if !known { // Only now, so that damaged boxes cannot fill the memory.
		k.earlierRuns.Store(run, aead)
	}
	return data, boxes[end:], nil
}

func (k *Keyring) cipherOf(run runID) (aead cipher.AEAD, known bool, err error) {
	if run == k.run {
		return k.cipher, true, nil
	}
	if cached, found := k.earlierRuns.Load(run); found {
		return cached.(cipher.AEAD), true, nil
	}
	id, intact := run.dataKey()
	if !intact {
		return nil, false, errAltered
	}
	for _, key := range k.dataKeys {
		if idOf(key) == id {
			return newCipher(key, slices.Clone(run.salt())), false, nil
		}
	}
	return nil, false, errNoDataKey
}

// window is the memory of one ReadAt.
type window struct {
	boxes [32 * boxBytes]byte
	piece [pieceBytes]byte
}

var windows = sync.Pool{New: func() any { return new(window) }}

// ReadAt fills p from an offset in the data of one series of boxes. Read is like an
// io.ReaderAt of the boxes, and may give bytes from beyond the series.
func (k *Keyring) ReadAt(p []byte, offset int64, read func(p []byte, offset int64) (int, error)) error {
	w := windows.Get().(*window)
	defer windows.Put(w)
	var boxes []byte
	for len(p) > 0 {
		skip := int(offset % pieceBytes)
		if len(boxes) == 0 {
			wanted := (skip + len(p) + pieceBytes - 1) / pieceBytes * boxBytes
			n, err := read(w.boxes[:min(wanted, len(w.boxes))], offset/pieceBytes*int64(boxBytes))
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			boxes = w.boxes[:n]
		}
		piece, rest, err := k.open(w.piece[:0], boxes)
		if err != nil {
			return err
		}
		if len(piece) < min(skip+len(p), pieceBytes) { // The series ends too soon.
			return errAltered
		}
		n := copy(p, piece[skip:])
		p, offset, boxes = p[n:], offset+int64(n), rest
	}
	return nil
}
