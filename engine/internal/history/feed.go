package history

import (
	"cmp"
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const feedStepBytes = 2 << 20

// Cursor reads a history's events in order, from one Reader after another.
type Cursor struct {
	// Position is just after the last event that was told.
	Position Position
	// open is how far the growing run has been decoded, which saves starting
	// it again for every commit.
	open *run
}

// Read tells the next events, until tell fails. It stops short of the Reader's
// last if there are very many, so that a caller who wants few of them is not kept silent.
func (c *Cursor) Read(ctx context.Context, r *Reader, tell func(Event) error) error {
	budget := feedStepBytes
	for run, err := range r.runs(ctx, c.Position.Entry, r.Last, everything) {
		if err != nil || budget < 0 {
			return err
		}
		budget -= len(run.Data)
		if run.Lost {
			gap := gapEvent(run)
			if err := tell(gap); err != nil {
				return err
			}
			c.Position = gap.Position
			continue
		}
		if c.open != nil && c.open.First == run.First {
			c.open.Chunk, run = run.Chunk, c.open
		}
		c.open = nil
		if err := c.readRun(run, r.Last, r.Timeline, tell); err != nil {
			return err
		}
		c.open = run
	}
	return nil
}

func (c *Cursor) readRun(run *run, last uint64, timeline event.Timeline, tell func(Event) error) (failure error) {
	t := teller{run: run, timeline: timeline, tell: func(e Event) {
		if failure == nil && c.Position.Before(e.Position) {
			failure = tell(e)
			if failure == nil {
				c.Position = e.Position
			}
		}
	}}
	err := run.skim(last, func(entry event.Entry, ev event.Event) bool {
		return run.position < c.Position.Entry || (t.visit(entry, ev) && failure == nil)
	})
	if err != nil || failure != nil {
		return cmp.Or(err, failure)
	}
	c.Position = Position{Entry: run.position + 1}
	return nil
}
