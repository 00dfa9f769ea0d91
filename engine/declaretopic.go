package engine

import (
	"cmp"
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// TopicDeclaration is a topic that is to exist. Its fields are those of a TopicConfig, and one that is nil is left as it is.
type TopicDeclaration struct {
	Name            string
	FIFO            *bool
	MaxMessageBytes *int
	Subscriptions   []SubscriptionDeclaration
}

// SubscriptionDeclaration has the fields of a Subscription that a declaration sets.
type SubscriptionDeclaration struct {
	Queue, Filter, DeadLetterQueue string
	FilterOnBody, Wrapped          bool
	// URL takes the place of Queue. Properties are given to a subscription that is new.
	URL        string
	Properties map[string]string
}

// DeclareTopic makes a topic or brings it up to date, with the subscriptions that are
// listed, from any node. It leaves any others alone, and reports whether anything has changed.
func (s *Spool) DeclareTopic(ctx context.Context, topic TopicDeclaration) (changed bool, err error) {
	if err := s.node.RequireTopics(); err != nil {
		return false, err
	}
	return declareTopic.OnPrimary(ctx, s.hosted, topic)
}

var declareTopic = cluster.NewWrite("declare topic", func(ctx context.Context, s *host.Spool, topic TopicDeclaration) (changed bool, err error) {
	r, err := s.Replica()
	if err != nil {
		return false, err
	}
	var refusal error
	err = r.TransactEach(ctx, 1+len(topic.Subscriptions), func(d *state.Decision, i int) {
		var differs bool
		switch {
		case i == 0:
			differs, refusal = topic.declare(d)
		case refusal == nil:
			differs, refusal = topic.Subscriptions[i-1].declare(d, topic.Name)
		}
		changed = changed || differs
	})
	return changed, cmp.Or(err, refusal)
})

func (t *TopicDeclaration) over(s Settings) Settings {
	s.FIFO, s.MaxMessageBytes = *cmp.Or(t.FIFO, &s.FIFO), *cmp.Or(t.MaxMessageBytes, &s.MaxMessageBytes)
	return s
}

func (t *TopicDeclaration) declare(d *state.Decision) (changed bool, err error) {
	stored, missing := d.Topic(t.Name)
	if missing != nil {
		_, err := d.CreateTopic(t.Name, event.Config{Settings: t.over(Settings{})}, false)
		return true, err
	}
	if t.over(stored.Config.Settings) == stored.Config.Settings {
		return false, nil
	}
	return true, d.UpdateTopic(t.Name, false, func(config *event.Config) error {
		config.Settings = t.over(config.Settings)
		return nil
	})
}

func (s *SubscriptionDeclaration) declare(d *state.Decision, topic string) (changed bool, err error) {
	source, key := Source{Topic: topic}, cmp.Or(s.URL, s.Queue)
	stored, missing := d.Subscription(source, key)
	if missing == nil && stored.Filter == s.Filter && stored.FilterOnBody == s.FilterOnBody && stored.Wrapped == s.Wrapped && stored.DeadLetterQueue == s.DeadLetterQueue {
		return false, nil
	}
	_, _, err = d.Subscribe(state.Subscribe{Source: source, Key: key, Edit: func(sub *state.SubscriptionView, exists bool) error {
		sub.Filter, sub.FilterOnBody, sub.Wrapped, sub.DeadLetterQueue = s.Filter, s.FilterOnBody, s.Wrapped, s.DeadLetterQueue
		if !exists {
			sub.Properties = s.Properties
		}
		return nil
	}})
	return true, err
}

// CheckTopicName refuses a name that no topic can have.
func CheckTopicName(name string) error { return state.CheckTopicName(name) }

// CheckFilter refuses a filter that no subscription would take.
func CheckFilter(filter string, onBody bool) error { return state.CheckFilter(filter, onBody) }
