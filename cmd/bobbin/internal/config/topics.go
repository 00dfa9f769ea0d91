package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server"
)

const minArchiveSeconds, maxArchiveSeconds = 60, 365 * 86_400

// topicTable is one [[topics]] of the file.
type topicTable struct {
	spoolPath
	Name            string              `json:"name"`
	FIFO            *bool               `json:"fifo"`
	MaxMessageBytes *int                `json:"max_message_bytes"`
	ArchiveSeconds  *int64              `json:"archive_seconds"`
	Policy          string              `json:"policy"`
	Tags            map[string]string   `json:"tags"`
	SNS             map[string]any      `json:"sns"`
	Subscriptions   []subscriptionTable `json:"subscriptions"`
}

// subscriptionTable is one [[topics.subscriptions]].
type subscriptionTable struct {
	Queue           string `json:"queue"`
	URL             string `json:"url"`
	Filter          string `json:"filter"`
	DeadLetterQueue string `json:"dead_letter_queue"`
	FilterOnBody    bool   `json:"filter_on_body"`
	Wrapped         bool   `json:"envelope"`
}

// subscriber is its queue or its URL.
func (t subscriptionTable) subscriber() string { return cmp.Or(t.URL, t.Queue) }

func (t subscriptionTable) declaration(node *engine.Node) (engine.SubscriptionDeclaration, error) {
	declared := engine.SubscriptionDeclaration{
		Queue: t.Queue, URL: t.URL, Filter: t.Filter, FilterOnBody: t.FilterOnBody, Wrapped: t.Wrapped, DeadLetterQueue: t.DeadLetterQueue,
	}
	if t.URL == "" {
		return declared, nil
	}
	properties, err := server.URLSubscription(node)
	declared.Properties = maps.Collect(properties.All())
	return declared, err
}

// showSubscriber returns a queue's name as it is, and a URL without its credentials.
func showSubscriber(subscriber string) string {
	if strings.Contains(subscriber, "://") {
		return settings.RedactURL(subscriber)
	}
	return subscriber
}

type topic struct {
	topicTable
	at     position
	extras extras
}

func (t topic) subscribers() (shown []string) {
	for _, sub := range t.Subscriptions {
		shown = append(shown, showSubscriber(sub.subscriber()))
	}
	return shown
}

func (c *Config) readTopics() error {
	queues, declared := map[namePath]queue{}, map[namePath]bool{}
	for _, q := range c.queues {
		queues[namePath{q.spoolPath, q.Name}] = q
	}
	for i, table := range c.file.Topics {
		t := topic{topicTable: table, at: c.file.entry("topics", i)}
		t.spoolPath = c.declaredSpool(t.at, t.spoolPath)
		t.check()
		t.checkSubscriptions(queues)
		if declared[namePath{t.spoolPath, t.Name}] {
			t.at.refuse("name", "topic %q is declared already", t.Name)
		}
		declared[namePath{t.spoolPath, t.Name}] = true
		c.topics = append(c.topics, t)
	}
	return c.file.err
}

func (t *topic) check() {
	t.at.require("name", engine.CheckTopicName(t.Name))
	if strings.HasSuffix(t.Name, ".fifo") {
		if t.FIFO = cmp.Or(t.FIFO, new(true)); !*t.FIFO {
			t.at.refuse("fifo", "a topic whose name ends in .fifo is FIFO")
		}
	}
	if t.MaxMessageBytes != nil {
		sized := settings.Default()
		sized.MaxMessageBytes = *t.MaxMessageBytes
		t.at.check("max_message_bytes", sized.Validate())
	}
	if archive := *cmp.Or(t.ArchiveSeconds, new(int64)); archive != 0 && (archive < minArchiveSeconds || archive > maxArchiveSeconds) {
		t.at.refuse("archive_seconds", "it must be %d to %d, or 0 for no archive", minArchiveSeconds, maxArchiveSeconds)
	}
	t.extras = t.at.readExtras(t.Policy, t.Tags, "sns", t.SNS, snsAttributes, func(x extras) error {
		return server.SetTopicAttributes(nil, &engine.TopicConfig{FIFO: *cmp.Or(t.FIFO, new(false))}, x.attributes, x.tags)
	})
}

