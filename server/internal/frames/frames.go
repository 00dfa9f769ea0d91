// Package frames is the binary body of a batch: each frame is a 4-byte
// big-endian length and that many bytes.
package frames

import "encoding/binary"

const (
	// ContentType marks a body of frames.
	ContentType = "application/vnd.bobbin.frames"
	// Overhead is what a frame takes beyond its content.
	Overhead = 4
)

// Append adds a frame to dst.
func Append(dst, content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(content))), content...)
}

// Count returns the number of whole frames.
func Count(body []byte) (count int) {
	for _, rest, whole := Cut(body); whole; _, rest, whole = Cut(rest) {
		count++
	}
	return count
}

// Cut splits off the first frame, and reports whether it is whole.
func Cut(body []byte) (content, rest []byte, whole bool) {
	if len(body) < Overhead {
		return nil, nil, false
	}
	size, rest := uint64(binary.BigEndian.Uint32(body)), body[Overhead:]
	if size > uint64(len(rest)) {
		return nil, nil, false
	}
	return rest[:size:size], rest[size:], true
}
