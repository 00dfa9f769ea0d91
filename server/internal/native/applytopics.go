package native

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/sns"
)

func (p *comparison) compareTopics() error {
	declared := map[string]bool{}
	for i := range p.Topics {
		t := &p.Topics[i]
		if declared[t.Name] {
			return invalid("topic %.260s: it is declared twice", t.Name)
		}
		declared[t.Name] = true
		exists, err := p.compareTopic(t)
		if err != nil {
			return about("topic", t.Name, err)
		}
		if err := p.compareSubscriptions(t, exists); err != nil {
			return err
		}
	}
	if p.Prune {
		return p.pruneTopics(declared)
	}
	return nil
}

// putTopicOver puts what is declared over a config.
func (p *comparison) putTopicOver(t *client.TopicDeclaration, config *engine.TopicConfig) error {
	applyTopicSettings(t.Settings, config)
	p.pruneTags(&config.Properties, t.Tags)
	return sns.Declare(p.api.node, config, t.Attributes, t.Tags)
}

func (p *comparison) compareTopic(t *client.TopicDeclaration) (exists bool, err error) {
	stored, err := p.present.Topic(uninterrupted, t.Name)
	exists = err == nil
	if fault.KindOf(err) == fault.TopicNotFound {
		stored, err = engine.TopicInfo{}, nil
	}
	from, to := stored.TopicConfig, stored.TopicConfig
	if err := firstError(err, p.guard.CheckTopic(t.Name, access.GetTopicAttributes), p.putTopicOver(t, &to)); err != nil {
		return false, err
	}
	change := client.Change{Action: actionOn(exists), Kind: "topic", Name: t.Name, Fields: topicFields(from).changesTo(topicFields(to))}
	if exists && len(change.Fields) == 0 {
		return true, nil
	}
	losses := lostTags(from.Properties, to.Properties)
	if to.Archive < from.Archive && stored.Stats.Archived > 0 {
		losses = append(losses, "the messages that its archive no longer keeps")
	}
	change.Loses = strings.Join(losses, ", and ")
	p.add(change, [stages]func() error{configuring: func() error {
		if exists {
			return p.spool.UpdateTopic(uninterrupted, t.Name, func(config *engine.TopicConfig) error { return p.putTopicOver(t, config) })
		}
		_, err := p.spool.CreateTopic(uninterrupted, t.Name, to)
		return err
	}})
	needed := withTagging(change.Fields, access.SetTopicAttributes, "TagResource", "UntagResource")
	return exists, firstError(p.guard.CheckTopic(t.Name, needed...), p.present.CheckTopicConfig(uninterrupted, t.Name, to))
}

func (p *comparison) compareSubscriptions(t *client.TopicDeclaration, topicExists bool) (err error) {
	source := engine.Source{Topic: t.Name}
	var stored []engine.Subscription
	if topicExists && (p.Prune || len(t.Subscriptions) > 0) {
		stored, err = everyPage((*engine.Subscription).Name, func(after string) ([]engine.Subscription, bool, error) {
			return p.spool.Subscriptions(uninterrupted, source, after, maxBatchMessages)
		})
		if err = firstError(p.guard.CheckTopic(t.Name, access.ListSubscriptions), err); err != nil {
			return err
		}
	}
	bySubscriber := map[string]fields{}
	for _, sub := range stored {
		subscriber := cmp.Or(sub.Queue, sub.URL)
		bySubscriber[subscriber] = subscriptionFields(&sub)
		if _, isDeclared := t.Subscriptions[subscriber]; p.Prune && !isDeclared {
			change := client.Change{Action: deletion, Kind: "subscription", Name: subscriptionName(&sub), Loses: "its terms, and all that it has yet to get"}
			p.add(change, [stages]func() error{deleting: func() error { return p.spool.Unsubscribe(uninterrupted, source, sub.ID) }})
			err = p.guard.CheckTopic(t.Name, access.Subscribe)
		}
	}
	for _, subscriber := range slices.Sorted(maps.Keys(t.Subscriptions)) {
		to := declaredSubscription(source, subscriber, t.Subscriptions[subscriber])
		if err := p.compareSubscription(to, bySubscriber[subscriber]); err != nil {
			return about("subscription", subscriptionName(to), err)
		}
	}
	return err
}

func subscriptionName(sub *engine.Subscription) string {
	if sub.URL != "" {
		return sub.Source.Topic + "/" + settings.RedactURL(sub.URL)
	}
	return sub.Source.Topic + "/" + sub.Queue
}

func declaredSubscription(source engine.Source, subscriber string, terms client.SubscriptionTerms) *engine.Subscription {
	sub := &engine.Subscription{Source: source, Queue: subscriber, FilterOnBody: terms.FilterOnBody, Wrapped: terms.Envelope, DeadLetterQueue: terms.DeadLetterQueue}
	if strings.Contains(subscriber, "://") {
		sub.Queue, sub.URL = "", subscriber
	}
	if len(terms.Filter) > 0 && terms.Filter.Kind() != jsontext.KindNull {
		sub.Filter = string(terms.Filter)
	}
	return sub
}

// compareSubscription takes nil for one that is not stored.
func (p *comparison) compareSubscription(to *engine.Subscription, stored fields) error {
	change := client.Change{Action: actionOn(stored != nil), Kind: "subscription", Name: subscriptionName(to), Fields: stored.changesTo(subscriptionFields(to))}
	if stored != nil && len(change.Fields) == 0 {
		return nil
	}
	p.add(change, [stages]func() error{linking: func() error { return p.putSubscription(to) }})
	badSubscriber := settings.CheckQueueName(to.Queue)
	if to.URL != "" {
		badSubscriber = firstError(settings.CheckURL(to.URL), p.api.pusher.Guard.CheckURL(to.URL))
	}
	return firstError(badSubscriber, engine.CheckFilter(to.Filter, to.FilterOnBody), p.guard.CheckTopic(to.Source.Topic, access.Subscribe), p.guard.CheckSubscription(to))
}

func (p *comparison) putSubscription(to *engine.Subscription) (err error) {
	var ifNew engine.Properties
	if to.URL != "" {
		ifNew, err = sns.DeclareURL(p.api.node)
		if err != nil {
			return err
		}
	}
	_, _, err = p.spool.Subscribe(uninterrupted, to.Source, cmp.Or(to.Queue, to.URL), func(sub *engine.Subscription, exists bool) error {
		sub.Filter, sub.FilterOnBody, sub.Wrapped, sub.DeadLetterQueue = to.Filter, to.FilterOnBody, to.Wrapped, to.DeadLetterQueue
		if !exists {
			sub.Properties = ifNew
		}
		return nil
	})
	return err
}

func (p *comparison) pruneTopics(declared map[string]bool) error {
	stray, err := everyPage(func(t *engine.TopicInfo) string { return t.Name }, func(after string) ([]engine.TopicInfo, bool, error) {
		return p.spool.Topics(uninterrupted, engine.TopicQuery{After: after, Match: func(name string) bool { return !declared[name] }, Limit: maxBatchMessages})
	})
	for _, t := range stray {
		if err := p.guard.CheckTopic(t.Name, access.DeleteTopic); err != nil {
			return err
		}
		change := client.Change{Action: deletion, Kind: "topic", Name: t.Name, Loses: "its settings, its subscriptions and any archive"}
		p.add(change, [stages]func() error{deleting: func() error { return p.spool.DeleteTopic(uninterrupted, t.Name) }})
	}
	return err
}
