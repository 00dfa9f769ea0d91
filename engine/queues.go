package engine

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// QueueInfo describes a queue.
type QueueInfo struct {
	Name string
	// UID is new each time the name is created.
	UID string
	// ModifiedAt is when the settings or properties last changed.
	CreatedAt, ModifiedAt time.Time
	// Draining is set once the queue takes no more messages.
	Draining   bool
	Settings   Settings
	Properties Properties
	// EffectiveRetention is the setting within the plan's cap, or 0 for ever.
	EffectiveRetention time.Duration
	Stats              Stats
}

// Config returns all that has been set on the queue.
func (q QueueInfo) Config() Config { return Config{q.Settings, q.Properties} }

func newQueueInfo(q state.QueueView) QueueInfo {
	return QueueInfo{
		Name:               q.Name,
		UID:                q.UID,
		CreatedAt:          q.Stats.StartedAt.Time(),
		Draining:           q.Draining,
		ModifiedAt:         q.ModifiedAt.Time(),
		Settings:           q.Config.Settings,
		Properties:         Properties{q.Config.Properties},
		EffectiveRetention: q.Retention,
		Stats:              newStats(q.Stats),
	}
}

// CreateQueue makes a queue. A name is 1 to 80 letters, digits and any of _:.-
func (s *Spool) CreateQueue(ctx context.Context, name string, settings Settings) (QueueInfo, error) {
	return s.CreateConfigured(ctx, name, Config{Settings: settings}, 0)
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
	return s.transact(ctx, func(d *state.Decision) error {
		return d.UpdateQueue(name, uid, func(settings Settings) Settings {
			edit(&settings)
			return settings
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

// PurgeOptions shape a purge. The zero value removes every message, and forgets
// the dedup keys.
type PurgeOptions struct {
	// KeepPending spares the messages that receivers have, and the keys.
	KeepPending bool
	// CoolDown, of at most a minute, refuses as fault.TooSoon a purge that
	// follows a full one so closely.
	CoolDown time.Duration
}

// Purge removes a queue's messages. They count as discarded.
func (s *Spool) Purge(ctx context.Context, queue string, options PurgeOptions) error {
	return s.AsSeen(queue, Seen{}).Purge(ctx, options)
}

// QueueQuery picks a page of queues.
type QueueQuery struct {
	// After is the last name of the page before.
	After string
	// Prefix is what the names start with.
	Prefix string
	// DeadLettersTo, if set, lists only the queues whose dead letters go there.
	DeadLettersTo string
	// Match, if set, picks the names to list.
	Match func(name string) bool
	// Limit is at most 1,000, and 100 by default.
	Limit int
}

// Queues lists queues in the byte order of their names, and reports whether
// more follow.
func (s *Spool) Queues(ctx context.Context, query QueueQuery) (page []QueueInfo, more bool, err error) {
	return listByName(ctx, s, query, query.names, func(d *state.Decision, name string) (QueueInfo, error) {
		found, err := d.Queue(name)
		return newQueueInfo(found), err
	})
}

// nameSource yields the names that follow one, on any goroutine.
type nameSource func(d *state.Decision, after string) iter.Seq[string]

func (q QueueQuery) names(d *state.Decision, after string) iter.Seq[string] {
	return d.QueueNames(after, q.Prefix, q.DeadLettersTo)
}

// listByName returns a page of queues or topics.
func listByName[T any](ctx context.Context, s *Spool, query QueueQuery, source nameSource, describe func(*state.Decision, string) (T, error)) (page []T, more bool, err error) {
	limit, err := pageSize(query.Limit)
	for err == nil && len(page) == 0 {
		var names []string
		names, more, err = s.matchingNames(ctx, query, source, limit)
		if len(names) == 0 {
			break
		}
		// If all of these have been deleted since, the next names take their place.
		query.After = names[len(names)-1]
		page, err = decide(ctx, s, func(d *state.Decision) (found []T, _ error) {
			for _, name := range names {
				if item, err := describe(d, name); err == nil {
					found = append(found, item)
				}
			}
			return found, nil
		})
	}
	return page, more, err
}

// matchingNames runs Match outside the spool's turn, as it may be slow.
func (s *Spool) matchingNames(ctx context.Context, query QueueQuery, source nameSource, limit int) (names []string, more bool, err error) {
	all, err := decide(ctx, s, func(d *state.Decision) (iter.Seq[string], error) { return source(d, query.After), nil })
	if err != nil {
		return nil, false, err
	}
	for name := range all {
		switch {
		case ctx.Err() != nil:
			return nil, false, ctx.Err()
		case query.Match != nil && !query.Match(name):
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