// checkSubscriptions wants their queues declared, since a slip in a name would drop every message.
func (t topic) checkSubscriptions(queues map[namePath]queue) {
	subscribed := map[string]bool{}
	for i, sub := range t.Subscriptions {
		at := t.at.key("subscriptions").key(fmt.Sprint(i))
		switch q, found := queues[namePath{t.spoolPath, sub.Queue}]; {
		case at.has("queue") == at.has("url"):
			at.refuse("queue", "a subscription needs exactly one of queue and url")
		case at.has("url") && subscribed[sub.URL]:
			at.refuse("url", "it subscribes already")
		case at.has("url") && t.FIFO != nil && *t.FIFO:
			at.refuse("url", "only queues can subscribe to a FIFO topic")
		case at.has("url"):
			at.check("url", settings.CheckURL(sub.URL))
		case !found:
			at.refuse("queue", "it must be declared in the same spool, and %.80q is not", sub.Queue)
		case subscribed[sub.Queue]:
			at.refuse("queue", "queue %q subscribes already", sub.Queue)
		case q.ifNew.FIFO && (t.FIFO == nil || !*t.FIFO):
			at.refuse("queue", "queue %q is FIFO, and so can subscribe only to a FIFO topic", sub.Queue)
		}
		subscribed[sub.subscriber()] = true
		if _, found := queues[namePath{t.spoolPath, sub.DeadLetterQueue}]; !found && at.has("dead_letter_queue") {
			at.refuse("dead_letter_queue", "it must be declared in the same spool, and %.80q is not", sub.DeadLetterQueue)
		}
		at.check("filter", engine.CheckFilter(sub.Filter, sub.FilterOnBody))
	}
}

// declareTopics follows the queues.
func (c *Config) declareTopics(ctx context.Context, node *engine.Node, log zerolog.Logger) error {
	for _, t := range c.topics {
		declaration := engine.TopicDeclaration{Name: t.Name, FIFO: t.FIFO, MaxMessageBytes: t.MaxMessageBytes}
		for _, sub := range t.Subscriptions {
			declared, err := sub.declaration(node)
			if err != nil {
				return from(t.at.String(), err)
			}
			declaration.Subscriptions = append(declaration.Subscriptions, declared)
		}
		home, err := t.open(node)
		if err != nil {
			return from(t.at.String(), err)
		}
		changed, err := home.DeclareTopic(ctx, declaration)
		if err != nil {
			return from(t.at.String(), err)
		}
		configured, err := t.configure(ctx, node, home, c.AcceptLoss, log)
		if err != nil {
			return from(t.at.String(), err)
		}
		if changed || configured {
			record(node, "topic.declare", t.spoolPath, t.Name)
		}
	}
	return nil
}

// configure sets the archive, the tags and the attributes. It leaves the archive alone,
// if the declared one would drop messages without consent.
func (t topic) configure(ctx context.Context, node *engine.Node, home *engine.Spool, acceptLoss bool, log zerolog.Logger) (changed bool, err error) {
	if t.ArchiveSeconds == nil && t.extras.isEmpty() {
		return false, nil
	}
	var leftOut bool
	changed, err = home.DeclareTopicConfig(ctx, t.Name, func(config *engine.TopicConfig, archived int64) error {
		if t.ArchiveSeconds != nil {
			archive := seconds(*t.ArchiveSeconds)
			leftOut = archive < config.Archive && archived > 0 && !acceptLoss
			if !leftOut {
				config.Archive = archive
			}
		}
		return server.SetTopicAttributes(node, config, t.extras.attributes, t.extras.tags)
	})
	if leftOut {
		warnOfLoss(node, log, t.at.key("archive_seconds").String(), "the archive of topic "+t.Name, errors.New("it would keep its messages for less long"))
	}
	return changed, err
}
