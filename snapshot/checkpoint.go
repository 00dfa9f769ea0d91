package snapshot

import (
	"context"
	"errors"
	"io"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A checkpoint is | Format | block | ... | empty block |. Without the empty block, a file
// that was cut short between two blocks would pass for complete.
var checkpointFormat = disk.Format{Magic: "BOBBINCP", Version: 1}

// WriteCheckpoint stores the blocks that produce hands to put. A block is not
// empty, and may be reused once put returns. If ctx ends, put fails and no file is left.
func WriteCheckpoint(ctx context.Context, files crypt.Files, path string, produce func(put func(block []byte) error) error) error {
	return files.Replace(path, func(output io.Writer) error {
		w, err := newBlockWriter(ctx, output, checkpointFormat)
		if err != nil {
			return err
		}
		err = produce(func(block []byte) error {
			if len(block) == 0 {
				return errors.New("snapshot: a checkpoint block is empty")
			}
			return w.write(block)
		})
		if err != nil {
			return err
		}
		return w.write(nil)
	})
}

// ReadCheckpoint calls visit with each block in turn, which is only valid
// during the call. After an error, what was built from the blocks is incomplete.
func ReadCheckpoint(files crypt.Files, path string, visit func(block []byte) error) error {
	return readBlocks(files, path, checkpointFormat, func(r *blockReader) error {
		for offset := int64(disk.FormatSize); ; {
			block, next, err := r.read(offset)
			switch {
			case err != nil:
				return err
			case len(block) == 0 && next != r.size:
				return r.damage(next, "bytes follow the last block")
			case len(block) == 0:
				return nil
			}
			if err := visit(block); err != nil {
				return err
			}
			offset = next
		}
	})
}
