package state

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// A push is an ordinary delivery, made by the server in place of a worker. It is
// from a queue that has the setting, or from the outbox of a subscription to a URL.

// outboxConfig leaves it to whoever pushes to say when a message has had its last attempt.
var outboxConfig = event.Config{Settings: event.Settings{MaxRetries: math.MaxUint16, Retention: 14 * 24 * time.Hour}}

// pushBackoff is that of a push queue which has none of its own.
var pushBackoff = settings.Backoff{Initial: time.Second, Max: 10 * time.Minute}

// pushLeaseMargin is how long a push's lease outlasts its timeout, for the outcome to be stored.
const pushLeaseMargin = 5 * time.Second

// outboxTimeout is what SNS and Zaqar both allow a receiver.
const outboxTimeout = 15 * time.Second

// PushView is a copy of what is known of a queue or an outbox that is pushed from.
type PushView struct {
	// Name is the stored one, which is hidden if it is an outbox's.
	Name   string
	Source Source
	// Push has its defaults filled in, and for an outbox the subscription's URL.
	Push settings.Push
	// Subscription is nil for a queue.
	Subscription *SubscriptionView
	// Properties are the source's.
	Properties map[string]string
	Gauges     Gauges
	// NextBytes is the size of a message that a receive has had no room for, or 0.
	NextBytes int
}

func (s *State) outbox(source *queue, sub *subscription) *queue {
	if sub.URL == "" {
		return nil
	}
	return s.byName[event.OutboxQueue(source.name, sub.Name)]
}

// ownerOf returns the source and the subscription of an outbox, or two nils for any other queue.
func (s *State) ownerOf(outbox *queue) (*queue, *subscription) {
	sourceName, name := event.OutboxOf(outbox.name)
	if source := s.byName[sourceName]; name != "" && source != nil && source.subscriptions.get(name) != nil {
		return source, source.subscriptions.get(name)
	}
	return nil, nil
}

func (s *State) indexPush(q *queue) {
	if _, subscription := event.OutboxOf(q.name); subscription != "" || q.settings.Push.URL != "" {
		s.pushing[q.id] = q
		s.pushChanges++
	}
}

// PushChanges rises whenever there may be more to push from. It is 0 if there has never been any.
func (s *State) PushChanges() uint64 { return s.pushChanges }

// GaugesOf returns those of a queue or an outbox, or zeros.
func (s *State) GaugesOf(name string) Gauges {
	if q := s.byName[name]; q != nil {
		return q.gauges
	}
	return Gauges{}
}

func (d *Decision) viewPush(q *queue) PushView {
	view := PushView{Name: q.name, Source: SourceOf(q.name), Push: q.settings.Push, Properties: q.settings.Properties, Gauges: q.gauges}
	if source, sub := d.state.ownerOf(q); sub != nil {
		view.Subscription = new(d.viewSubscription(source, &sub.Subscription))
		view.Source, view.Properties = view.Subscription.Source, source.settings.Properties
		view.Push.URL, view.Push.Timeout = sub.URL, outboxTimeout
	}
	view.Push.Concurrency = cmp.Or(view.Push.Concurrency, settings.DefaultPushConcurrency)
	view.Push.Timeout = cmp.Or(view.Push.Timeout, settings.DefaultPushTimeout)
	return view
}

// Pushes describes all that the spool pushes from, oldest first.
func (d *Decision) Pushes() []PushView {
	var all []PushView
	for _, id := range slices.Sorted(maps.Keys(d.state.pushing)) {
		if view := d.viewPush(d.state.pushing[id]); view.Push.URL != "" {
			all = append(all, view)
		}
	}
	return all
}

// admitPush is Admit for a push. It tells the receive how things stand, so that no push goes by old settings.
func (d *Decision) admitPush(name string, push *PushView) (event.QueueID, error) {
	if q := d.state.byName[name]; q != nil && d.canUse(q) {
		*push = d.viewPush(q)
		if push.Push.URL != "" && !push.Push.Held {
			return q.id, nil
		}
	}
	return 0, fault.New(fault.QueueNotFound, "nothing is to be pushed from there any more")
}

// GiveUp ends a delivery from an outbox for good. The message moves to the subscription's
// dead-letter queue if there is one and mayKeep is set, and is dropped otherwise.
func (d *Decision) GiveUp(lease Ref, reason string, mayKeep bool) error {
	q, m, err := d.leased(lease)
	if err != nil {
		return err
	}
	d.change(q, m, event.Changed{Cause: event.ByNack, To: event.Visible, At: d.now, CountRetry: true, Error: reason})
	_, sub := d.state.ownerOf(q)
	if sub != nil && mayKeep && d.open(sub.DeadLetterQueue) != nil {
		d.record(&event.DeadLettered{QueueID: d.open(sub.DeadLetterQueue).id, From: q.id, Seqs: []event.Seq{m.Seq}})
	} else {
		d.remove(q, event.ByGivingUp, m.Seq)
	}
	return nil
}

// countGivenUp has an outbox's source count the copies that are about to leave it unpushed.
func (s *State) countGivenUp(outbox *queue, seqs []event.Seq, deadLettered bool) {
	source, _ := s.ownerOf(outbox)
	for _, seq := range seqs {
		switch {
		case source == nil || outbox.messages.Extra(seq).Sender == 0: // It is no copy.
		case deadLettered:
			source.fanout.DeadLettered++
		default:
			source.fanout.Dropped++
		}
	}
}

// Notify puts a message of the server's own into a subscription's outbox. With
// alone set, it first drops what is waiting there.
func (d *Decision) Notify(of Source, key string, send *Send, alone bool) error {
	q, sub, err := d.subscription(of, key)
	if err != nil {
		return err
	}
	outbox := d.state.outbox(q, sub)
	if outbox == nil {
		return fault.New(fault.Invalid, "only a subscription to a URL can be notified")
	}
	l := d.newLayout()
	plan, err := d.planSendTo(outbox, send, &l)
	if err == nil {
		err = d.checkRoom(&l, send.DiskFull, false)
	}
	if err != nil {
		return err
	}
	if alone {
		d.record(&event.Purged{QueueID: outbox.id})
	}
	d.recordSend(&plan, &d.sent)
	return nil
}

// HoldPushes stops or resumes all the pushes of the spool, and returns how many that changes.
func (d *Decision) HoldPushes(held bool) (changed int) {
	for _, id := range slices.Sorted(maps.Keys(d.state.pushing)) {
		if config := d.state.pushing[id].settings; config.Push.Held != held {
			config.Push.Held = held
			d.record(&event.QueueUpdated{QueueID: id, Config: config})
			changed++
		}
	}
	return changed
}
