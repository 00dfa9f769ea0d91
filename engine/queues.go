package engine

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// QueueInfo describes a queue.
type QueueInfo struct {
	Name string
	// UID is new each time the name is created.
	UID       string
	CreatedAt time.Time
	// Draining is set once the queue takes no more messages.
	Draining bool
	Settings Settings
	// EffectiveRetention is the setting within the plan's cap, or 0 for ever.
	EffectiveRetention time.Duration
	Stats              Stats
}

func newQueueInfo(q state.QueueView) QueueInfo {
	return QueueInfo{
		Name:               q.Name,
		UID:                q.UID,
		CreatedAt:          q.Stats.StartedAt.Time(),
		Draining:           q.Draining,
		Settings:           newSettings(q.Settings),
		EffectiveRetention: q.Retention,
		Stats:              newStats(q.Stats),
	}
}

// CreateQueue makes a queue. A name is 1 to 80 letters, digits and any of _:.-
func (s *Spool) CreateQueue(ctx context.Context, name string, settings Settings) (QueueInfo, error) {
	return decide(ctx, s, func(d *state.Decision) (QueueInfo, error) {
		created, err := d.CreateQueue(name, settings.stored())
		return newQueueInfo(created), err
	})
}

// Queue describes a queue.
func (s *Spool) Queue(ctx context.Context, name string) (QueueInfo, error) {
	return decide(ctx, s, func(d *state.Decision) (QueueInfo, error) {
		found, err := d.Queue(name)
		return newQueueInfo(found), err
	})
}

// UpdateQueue changes a queue's settings atomically. A uid that is not empty
// must be the queue's. The spool waits while edit runs, so edit must be quick
// and must not call the spool.
func (s *Spool) UpdateQueue(ctx context.Context, name, uid string, edit func(*Settings)) error {
	return s.primary.Transact(ctx, func(d *state.Decision) error {
		return d.UpdateQueue(name, uid, func(stored event.Settings) event.Settings {
			settings := newSettings(stored)
			edit(&settings)
			return settings.stored()
		})
	})
}

// DeleteQueue removes a queue with all its messages. A uid that is not empty
// must be the queue's.
func (s *Spool) DeleteQueue(ctx context.Context, name, uid string) error {
	_, err := decide(ctx, s, func(d *state.Decision) (bool, error) { return d.DeleteQueue(name, uid, false) })
	return err
}

// DrainQueue closes a queue to sends, and has it removed once it is empty,
// which may be at once. A uid that is not empty must be the queue's.
func (s *Spool) DrainQueue(ctx context.Context, name, uid string) (gone bool, err error) {
	return decide(ctx, s, func(d *state.Decision) (bool, error) { return d.DeleteQueue(name, uid, true) })
}

// QueueQuery picks a page of queues.
type QueueQuery struct {
	// After is the last name of the page before.
	After string
	// Match, if set, picks the names to list.
	Match func(name string) bool
	// Limit is at most 1,000, and 100 by default.
	Limit int
}

// Queues lists queues in the byte order of their names, and reports whether
// more follow.
func (s *Spool) Queues(ctx context.Context, query QueueQuery) (page []QueueInfo, more bool, err error) {
	limit, err := pageSize(query.Limit)
	for after := query.After; err == nil && len(page) == 0; {
		var names []string
		if names, more, err = s.queueNames(ctx, after, query.Match, limit); len(names) == 0 {
			break
		}
		// If all of these have been deleted since, the next names take their place.
		after = names[len(names)-1]
		page, err = decide(ctx, s, func(d *state.Decision) (found []QueueInfo, _ error) {
			for _, name := range names {
				if q, err := d.Queue(name); err == nil {
					found = append(found, newQueueInfo(q))
				}
			}
			return found, nil
		})
	}
	return page, more, err
}

// queueNames runs match outside the spool's turn, as it may be slow.
func (s *Spool) queueNames(ctx context.Context, after string, match func(string) bool, limit int) (names []string, more bool, err error) {
	all, err := decide(ctx, s, func(d *state.Decision) (iter.Seq[string], error) { return d.QueueNames(after), nil })
	if err != nil {
		return nil, false, err
	}
	for name := range all {
		switch {
		case ctx.Err() != nil:
			return nil, false, ctx.Err()
		case match != nil && !match(name):
		case len(names) == limit:
			return names, true, nil
		default:
			names = append(names, name)
		}
	}
	return names, false, nil
}

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > state.MaxPageSize {
		return 0, fault.New(fault.Invalid, "a page holds 1 to %d items (fixed bound, scope: request)", state.MaxPageSize)
	}
	return cmp.Or(limit, 100), nil
}
