package state

import (
	"iter"
	"maps"
	"reflect"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/filter"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

const (
	maxTopicSubscriptions = 10_000
	maxQueueSubscriptions = 100
	maxSubscriptions      = 1_000_000
	maxSubscriptionBytes  = 256 << 20
)

// Source is the topic or else the queue that a subscription is to. A queue's are all to URLs.
type Source struct{ Topic, Queue string }

func (d *Decision) source(of Source) (*queue, error) {
	if of.Topic != "" {
		return d.topic(of.Topic)
	}
	return d.queue(of.Queue)
}

// SubscriptionView is a copy of a subscription. Its times are by the wall clock.
type SubscriptionView struct {
	event.Subscription
	// ID is its number as a UUID.
	ID     string
	Source Source
}

func (d *Decision) viewSubscription(q *queue, sub *event.Subscription) SubscriptionView {
	view := SubscriptionView{Subscription: *sub, ID: d.state.identity.SubscriptionID(sub.Number), Source: SourceOf(q.name)}
	view.CreatedAt, view.ExpiresAt = d.Wall(sub.CreatedAt), d.Wall(sub.ExpiresAt)
	return view
}

// SourceOf returns the topic or the queue that has a stored name.
func SourceOf(name string) Source {
	if topic, isTopic := event.TopicOf(name); isTopic {
		return Source{Topic: topic}
	}
	return Source{Queue: name}
}

func isURL(key string) bool { return strings.Contains(key, "://") }

// findSubscription takes a subscription's queue, its URL or its id. It returns nil if there is none.
func (s *State) findSubscription(q *queue, key string) *subscription {
	if found := q.subscriptions.get(key); found != nil {
		return found
	}
	number := s.identity.SubscriptionNumber(key)
	if number == 0 && !isURL(key) {
		return nil
	}
	for sub := range q.subscriptions.after("") {
		if sub.Number == number || sub.URL == key {
			return sub
		}
	}
	return nil
}

func (d *Decision) subscription(of Source, key string) (*queue, *subscription, error) {
	q, err := d.source(of)
	if err != nil {
		return nil, nil, err
	}
	found := d.state.findSubscription(q, key)
	if found == nil {
		return nil, nil, noSubscription(q)
	}
	return q, found, nil
}

// noSubscription does not quote what was asked for, which may be a URL with a password.
func noSubscription(q *queue) error {
	return fault.New(fault.SubscriptionNotFound, "%s has no such subscription", q.title())
}

// Subscription describes the one that has a queue, a URL or an id.
func (d *Decision) Subscription(of Source, key string) (SubscriptionView, error) {
	q, found, err := d.subscription(of, key)
	if err != nil {
		return SubscriptionView{}, err
	}
	return d.viewSubscription(q, &found.Subscription), nil
}

// Subscriptions yields those whose names follow after. It is valid only during the decision.
func (d *Decision) Subscriptions(of Source, after string) (iter.Seq[SubscriptionView], error) {
	q, err := d.source(of)
	return func(yield func(SubscriptionView) bool) {
		for sub := range q.subscriptions.after(after) {
			if !yield(d.viewSubscription(q, &sub.Subscription)) {
				return
			}
		}
	}, err
}

// Subscribe is a command to make or change a subscription.
type Subscribe struct {
	Source Source
	// Key is the subscription's queue or URL, or else the id of one that must exist.
	Key       string
	MustExist bool
	// Edit may refuse.
	Edit     func(sub *SubscriptionView, exists bool) error
	DiskFull bool
}

// Subscribe returns the subscription as Edit has left it.
func (d *Decision) Subscribe(command Subscribe) (_ SubscriptionView, created bool, err error) {
	q, err := d.source(command.Source)
	if err == nil {
		err = d.Require(event.Format2, "a subscription")
	}
	if err != nil {
		return SubscriptionView{}, false, err
	}
	old := d.state.findSubscription(q, command.Key)
	if old == nil && command.MustExist {
		return SubscriptionView{}, false, noSubscription(q)
	}
	before := d.startSubscription(old, command.Key)
	shown := d.viewSubscription(q, &before)
	edited := shown
	if err := command.Edit(&edited, old != nil); err != nil {
		return SubscriptionView{}, false, err
	}
	sub := d.afterEdit(before, shown, edited)
	if old != nil && reflect.DeepEqual(sub, before) {
		return shown, false, nil
	}
	if err := d.checkSubscription(q, old, &sub, command.DiskFull); err != nil {
		return SubscriptionView{}, false, err
	}
	if old == nil && sub.URL != "" {
		d.recordQueue(event.OutboxQueue(q.name, sub.Name), outboxConfig)
	}
	d.record(&event.SubscriptionSet{QueueID: q.id, Subscription: sub})
	return d.viewSubscription(q, &sub), old == nil, nil
}

// startSubscription returns the one that an edit starts from.
func (d *Decision) startSubscription(old *subscription, key string) event.Subscription {
	if old != nil {
		return old.Subscription
	}
	sub := event.Subscription{Number: uint64(d.state.lastQueue + 1), Name: strings.Clone(key), CreatedAt: d.now, ExpiresAt: event.Never, ActiveAfter: d.state.lastSeq}
	if isURL(key) {
		sub.Name, sub.URL = d.state.identity.SubscriptionID(sub.Number), sub.Name
	}
	return sub
}

// afterEdit takes from an edit the fields that it may change.
func (d *Decision) afterEdit(sub event.Subscription, shown, edited SubscriptionView) event.Subscription {
	wasActive := sub.Active()
	sub.Filter, sub.FilterOnBody, sub.DeadLetterQueue = edited.Filter, edited.FilterOnBody, edited.DeadLetterQueue
	sub.Wrapped, sub.Paused, sub.Replay = edited.Wrapped, edited.Paused, edited.Replay
	if sub.URL != "" {
		sub.URL = edited.URL
	}
	if !maps.Equal(sub.Properties, edited.Properties) {
		sub.Properties = edited.Properties
	}
	switch {
	case edited.ExpiresAt == event.Never:
		sub.ExpiresAt = event.Never
	case edited.ExpiresAt != shown.ExpiresAt:
		sub.ExpiresAt = d.now + max(0, edited.ExpiresAt-d.Wall(d.now))
	}
	if !wasActive && sub.Active() {
		sub.ActiveAfter = d.state.lastSeq
	}
	return sub
}

func (d *Decision) checkSubscription(q *queue, old *subscription, sub *event.Subscription, diskFull bool) error {
	if err := d.checkDestination(q, old, sub); err != nil {
		return err
	}
	var before event.Subscription
	if old != nil {
		before = old.Subscription
	} else if err := d.checkOneMoreSubscription(q, sub); err != nil {
		return err
	}
	if sub.Filter != before.Filter || sub.FilterOnBody != before.FilterOnBody {
		if err := CheckFilter(sub.Filter, sub.FilterOnBody); err != nil {
			return err
		}
	}
	switch growth := subscriptionBytes(sub) - subscriptionBytes(&before); {
	case sub.Replay.Status == event.ReplayRunning && sub.Replay != before.Replay && (!q.isTopic() || q.settings.Retention == 0):
		return fault.New(fault.Invalid, "%s has no archive to replay", q.title())
	case sub.Replay.Status == event.ReplayRunning && sub.URL != "": // Its receiver may not have confirmed, or may leave.
		return fault.New(fault.Invalid, "an archive is replayed only to a queue")
	case len(sub.Properties) > maxProperties || sizeOf(sub.Properties) > maxPropertyBytes:
		return fault.New(fault.Invalid, "a subscription has at most %d properties, of %d bytes together (fixed bound, scope: subscription)", maxProperties, maxPropertyBytes)
	case growth > 0 && d.state.subscribed.bytes+growth > maxSubscriptionBytes:
		return subscriptionLimit(maxSubscriptionBytes, "a spool's subscriptions take at most %d bytes together (fixed bound, scope: spool)")
	case growth > 0 && diskFull:
		return errNoRoomToGrow
	}
	return nil
}

// CheckFilter refuses one that cannot be parsed, or is too large.
func CheckFilter(text string, onBody bool) error {
	if _, err := filter.Parse(text, onBody); err != nil {
		return fault.New(fault.Invalid, "the filter is refused: %v", err)
	}
	return nil
}

func subscriptionLimit(limit int, format string) error {
	return fault.New(fault.SubscriptionLimit, format, limit).WithMax(int64(limit))
}

func (d *Decision) checkOneMoreSubscription(q *queue, sub *event.Subscription) error {
	switch count := q.subscriptions.len(); {
	case q.draining:
		return draining(q)
	case count >= maxTopicSubscriptions:
		return subscriptionLimit(maxTopicSubscriptions, "a topic has at most %d subscriptions (fixed bound, scope: topic)")
	case count >= maxQueueSubscriptions && !q.isTopic():
		return subscriptionLimit(maxQueueSubscriptions, "a queue has at most %d subscriptions (fixed bound, scope: queue)")
	case d.state.subscribed.count >= maxSubscriptions:
		return subscriptionLimit(maxSubscriptions, "a spool has at most %d subscriptions (fixed bound, scope: spool)")
	case sub.URL != "" && d.state.atQueueCap(): // Its outbox counts as a queue.
		return d.state.queueCapReached()
	}
	return nil
}

// checkDestination lets a queue be missing. It may be made later, and until then its deliveries fail.
func (d *Decision) checkDestination(q *queue, old *subscription, sub *event.Subscription) error {
	if sub.DeadLetterQueue != "" {
		if err := settings.CheckQueueName(sub.DeadLetterQueue); err != nil {
			return err
		}
	}
	if sub.URL == "" && (old == nil || old.URL == "") {
		if target := d.state.byName[sub.Name]; !q.isTopic() {
			return fault.New(fault.Invalid, "only a URL can subscribe to a queue")
		} else if old == nil && target != nil && target.settings.FIFO && !q.settings.FIFO {
			return fault.New(fault.Invalid, "queue %q is FIFO, and so can subscribe only to a FIFO topic", sub.Name)
		}
		return settings.CheckQueueName(sub.Name)
	}
	if q.isTopic() && q.settings.FIFO {
		return fault.New(fault.Invalid, "only queues can subscribe to a FIFO topic")
	}
	if other := d.state.findSubscription(q, sub.URL); other != nil && other != old {
		return fault.New(fault.SubscriptionExists, "%s has another subscription to that URL", q.title())
	}
	return settings.CheckURL(sub.URL)
}

// Unsubscribe removes a subscription with all that waits to be pushed for it, unless allow refuses.
func (d *Decision) Unsubscribe(of Source, key string, allow func(SubscriptionView) error) error {
	q, sub, err := d.subscription(of, key)
	if err == nil {
		err = allow(d.viewSubscription(q, &sub.Subscription))
	}
	if err == nil {
		d.unsubscribe(q, sub)
	}
	return err
}

// UnsubscribeAll removes every subscription to a topic or a queue.
func (d *Decision) UnsubscribeAll(of Source) error {
	q, err := d.source(of)
	if err != nil {
		return err
	}
	for sub := range q.subscriptions.after("") {
		d.unsubscribe(q, sub)
	}
	return nil
}

func (d *Decision) unsubscribe(q *queue, sub *subscription) {
	d.deleteOutbox(q, sub)
	d.record(&event.SubscriptionDeleted{QueueID: q.id, Name: sub.Name})
}

func (d *Decision) deleteOutbox(q *queue, sub *subscription) {
	if outbox := d.state.outbox(q, sub); outbox != nil {
		d.record(&event.QueueDeleted{QueueID: outbox.id})
	}
}

// endSubscriptions removes some of those whose time is up.
func (d *Decision) endSubscriptions(q *queue) (ended int) {
	for sub := range q.subscriptions.after("") {
		if sub.ExpiresAt <= d.now && ended < sweepStep {
			d.unsubscribe(q, sub)
			ended++
		}
	}
	return ended
}
