package engine

import (
	"context"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// PastPurge is a purge or a deletion of a queue, and what has been done to undo it.
type PastPurge struct {
	Event
	// Messages is how many it removed, or nil if it is older than format 2.
	Messages *int64
	// Kept is set if history has what an undo needs.
	Kept bool
	// SentBack counts the messages that an undo has sent to the queue Into, and Undone is set once that is all.
	SentBack int64
	Into     string
	Undone   bool
}

// Purges lists the purges and deletions of a queue that history has, newest first, and reports
// whether more follow. The queue need not exist. After is zero, or the last of the page before.
func (s *Spool) Purges(ctx context.Context, queue string, after Position, limit int) (page []PastPurge, more bool, err error) {
	limit, err = pageSize(limit)
	if err != nil {
		return nil, false, err
	}
	recorder, reader, err := s.readHistory(ctx)
	if err != nil {
		return nil, false, err
	}
	removals, more, err := reader.Removals(ctx, queue, history.Position(after), limit)
	if err != nil {
		return nil, false, recorder.Classify(err)
	}
	for _, removal := range slices.Backward(removals) {
		page = append(page, PastPurge{Event: newEvent(removal), Messages: removal.Removed, Kept: reader.CanRebuild(removal.Position.Entry)})
	}
	err = s.transact(ctx, func(d *state.Decision) error {
		for i := range page {
			progress, _ := d.Progress(undoName(page[i].Position))
			page[i].SentBack, page[i].Into, page[i].Undone = progress.Sent, progress.Into, progress.Done
		}
		return nil
	})
	return page, more, err
}

// undoName is the name under which the spool saves an undo's progress. No queue's name has a space.
func undoName(removal Position) string { return " " + removal.String() }
