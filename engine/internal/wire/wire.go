// Package wire is the binary codec of events and checkpoints.
//
// A layout is written once, as a function that hands each field to a Codec.
// The same function then encodes and decodes, so the two cannot drift apart.
// Encoding only reads the fields.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// ErrMalformed reports bytes that no encoder could have written.
var ErrMalformed = errors.New("malformed encoding")

// Codec encodes into a buffer or decodes from one. After an error it decodes
// nothing more, so a layout needs no checks of its own.
type Codec struct {
	data     []byte
	decoding bool
	err      error
}

// Encoder returns a Codec that appends to dst.
func Encoder(dst []byte) Codec { return Codec{data: dst} }

// Decoder returns a Codec that reads src.
func Decoder(src []byte) Codec { return Codec{data: src, decoding: true} }

// Decoding reports the direction.
func (c *Codec) Decoding() bool { return c.decoding }

// Bytes returns what has been encoded, or what is left to decode.
func (c *Codec) Bytes() []byte { return c.data }

// Err returns the first error.
func (c *Codec) Err() error { return c.err }

// Fail stops decoding.
func (c *Codec) Fail(err error) {
	if c.err == nil {
		c.err, c.data = err, nil
	}
}

// Unknown stops decoding with disk.ErrUnknownFormat, at a value that a later release may
// have written.
func (c *Codec) Unknown(what string, value uint64) {
	c.Fail(fmt.Errorf("%w: %s %d; run the release that wrote it", disk.ErrUnknownFormat, what, value))
}

func (c *Codec) uvarint() uint64 {
	value, n := binary.Uvarint(c.data)
	if n <= 0 {
		c.Fail(ErrMalformed)
		return 0
	}
	c.data = c.data[n:]
	return value
}

// Uint codes an unsigned number as a varint.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Codec, field *T) {
	if !c.decoding {
		c.data = binary.AppendUvarint(c.data, uint64(*field))
		return
	}
	value := c.uvarint()
	*field = T(value)
	if uint64(*field) != value {
		c.Fail(ErrMalformed)
	}
}

// Int codes a signed number as a zigzag varint.
func Int[T ~int | ~int64](c *Codec, field *T) { Delta(c, field, 0) }

// Delta codes a number by its signed distance from base.
func Delta[T ~int | ~int64 | ~uint32 | ~uint64](c *Codec, field *T, base T) {
	if !c.decoding {
		c.data = binary.AppendVarint(c.data, int64(*field-base))
		return
	}
	zigzag := c.uvarint()
	*field = base + T(int64(zigzag>>1)^-int64(zigzag&1))
}

// Flags codes booleans as the bits of one varint. It is how a layout grows: a
// new bit announces new fields, and a release that does not know it refuses.
func (c *Codec) Flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	Uint(c, &bits)
	if !c.decoding {
		return
	}
	if bits>>len(flags) != 0 {
		c.Unknown("flags", bits)
	}
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// Fixed codes bytes whose length the layout knows.
func (c *Codec) Fixed(field []byte) {
	switch {
	case !c.decoding:
		c.data = append(c.data, field...)
	case len(c.data) < len(field):
		c.Fail(ErrMalformed)
	default:
		c.data = c.data[copy(field, c.data):]
	}
}

// length codes a count of items. Each item takes at least a byte, so a count larger than
// the remaining input is malformed, and cannot make the decoder allocate for it.
func (c *Codec) length(n int) int {
	count := uint64(n)
	Uint(c, &count)
	if c.decoding && count > uint64(len(c.data)) {
		c.Fail(ErrMalformed)
		return 0
	}
	return int(count)
}

// String codes a length and that many bytes.
func (c *Codec) String(field *string) {
	n := c.length(len(*field))
	if c.decoding {
		*field, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *field...)
	}
}

// Blob is String for bytes. Decoded, they point into the source.
func (c *Codec) Blob(field *[]byte) {
	n := c.length(len(*field))
	if c.decoding {
		*field, c.data = c.data[:n:n], c.data[n:]
	} else {
		c.data = append(c.data, *field...)
	}
}

// Count codes a slice's length, and sizes the slice when decoding. The caller
// goes on to code the items.
func Count[T any](c *Codec, field *[]T) {
	if n := c.length(len(*field)); c.decoding {
		*field = append((*field)[:0], make([]T, n)...)
	}
}
