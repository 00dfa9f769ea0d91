package config

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// topicTable is one [[topics]] of the file.
type topicTable struct {
	spoolPath
	Name            string              `json:"name"`
	FIFO            *bool               `json:"fifo"`
	MaxMessageBytes *int                `json:"max_message_bytes"`
	Subscriptions   []subscriptionTable `json:"subscriptions"`
}

// subscriptionTable is one [[topics.subscriptions]]. It converts to an engine.SubscriptionDeclaration.
type subscriptionTable struct {
	Queue           string `json:"queue"`
	Filter          string `json:"filter"`
	DeadLetterQueue string `json:"dead_letter_queue"`
	FilterOnBody    bool   `json:"filter_on_body"`
	Wrapped         bool   `json:"envelope"`
}

type topic struct {
	topicTable
	at position
}

func (t topic) subscribers() (queues []string) {
	for _, sub := range t.Subscriptions {
		queues = append(queues, sub.Queue)
	}
	return queues
}

func (c *Config) readTopics() error {
	queues, declared := map[namePath]queue{}, map[namePath]bool{}
	for _, q := range c.queues {
		queues[namePath{q.spoolPath, q.Name}] = q
	}
	for i, table := range c.file.Topics {
		t := topic{table, c.file.entry("topics", i)}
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
}

// checkSubscriptions wants their queues declared, since a slip in a name would drop every message.
func (t topic) checkSubscriptions(queues map[namePath]queue) {
	subscribed := map[string]bool{}
	for i, sub := range t.Subscriptions {
		at := t.at.key("subscriptions").key(fmt.Sprint(i))
		at.require("queue", nil)
		switch q, found := queues[namePath{t.spoolPath, sub.Queue}]; {
		case !found:
			at.refuse("queue", "it must be declared in the same spool, and %.80q is not", sub.Queue)
		case subscribed[sub.Queue]:
			at.refuse("queue", "queue %q subscribes already", sub.Queue)
		case q.ifNew.FIFO && (t.FIFO == nil || !*t.FIFO):
			at.refuse("queue", "queue %q is FIFO, and so can subscribe only to a FIFO topic", sub.Queue)
		}
		subscribed[sub.Queue] = true
		if _, found := queues[namePath{t.spoolPath, sub.DeadLetterQueue}]; !found && at.has("dead_letter_queue") {
			at.refuse("dead_letter_queue", "it must be declared in the same spool, and %.80q is not", sub.DeadLetterQueue)
		}
		at.check("filter", engine.CheckFilter(sub.Filter, sub.FilterOnBody))
	}
}

// declareTopics follows the queues.
func (c *Config) declareTopics(ctx context.Context, node *engine.Node) error {
	for _, t := range c.topics {
		declaration := engine.TopicDeclaration{Name: t.Name, FIFO: t.FIFO, MaxMessageBytes: t.MaxMessageBytes}
		for _, sub := range t.Subscriptions {
			declaration.Subscriptions = append(declaration.Subscriptions, engine.SubscriptionDeclaration(sub))
		}
		home, err := t.open(node)
		if err != nil {
			return from(t.at.String(), err)
		}
		changed, err := home.DeclareTopic(ctx, declaration)
		if err != nil {
			return from(t.at.String(), err)
		}
		if changed {
			record(node, "topic.declare", t.spoolPath, t.Name)
		}
	}
	return nil
}
