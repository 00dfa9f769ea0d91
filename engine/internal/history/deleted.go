package history

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// DeletedConfigs returns the last config of each queue that had the name at some
// time between from and to, and has since been deleted.
func (r *Reader) DeletedConfigs(ctx context.Context, queue string, from, to event.Instant) (configs []event.Config, err error) {
	if len(r.bases) == 0 {
		return nil, ErrNoPayloads
	}
	deletions, err := r.deletionsSince(ctx, queue, from)
	if err != nil {
		return nil, err
	}
	for _, deletion := range deletions {
		removed, err := r.Removed(ctx, queue, deletion.Position, deletion.At)
		if err != nil {
			return nil, err
		}
		configs = append(configs, removed.Config)
		if deletion.At > to {
			break
		}
	}
	return configs, nil
}

// deletionsSince lists a queue's deletions from a time on. It starts at the oldest base,
// since no earlier state can be rebuilt.
func (r *Reader) deletionsSince(ctx context.Context, queue string, from event.Instant) (deletions []Event, err error) {
	first := r.bases[0].index + 1
	mayHaveOne := func(span archive.Span) bool { return span.AnyKey && event.Instant(span.To) >= from }
	for chunk, err := range r.chunks(ctx, first, r.Last, mayHaveOne) {
		if err != nil {
			return nil, err
		}
		if chunk.Lost {
			continue
		}
		decoder := eventDecoder{chunkReader: chunk, only: noMessage, emit: func(e Event) {
			if e.Kind == kindQueueDeleted && e.Queue == queue && e.At >= from && e.Position.Entry >= first {
				deletions = append(deletions, e)
			}
		}}
		if err := chunk.skim(r.Last, decoder.visit); err != nil {
			return nil, err
		}
	}
	return deletions, nil
}
