package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Source is what a subscription is to: a Topic or, if that is empty, a Queue.
// Only a URL can subscribe to a queue, and is told of each message that is sent there.
type Source = state.Source

// Subscription has a copy made of each message that passes its filter. A source has
// one at most for each queue or URL. An edit can change the fields from URL on.
type Subscription struct {
	// ID is a UUID.
	ID        string
	Source    Source
	CreatedAt time.Time
	// Queue gets the copies, and need not exist yet. It is empty if they are pushed to
	// URL, which a server does for the subscriptions that its SNS and Zaqar APIs have made.
	Queue string
	URL   string

	// Filter is a policy in JSON, as docs/topics.md describes it, or empty for every
	// message. It looks at the headers or, with FilterOnBody, at the payload.
	Filter       string
	FilterOnBody bool
	// Wrapped delivers each message inside a Notification, as SNS does by default.
	Wrapped bool
	// DeadLetterQueue gets what cannot be delivered. Without one, that is dropped.
	DeadLetterQueue string
	// Paused has it miss what is published meanwhile.
	Paused bool
	// ExpiresAt, unless it is zero, is when it ends by itself.
	ExpiresAt  time.Time
	Properties Properties
	Replay     ArchiveReplay
}

// ArchiveReplay gives a subscription what its topic archived between two times, in the
// background, while it gets nothing else. To start one, set it with the status ReplayRunning.
// If To is zero the subscription then goes on live, and otherwise stays paused.
type ArchiveReplay struct {
	Status   ReplayStatus
	From, To time.Time

	after event.Seq
}

// ReplayStatus is how far an ArchiveReplay has come.
type ReplayStatus = event.ReplayStatus

// The statuses. The zero value is no replay.
const (
	ReplayRunning   = event.ReplayRunning
	ReplayCompleted = event.ReplayCompleted
	ReplayFailed    = event.ReplayFailed
)

func timeOrZero(at event.Instant) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return at.Time()
}

func newSubscription(view *state.SubscriptionView) Subscription {
	sub := Subscription{
		ID: view.ID, Source: view.Source, CreatedAt: view.CreatedAt.Time(), URL: view.URL,
		Filter: view.Filter, FilterOnBody: view.FilterOnBody, Wrapped: view.Wrapped, DeadLetterQueue: view.DeadLetterQueue,
		Paused: view.Paused, ExpiresAt: view.ExpiresAt.Time(), Properties: Properties{view.Properties},
		Replay: ArchiveReplay{view.Replay.Status, timeOrZero(view.Replay.From), timeOrZero(view.Replay.To), view.Replay.After},
	}
	if view.URL == "" {
		sub.Queue = view.Name
	}
	return sub
}

func (sub *Subscription) store(view *state.SubscriptionView) {
	view.URL, view.Filter, view.FilterOnBody, view.Wrapped = sub.URL, sub.Filter, sub.FilterOnBody, sub.Wrapped
	view.DeadLetterQueue, view.Paused, view.Properties = sub.DeadLetterQueue, sub.Paused, sub.Properties.values
	view.ExpiresAt = instantOr(sub.ExpiresAt, event.Never)
	view.Replay = event.ArchiveReplay{Status: sub.Replay.Status, From: instantOr(sub.Replay.From, 0), To: instantOr(sub.Replay.To, 0), After: sub.Replay.after}
}

// SubscriptionEdit changes a subscription, or refuses. The spool waits while it runs, so
// it must be quick and must not call the spool. Exists is false for one that is being made.
type SubscriptionEdit func(sub *Subscription, exists bool) error

// Subscribe makes or changes the subscription of a queue or a URL, and reports whether it is new. Edit may be nil.
func (s *Spool) Subscribe(ctx context.Context, source Source, queueOrURL string, edit SubscriptionEdit) (_ Subscription, created bool, err error) {
	return s.subscribe(ctx, state.Subscribe{Source: source, Key: queueOrURL}, edit)
}

// UpdateSubscription changes one that exists. Here and below, a key is its ID, its Queue or its URL.
func (s *Spool) UpdateSubscription(ctx context.Context, source Source, key string, edit func(*Subscription) error) (Subscription, error) {
	updated, _, err := s.subscribe(ctx, state.Subscribe{Source: source, Key: key, MustExist: true}, func(sub *Subscription, _ bool) error { return edit(sub) })
	return updated, err
}

func (s *Spool) subscribe(ctx context.Context, command state.Subscribe, edit SubscriptionEdit) (_ Subscription, created bool, err error) {
	command.Edit = func(view *state.SubscriptionView, exists bool) error {
		if edit == nil {
			return nil
		}
		sub := newSubscription(view)
		err := edit(&sub, exists)
		sub.store(view)
		return err
	}
	view, err := decideGrowth(ctx, s, func(d *state.Decision, diskFull bool) (view state.SubscriptionView, err error) {
		command.DiskFull = diskFull
		view, created, err = d.Subscribe(command)
		return view, err
	})
	if err != nil {
		return Subscription{}, false, err
	}
	return newSubscription(&view), created, nil
}

// Subscription describes one.
func (s *Spool) Subscription(ctx context.Context, source Source, key string) (Subscription, error) {
	return decide(ctx, s, func(d *state.Decision) (Subscription, error) {
		view, err := d.Subscription(source, key)
		return newSubscription(&view), err
	})
}

// Name is a subscription's Queue or else its ID. Listings are in its byte order, which for IDs is oldest first.
func (sub *Subscription) Name() string {
	if sub.Queue != "" {
		return sub.Queue
	}
	return sub.ID
}

// Subscriptions lists up to 1,000 of a source's, 100 by default, whose Names follow after. It reports whether more follow.
func (s *Spool) Subscriptions(ctx context.Context, source Source, after string, limit int) (page []Subscription, more bool, err error) {
	limit, err = pageSize(limit)
	if err != nil {
		return nil, false, err
	}
	page, err = decide(ctx, s, func(d *state.Decision) (found []Subscription, _ error) {
		all, err := d.Subscriptions(source, after)
		if err != nil {
			return nil, err
		}
		for view := range all {
			found = append(found, newSubscription(&view))
			if len(found) > limit {
				break
			}
		}
		return found, nil
	})
	return page[:min(len(page), limit)], len(page) > limit, err
}

// Unsubscribe removes a subscription, and all that waits to be pushed for it.
func (s *Spool) Unsubscribe(ctx context.Context, source Source, key string) error {
	return s.UnsubscribeIf(ctx, source, key, func(Subscription) error { return nil })
}

// UnsubscribeIf is Unsubscribe, unless allow returns an error. That runs as a SubscriptionEdit does.
func (s *Spool) UnsubscribeIf(ctx context.Context, source Source, key string, allow func(Subscription) error) error {
	return s.transact(ctx, func(d *state.Decision) error {
		return d.Unsubscribe(source, key, func(view state.SubscriptionView) error { return allow(newSubscription(&view)) })
	})
}

// UnsubscribeAll removes every subscription to a source.
func (s *Spool) UnsubscribeAll(ctx context.Context, source Source) error {
	return s.transact(ctx, func(d *state.Decision) error { return d.UnsubscribeAll(source) })
}
