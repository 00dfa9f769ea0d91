package shipping

import (
	"bufio"
	"errors"
	"io"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// BackupWriter joins the streams of a catalog and its spools into one file.
type BackupWriter struct{ blocks *snapshot.StreamWriter }

// NewBackupWriter starts a file.
func NewBackupWriter(output io.Writer) (*BackupWriter, error) {
	blocks, err := snapshot.NewStreamWriter(output, backupFormat)
	return &BackupWriter{blocks}, err
}

// Add copies a stream to the file. The blocks of its snapshot pass through inspect, which
// must read them all from next.
func (w *BackupWriter) Add(stream *Reader, inspect func(next func() ([]byte, error)) error) error {
	if err := w.blocks.Put(encode(nil, headerBlock, &stream.Header)); err != nil {
		return err
	}
	next := func() ([]byte, error) {
		block, err := stream.Block()
		if err != nil {
			return nil, err
		}
		return block, w.blocks.Put(block)
	}
	if err := inspect(next); err != nil {
		return err
	}
	for {
		if block, err := next(); err != nil || block[0] == endBlock {
			return err
		}
	}
}

// Finish ends the file. One that lacks this end is refused as cut short.
func (w *BackupWriter) Finish() error { return w.blocks.Put(encode(nil, backupEndBlock, nothing{})) }

// ReadBackup calls read for each spool in turn. It must read its spool to the end.
func ReadBackup(input io.Reader, read func(*Reader) error) error {
	const name = "the backup"
	buffered := bufio.NewReaderSize(input, 64<<10)
	blocks, err := snapshot.NewStreamReader(buffered, name, backupFormat)
	for err == nil {
		var block []byte
		block, err = blocks.Next()
		if err != nil || decode(block, backupEndBlock, nothing{}) == nil {
			break
		}
		part := &Reader{blocks: blocks}
		err = decode(block, headerBlock, &part.Header)
		if err == nil {
			err = read(part)
		}
	}
	if err == nil {
		_, err = buffered.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			return errors.New("the backup goes on after its end, as if another file had been joined to it")
		}
	}
	if errors.Is(err, wire.ErrMalformed) {
		return &disk.DamageError{Path: name, Reason: "its blocks make no sense"}
	}
	return err
}
