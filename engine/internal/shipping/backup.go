package shipping

import (
	"errors"
	"io"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// BackupWriter joins the streams of a catalog and its spools into one file. That is
// encrypted if the server of the first stream is, and otherwise takes only clear ones.
type BackupWriter struct {
	output io.Writer
	// blocks is nil before the first stream, and encrypting in a clear file.
	blocks     *snapshot.StreamWriter
	encrypting *crypt.Writer
}

// NewBackupWriter writes nothing yet.
func NewBackupWriter(output io.Writer) *BackupWriter { return &BackupWriter{output: output} }

func (w *BackupWriter) begin(first *Header) (err error) {
	output := w.output
	if first.Encrypted {
		w.encrypting, err = first.Loan.NewWriter(output)
		if err != nil {
			return err
		}
		output = w.encrypting
	}
	w.blocks, err = snapshot.NewStreamWriter(output, backupFormat)
	return err
}

// Add copies a stream to the file. The blocks of its snapshot pass through inspect, which
// must read them all from next.
func (w *BackupWriter) Add(stream *Reader, inspect func(next func() ([]byte, error)) error) error {
	if w.blocks == nil {
		if err := w.begin(&stream.Header); err != nil {
			return err
		}
	}
	if stream.Encrypted && w.encrypting == nil {
		return errors.New("its node encrypts it, and the backup would not; give every node a master key first")
	}
	stream.Loan = crypt.Loan{}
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
func (w *BackupWriter) Finish() error {
	if err := w.blocks.Put(encode(nil, backupEndBlock, nothing{})); err != nil || w.encrypting == nil {
		return err
	}
	return w.encrypting.Flush()
}

// ReadBackup calls read for each spool in turn. It must read its spool to the end.
func ReadBackup(input io.Reader, keys crypt.MasterKeys, read func(*Reader) error) error {
	const name = "the backup"
	content, err := keys.NewReader(input, name)
	if err != nil {
		return err
	}
	blocks, err := snapshot.NewStreamReader(content, name, backupFormat)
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
		_, err = io.ReadFull(content, make([]byte, 1))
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
