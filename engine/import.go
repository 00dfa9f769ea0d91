package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// BookmarkMove changes the text of the bookmark of a Name, which says how far an import has
// come. An empty text is no bookmark. A queue keeps its latest 16, of up to 64 KiB each.
type BookmarkMove = state.BookmarkMove

// Bookmark returns the text of the queue's bookmark of a name, or "".
func (q QueueInfo) Bookmark(name string) string { return state.BookmarkIn(q.Properties.values, name) }

// Imported is a message that another queue has taken already.
type Imported struct {
	Message
	// Origin, unless it is empty, makes it a dead letter of that queue, which need not exist yet.
	Origin string
}

// Import is Send for messages that another queue has taken already, and moves a bookmark in
// the same step. There may be no messages. If the bookmark is not at From, nothing is stored,
// and inStep tells whether it is at To, as it is for a retry.
//
// A message may have 3 MiB, whatever the queue's MaxMessageBytes. One whose unique key is
// held is stored without it.
func (s *Spool) Import(ctx context.Context, queue string, move BookmarkMove, messages ...Imported) (inStep bool, err error) {
	if err := s.requireFormat2("an import"); err != nil {
		return false, err
	}
	send, err := s.newImport(queue, messages)
	if err != nil {
		return false, err
	}
	defer recycle(send)
	config, err := s.Config(ctx, queue)
	if err != nil {
		return false, err
	}
	// The bookmark is logged with all the queue's other properties.
	room, err := s.admit(logBytes(send)+int64(len(move.To))+propertyBytes(config.Properties.values), false)
	if err != nil {
		return false, err
	}
	defer room.release()
	send.DiskFull = room.diskFull
	return decide(ctx, s, func(d *state.Decision) (bool, error) { return d.Import(send, move) })
}

// newImport has newSend check all but the sizes, and then puts the payloads in.
func (s *Spool) newImport(queue string, messages []Imported) (*state.Send, error) {
	if len(messages) == 0 {
		return &state.Send{Queue: queue}, nil
	}
	emptied := make([]Message, len(messages))
	for i, m := range messages {
		m.Payload, m.Attributes = nil, nil
		emptied[i] = m.Message
	}
	send, err := s.newSend(queue, emptied)
	if err != nil {
		return nil, err
	}
	bytes := 0
	for i := range messages {
		messages[i].store(&send.Messages[i], send)
		size := int(send.Messages[i].Size)
		if size > state.MaxImportedBytes {
			tooLarge := fault.New(fault.TooLarge, "an imported message is at most %d bytes with its headers (fixed bound, scope: message)", state.MaxImportedBytes)
			return nil, state.AtMessage(i, len(messages), tooLarge)
		}
		bytes += size
	}
	if bytes > state.MaxBatchBytes {
		return nil, errBatchTooLarge
	}
	send.Replay, err = restoringOrigins(queue, messages)
	return send, err
}

// restoringOrigins has a send mark its dead letters, as an undo does. It returns nil if there are none.
func restoringOrigins(queue string, messages []Imported) (batch *state.ReplayBatch, err error) {
	for i := range messages {
		origin := messages[i].Origin
		if origin == "" || origin == queue { // In its origin, a message is no dead letter.
			continue
		}
		if err := settings.CheckQueueName(origin); err != nil {
			return nil, state.AtMessage(i, len(messages), fault.New(fault.Invalid, "its origin is no queue's name: %v", err))
		}
		if batch == nil {
			batch = &state.ReplayBatch{Records: make([]event.Record, len(messages))}
		}
		batch.Records[i].Origin = origin
	}
	return batch, nil
}
