package crypt

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// An encrypted stream brings its own keyring, so a master key is all that it needs:
//
//	| Format | length, u16 | the Wrapped keyring as JSON | checksum of that, u32 | one series of boxes |
var streamFormat = disk.Format{Magic: "BOBBINES", Version: 1}

// Writer encrypts what it is given as one series of boxes.
type Writer struct {
	keys           *Keyring
	output         io.Writer
	pending, boxes []byte
}

// NewWriter starts an encrypted stream. Flush must end it.
func (l Loan) NewWriter(output io.Writer) (*Writer, error) {
	if len(l.DataKey) != keyBytes {
		return nil, errors.New("the key to encrypt with is malformed")
	}
	keyring, err := json.Marshal(l.Wrapped)
	if err != nil {
		return nil, err
	}
	head := binary.LittleEndian.AppendUint16(streamFormat.Append(nil), uint16(len(keyring)))
	head = binary.LittleEndian.AppendUint32(append(head, keyring...), disk.Checksum(0, keyring))
	_, err = output.Write(head)
	return &Writer{keys: newKeyring(l.DataKey), output: output}, err
}

func (k *Keyring) writeSeries(output io.Writer, write func(io.Writer) error) error {
	w := &Writer{keys: k, output: output}
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), pieceBytes-len(w.pending))
		w.pending, rest = append(w.pending, rest[:n]...), rest[n:]
		if len(w.pending) < pieceBytes {
			break
		}
		if err := w.Flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Flush writes the last box. Nothing may be written after it.
func (w *Writer) Flush() error {
	w.boxes, w.pending = w.keys.Encrypt(w.boxes[:0], w.pending), w.pending[:0]
	_, err := w.output.Write(w.boxes)
	return err
}

// NewReader returns the content of a stream, decrypted if it is encrypted. Errors call it by the given name.
func (m MasterKeys) NewReader(stream io.Reader, name string) (io.Reader, error) {
	r := &reader{input: bufio.NewReaderSize(stream, 64<<10), name: name}
	if head, err := r.input.Peek(disk.FormatSize); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if !bytes.HasPrefix(head, []byte(streamFormat.Magic)) {
		return r.input, nil
	}
	wrapped, err := r.readKeyring()
	if err != nil {
		return nil, err
	}
	r.keys, err = m.Unwrap(wrapped)
	return r, Locate(err, name, 0)
}

type reader struct {
	input  *bufio.Reader
	name   string
	keys   *Keyring
	offset int64
	// unread is the rest of the last box's piece.
	piece  [pieceBytes]byte
	unread []byte
}

// take returns the next bytes, which are valid until the next call.
func (r *reader) take(n int) ([]byte, error) {
	data, err := r.input.Peek(n)
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		return nil, &disk.DamageError{Path: r.name, Offset: r.offset + int64(len(data)), Reason: "it ends early"}
	} else if err != nil {
		return nil, err
	}
	r.offset += int64(n)
	_, err = r.input.Discard(n)
	return data, err
}

func (r *reader) readKeyring() (wrapped Wrapped, err error) {
	head, err := r.take(disk.FormatSize + 2)
	if err == nil {
		err = streamFormat.Check(r.name, head)
	}
	if err != nil {
		return wrapped, err
	}
	length := int(binary.LittleEndian.Uint16(head[disk.FormatSize:]))
	stored, err := r.take(length + 4)
	if err != nil {
		return wrapped, err
	}
	if disk.Checksum(0, stored[:length]) != binary.LittleEndian.Uint32(stored[length:]) {
		return wrapped, &disk.DamageError{Path: r.name, Offset: disk.FormatSize, Reason: "its keyring fails its checksum"}
	}
	err = json.Unmarshal(stored[:length], &wrapped)
	return wrapped, err
}

func (r *reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		boxes, err := r.input.Peek(boxBytes)
		if len(boxes) == 0 || (err != nil && !errors.Is(err, io.EOF)) {
			return 0, err
		}
		piece, rest, err := r.keys.open(r.piece[:0], boxes)
		if err != nil {
			return 0, Locate(err, r.name, r.offset)
		}
		if _, err := r.take(len(boxes) - len(rest)); err != nil {
			return 0, err
		}
		r.unread = piece
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
