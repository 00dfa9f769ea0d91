package history

import (
	"cmp"
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// feedStepBytes is about how much history one Read goes through.
const feedStepBytes = 2 << 20

// Cursor reads a history's events in order, from one Reader after another.
type Cursor struct {
	// Position is just after the last event that was emitted.
	Position Position
	// open is the reader of the last chunk. That chunk may still be growing, and keeping
	// its reader saves decoding it from the start after every commit.
	open *chunkReader
}

// Read calls emit with the next events, until emit fails. It stops after feedStepBytes,
// so that a caller who filters out most events still gets control back in good time.
func (c *Cursor) Read(ctx context.Context, r *Reader, emit func(Event) error) error {
	budget := feedStepBytes
	for chunk, err := range r.chunks(ctx, c.Position.Entry, r.Last, everything) {
		if err != nil || budget < 0 {
			return err
		}
		budget -= len(chunk.Data)
		if chunk.Lost {
			gap := gapEvent(chunk)
			if err := emit(gap); err != nil {
				return err
			}
			c.Position = gap.Position
			continue
		}
		if c.open != nil && c.open.First == chunk.First {
			c.open.Chunk, chunk = chunk.Chunk, c.open
		}
		c.open = nil
		if err := c.readChunk(chunk, r.Last, r.Timeline, emit); err != nil {
			return err
		}
		c.open = chunk
	}
	return nil
}

func (c *Cursor) readChunk(chunk *chunkReader, last uint64, timeline event.Timeline, emit func(Event) error) (failure error) {
	decoder := eventDecoder{chunkReader: chunk, timeline: timeline, emit: func(e Event) {
		if failure == nil && c.Position.Before(e.Position) {
			failure = emit(e)
			if failure == nil {
				c.Position = e.Position
			}
		}
	}}
	err := chunk.skim(last, func(entry event.Entry, ev event.Event) bool {
		return chunk.position < c.Position.Entry || (decoder.visit(entry, ev) && failure == nil)
	})
	if err != nil || failure != nil {
		return cmp.Or(err, failure)
	}
	c.Position = Position{Entry: chunk.position + 1}
	return nil
}

// DecodeEntry calls emit with the events of one entry of a log, and advances decoding
// past it.
func DecodeEntry(position uint64, data []byte, decoding *state.DecodeContext, emit func(Event) error) error {
	var b chunkBuilder
	if err := b.add(position, data, decoding); err != nil {
		return err
	}
	chunk, err := openChunk(archive.Chunk{Span: b.span, Data: b.data})
	if err != nil {
		return err
	}
	return new(Cursor).readChunk(chunk, position, decoding.Timeline, emit)
}
