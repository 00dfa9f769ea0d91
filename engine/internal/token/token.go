// Package token encodes a state.Ref as a lease, a handle or a receipt handle that
// cannot be forged.
//
//	| kind | epoch byte | version, u32 | queue, u64 | seq, u64 | MAC, 11 bytes |
//
// The 33 bytes are written as 44 characters of URL-safe base64. The MAC is
// AES-CBC-MAC under the spool's key, which is sound because every input has the
// same length, and costs two block operations. Clients keep tokens across an
// upgrade, so this layout is part of the format.
package token

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Kind keeps one sort of token from passing for another.
type Kind byte

// The values are stored by clients. In base64 they begin with the letters L, H
// and R, so that a token never looks like a command-line flag.
const (
	Lease         Kind = 11 << 2
	Handle        Kind = 7 << 2
	ReceiptHandle Kind = 17 << 2
)

const (
	// Length is the number of characters in a token.
	Length = 44

	signedBytes = 22
	rawBytes    = 33
)

// Key makes and checks one spool's tokens. It is safe for concurrent use.
type Key struct{ block cipher.Block }

// NewKey returns the key of a spool.
func NewKey(identity event.Identity) Key {
	block, err := aes.NewCipher(identity.TokenKey[:])
	if err != nil {
		panic(err) // 16 bytes are always a valid key.
	}
	return Key{block}
}

// Codec makes and reads tokens of one kind, on one goroutine. Its buffers escape to
// the heap through the cipher, so a batch shares one Codec.
type Codec struct {
	key  Key
	kind Kind
	raw  [rawBytes]byte
	mac  [aes.BlockSize]byte
}

// Codec returns a new Codec.
func (k Key) Codec(kind Kind) *Codec { return &Codec{key: k, kind: kind} }

func (c *Codec) sign() []byte {
	c.key.block.Encrypt(c.mac[:], c.raw[:aes.BlockSize])
	for i, b := range c.raw[aes.BlockSize:signedBytes] {
		c.mac[i] ^= b
	}
	c.key.block.Encrypt(c.mac[:], c.mac[:])
	return c.mac[:rawBytes-signedBytes]
}

// Append adds the token for ref to dst.
func (c *Codec) Append(dst []byte, ref state.Ref) []byte {
	c.raw[0], c.raw[1] = byte(c.kind), ref.EpochByte
	binary.BigEndian.PutUint32(c.raw[2:], ref.Version)
	binary.BigEndian.PutUint64(c.raw[6:], uint64(ref.Queue))
	binary.BigEndian.PutUint64(c.raw[14:], uint64(ref.Seq))
	copy(c.raw[signedBytes:], c.sign())
	return base64.RawURLEncoding.AppendEncode(dst, c.raw[:])
}

// Format returns the token for ref.
func (c *Codec) Format(ref state.Ref) string {
	return string(c.Append(make([]byte, 0, Length), ref))
}

// Parse reads a token, and reports whether this spool issued it as this kind.
func (c *Codec) Parse(token string) (ref state.Ref, genuine bool) {
	if len(token) != Length {
		return ref, false
	}
	n, err := base64.RawURLEncoding.Decode(c.raw[:], []byte(token))
	if err != nil || n != rawBytes || Kind(c.raw[0]) != c.kind || subtle.ConstantTimeCompare(c.sign(), c.raw[signedBytes:]) != 1 {
		return ref, false
	}
	return state.Ref{
		EpochByte: c.raw[1],
		Version:   binary.BigEndian.Uint32(c.raw[2:]),
		Queue:     event.QueueID(binary.BigEndian.Uint64(c.raw[6:])),
		Seq:       event.Seq(binary.BigEndian.Uint64(c.raw[14:])),
	}, true
}
