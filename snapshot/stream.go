package snapshot

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// StreamWriter writes blocks, as a checkpoint has them, to a pipe or a connection.
type StreamWriter struct{ blocks *blockWriter }

// NewStreamWriter starts a stream of the given format.
func NewStreamWriter(output io.Writer, format disk.Format) (*StreamWriter, error) {
	return NewStreamWriterContext(context.Background(), output, format)
}

// NewStreamWriterContext starts a stream that refuses further blocks once ctx has ended.
func NewStreamWriterContext(ctx context.Context, output io.Writer, format disk.Format) (*StreamWriter, error) {
	blocks, err := newBlockWriter(ctx, output, format)
	return &StreamWriter{blocks}, err
}

// Put writes a block, which may be reused once Put returns.
func (w *StreamWriter) Put(block []byte) error { return w.blocks.write(block) }

// PutPlain is Put for a block that is not worth compressing.
func (w *StreamWriter) PutPlain(block []byte) error { return w.blocks.writeAs(block, false) }

// StreamReader reads what a StreamWriter wrote.
type StreamReader struct {
	blocks blockReader
	offset int64
}

// NewStreamReader checks the format of a stream. Errors call it by the given name.
func NewStreamReader(input io.Reader, name string, format disk.Format) (*StreamReader, error) {
	r := &StreamReader{blocks: blockReader{path: name, size: math.MaxInt64}, offset: disk.FormatSize}
	r.blocks.fill = func(p []byte, offset int64) error {
		n, err := io.ReadFull(input, p)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return r.blocks.damage(offset+int64(n), "it ends early")
		}
		return err
	}
	return r, r.blocks.checkFormat(format)
}

// Next returns a verified block, valid until the next call. A stream has no end
// of its own: its blocks must say which is the last.
func (r *StreamReader) Next() (block []byte, err error) {
	block, r.offset, err = r.blocks.read(r.offset)
	return block, err
}
