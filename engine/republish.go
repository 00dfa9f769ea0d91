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

// TopicReplayOptions pick the messages that a subscription is given from history.
type TopicReplayOptions struct {
	// From and To take what was published at From or later, and before To. A zero From is
	// HistoryInfo.PayloadsSince. A zero To is when the subscription began, so that it gets nothing twice.
	From, To time.Time
	// Key and After are as in ReplayOptions.
	Key   string
	After ID
	// Publish has no IdempotencyKey here.
	Publish PublishOptions
}

// PlanTopicReplay is PlanReplay for what was published to a topic. Run passes it through
// the filter of one subscription, so its counts are of the messages before that filter.
func (s *Spool) PlanTopicReplay(ctx context.Context, topic, key string, options TopicReplayOptions) (*Replay, error) {
	if !options.To.IsZero() && !options.From.Before(options.To) {
		return nil, errEmptyRange
	}
	sub, err := decide(ctx, s, func(d *state.Decision) (state.SubscriptionView, error) {
		return d.Subscription(Source{Topic: topic}, key)
	})
	if err != nil {
		return nil, err
	}
	if sub.Paused {
		return nil, errPausedSubscription
	}
	return s.newReplay(ctx, sub.Name, options.After, func(r *Replay, reader *history.Reader) (err error) {
		r.chosen, err = reader.SentBetween(event.TopicQueue(topic), instantOr(options.From, 0), instantOr(options.To, event.Never))
		if err != nil {
			return err
		}
		if options.To.IsZero() && sub.Active() {
			r.chosen = upTo(r.chosen, sub.ActiveAfter)
		}
		if err := r.resumeRange(ctx, reader, event.TopicQueue(topic), options.Key, options.From); err != nil {
			return err
		}
		r.deliver = func(ctx context.Context, batch []history.Old, step *state.ReplayBatch) (int, error) {
			return len(batch), s.republish(ctx, &state.Send{Publish: options.Publish.command(topic), Replay: step}, &sub.Subscription, batch)
		}
		_, err = r.count(ctx)
		return err
	})
}

var errPausedSubscription = fault.New(fault.Invalid, "the subscription gets nothing for now, as when its URL has yet to confirm")

// upTo leaves out of a selection the messages after one.
func upTo(all history.Selection, last event.Seq) history.Selection {
	passed := errors.New("the rest is not wanted")
	return history.Selection{Each: func(ctx context.Context, after event.Seq, visit func(history.Old) error) error {
		err := all.Each(ctx, after, func(old history.Old) error {
			if old.ID.Seq > uint64(last) {
				return passed
			}
			return visit(old)
		})
		if errors.Is(err, passed) {
			return nil
		}
		return err
	}}
}

// republish gives old messages to one subscription. Each keeps the id and the time of its publish.
func (s *Spool) republish(ctx context.Context, send *state.Send, sub *event.Subscription, batch []history.Old) error {
	send.Messages = make([]event.Message, len(batch))
	_, err := s.publish(ctx, send, func(all *state.Routes) (*state.Routes, error) {
		only := all.Only(sub.Name, sub.Number)
		if only == nil {
			return nil, fault.New(fault.SubscriptionNotFound, "the subscription has ended during its replay")
		} else if only.Paused() {
			return nil, errPausedSubscription
		}
		for i, old := range batch {
			send.Messages[i] = old.Message
			_, notice, _ := state.Split(&old.Message)
			notice.Stamp = envelope.Stamp{Epoch: old.ID.Epoch, Seq: old.ID.Seq, At: int64(old.SentAt)}
			notice.Site, notice.FIFO, notice.Replayed = send.Publish.Site, all.Config.FIFO, true
			state.SetNotice(&send.Messages[i], notice)
		}
		return only, nil
	})
	return err
}
