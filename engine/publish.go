package engine

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// These are for the subscribers that take messages as SNS delivers them.
type (
	// Notification is the JSON object that a Wrapped subscription gets in place of the payload.
	Notification = envelope.Notification
	// Site is how a Notification names its topic, and links to the server.
	Site = envelope.Site
	// SNSParts are a published message's subject, and its bodies for single kinds of subscriber.
	SNSParts = envelope.SNSParts
)

// Timestamp spells a time as a Notification does.
func Timestamp(t time.Time) string { return envelope.Timestamp(t) }

// PublishOptions shape a publish. The zero value is ready to use.
type PublishOptions struct {
	// IdempotencyKey, unless it is empty, makes the publish safe to retry, as in SendOnce.
	IdempotencyKey string
	// Site has the topic's name for its TopicARN by default.
	Site Site
	// Allows, unless it is nil, says whether the topic may deliver to a queue. A refusal is a failed delivery.
	Allows func(queue string) bool
	// MaxRawHeaders, unless it is 0, fails the delivery of a message with more headers to a queue that takes it unwrapped.
	MaxRawHeaders int
}

// Publish gives up to 1,000 messages to every subscription of a topic that wants them.
// It is one write, which stores all the copies or none, and each payload once. A copy
// has an id of its own, and the Receipt has those of the publishes.
//
// A subscriber's fault, such as a missing queue, never fails a publish: that copy goes
// to the subscription's dead-letter queue, or is dropped and counted. A dedup key is
// remembered by the topic for 5 minutes. A message cannot have a unique key.
func (s *Spool) Publish(ctx context.Context, topic string, messages ...Message) (Receipt, error) {
	return s.PublishWith(ctx, topic, PublishOptions{}, messages...)
}

// PublishWith is Publish with options.
func (s *Spool) PublishWith(ctx context.Context, topic string, options PublishOptions, messages ...Message) (Receipt, error) {
	send, err := s.newPublish(topic, options, messages)
	if err != nil {
		return Receipt{}, err
	}
	defer recycle(send)
	if options.IdempotencyKey != "" {
		if err := state.CheckKey("idempotency key", "request", options.IdempotencyKey); err != nil {
			return Receipt{}, err
		}
		send.IdempotencyKey, send.Fingerprint = new(event.KeyOf(options.IdempotencyKey)), fingerprint(send)
	}
	return s.publish(ctx, send, func(all *state.Routes) (*state.Routes, error) {
		addSNSParts(send, messages, all.Config.FIFO)
		return all, nil
	})
}

func (s *Spool) newPublish(topic string, options PublishOptions, messages []Message) (*state.Send, error) {
	if len(messages) == 0 || len(messages) > state.MaxBatchMessages {
		return nil, fault.New(fault.Invalid, "a publish holds 1 to %d messages, not %d (fixed bound, scope: request)", state.MaxBatchMessages, len(messages))
	}
	send, err := s.newSend("", messages)
	if err != nil {
		return nil, err
	}
	if send.HasUniqueKeys {
		return nil, fault.New(fault.Invalid, "a message for a topic cannot have a unique key; give it a dedup key")
	}
	send.Publish = options.command(topic)
	return send, nil
}

func (o PublishOptions) command(topic string) *state.Publish {
	if o.Site.TopicARN == "" {
		o.Site.TopicARN = topic
	}
	return &state.Publish{Topic: topic, Site: o.Site, Allows: o.Allows, MaxRawHeaders: o.MaxRawHeaders}
}

func addSNSParts(send *state.Send, messages []Message, fifo bool) {
	for i := range messages {
		if parts := messages[i].SNS; parts != nil {
			state.SetNotice(&send.Messages[i], envelope.Notice{Site: send.Publish.Site, SNSParts: *parts, FIFO: fifo})
		}
	}
}

// maxMatchings bounds the work of a publish to a topic whose subscriptions keep changing.
const maxMatchings = 50

// publish matches a send against the routes that choose picks from the topic's, and
// sends it. It starts again if a subscription has changed in between.
func (s *Spool) publish(ctx context.Context, send *state.Send, choose func(*state.Routes) (*state.Routes, error)) (Receipt, error) {
	for tries := 1; ; tries++ {
		routes, err := s.routes(ctx, send.Publish.Topic)
		if err == nil {
			routes, err = choose(routes)
		}
		if err == nil {
			err = routes.Prepare(send)
		}
		if err != nil {
			return Receipt{}, err
		}
		receipt, err := s.send(ctx, send, nil)
		if !errors.Is(err, state.ErrRoutesChanged) || tries == maxMatchings {
			return receipt, err
		}
	}
}

// PublishHistory is what became of one message that was published.
type PublishHistory struct {
	// Events are the publish, and then a send or a drop for each subscription that wanted it.
	Events []Event
	// FilteredBy names the subscriptions that did not. It has only those that have been
	// active ever since, while the publish's Filtered counts them all.
	FilteredBy []string
}

// PublishHistory returns that of an id from Publish. It is fault.MessageNotFound unless history has the publish.
func (s *Spool) PublishHistory(ctx context.Context, topic string, id ID) (found PublishHistory, err error) {
	recorder, reader, err := s.readHistory(ctx)
	if err != nil {
		return found, err
	}
	reached := map[uint64]bool{}
	err = reader.PublishEvents(ctx, event.Seq(id.Seq), func(e history.Event) {
		found.Events, reached[e.SubscriptionNumber] = append(found.Events, newEvent(e)), true
	})
	if err != nil {
		return PublishHistory{}, recorder.Classify(err)
	}
	if len(found.Events) == 0 || found.Events[0].Topic != topic || found.Events[0].ID != id {
		return PublishHistory{}, fault.New(fault.MessageNotFound, "history has no publish %s to topic %.256q", id, topic)
	}
	if published := found.Events[0]; published.Filtered == 0 || published.Replayed {
		return found, nil
	}
	found.FilteredBy, err = decide(ctx, s, func(d *state.Decision) (names []string, _ error) {
		all, gone := d.Subscriptions(Source{Topic: topic}, "")
		if gone != nil {
			return nil, nil //nolint:nilerr // The events outlive their topic.
		}
		for sub := range all {
			if sub.Active() && uint64(sub.ActiveAfter) < id.Seq && !reached[sub.Number] {
				names = append(names, sub.Name)
			}
		}
		return names, nil
	})
	return found, err
}
