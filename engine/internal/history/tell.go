package history

import (
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// Tell tells the events of one entry of a log, and moves the legend past it.
func Tell(position uint64, data []byte, legend *state.Legend, tell func(Event) error) error {
	var b builder
	if err := b.add(position, data, legend); err != nil {
		return err
	}
	run, err := openRun(archive.Chunk{Span: b.span, Data: b.data})
	if err != nil {
		return err
	}
	return new(Cursor).readRun(run, position, legend.Timeline, tell)
}
