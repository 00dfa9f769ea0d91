package shipping

import (
	"bufio"
	"errors"
	"io"
	"regexp"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
)

// Reader reads one spool, from a stream or from its part of a backup.
type Reader struct {
	Header
	blocks  *snapshot.StreamReader
	skimmer event.Skimmer
}

// NewReader reads a stream's header.
func NewReader(input io.Reader) (*Reader, error) {
	blocks, err := snapshot.NewStreamReader(bufio.NewReader(brokenOnEOF{input}), "the server's stream", streamFormat)
	if err != nil {
		return nil, err
	}
	r := &Reader{blocks: blocks}
	block, err := r.Block()
	if err != nil {
		return nil, err
	}
	return r, decode(block, headerBlock, &r.Header)
}

// brokenOnEOF reports the end of its input as a broken connection. The block reader would
// otherwise report it as damage.
type brokenOnEOF struct{ io.Reader }

func (b brokenOnEOF) Read(into []byte) (int, error) {
	n, err := b.Reader.Read(into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the server broke off its stream")
	}
	return n, err
}

// Block returns the next block, which is never empty and is valid until the next call. If
// the server has sent a *Failure instead, that is the error.
func (r *Reader) Block() ([]byte, error) {
	block, err := r.blocks.Next()
	switch {
	case err != nil:
		return nil, err
	case len(block) == 0:
		return nil, wire.ErrMalformed
	case block[0] != failureBlock:
		return block, nil
	}
	failure := new(Failure)
	if err := decode(block, failureBlock, failure); err != nil {
		return nil, err
	}
	return nil, failure
}

// Batch returns the next batch, or io.EOF. Its entries are valid until the next call. It
// parses all their events first, so that a standby never stores one that it could not
// replay.
func (r *Reader) Batch() (batch Batch, err error) {
	block, err := r.Block()
	if err != nil {
		return batch, err
	} else if block[0] == endBlock {
		return batch, io.EOF
	}
	if err := decode(block, batchBlock, &batch); err != nil {
		return batch, err
	}
	for _, entry := range batch.Entries {
		events, err := store.EventsOf(entry)
		if err == nil {
			err = r.skimmer.Skim(events, func(event.Event) {})
		}
		if err != nil {
			return batch, err
		}
	}
	return batch, nil
}

// plainName keeps a file within the directory that it is written to.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// Files reads what follows a backup's snapshot, to its end. Save gets each file
// of the history, and must call copyTo once.
func (r *Reader) Files(save func(name string, copyTo func(io.Writer) error) error) error {
	for {
		block, err := r.Block()
		if err != nil || block[0] == endBlock {
			return err
		}
		var head fileHead
		if err := decode(block, fileBlock, &head); err != nil {
			return err
		} else if !plainName.MatchString(head.name) {
			return wire.ErrMalformed
		}
		if err := save(head.name, func(output io.Writer) error { return r.copyFile(output, head.size) }); err != nil {
			return err
		}
	}
}

func (r *Reader) copyFile(output io.Writer, size int64) error {
	for size != 0 {
		block, err := r.Block()
		if err != nil {
			return err
		}
		size -= int64(len(block) - 1)
		if block[0] != fileDataBlock || size < 0 {
			return wire.ErrMalformed
		}
		if _, err := output.Write(block[1:]); err != nil {
			return err
		}
	}
	return nil
}
