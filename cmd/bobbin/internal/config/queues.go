package config

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server"
)

// queueTable is one [[queues]] of the file.
type queueTable struct {
	spoolPath
	Name      string                    `json:"name"`
	Schedules []scheduleTable           `json:"schedules"`
	Push      pushTable                 `json:"push"`
	Policy    string                    `json:"policy"`
	Tags      map[string]string         `json:"tags"`
	SQS       map[string]any            `json:"sqs"`
	Zaqar     map[string]jsontext.Value `json:"zaqar"`
	// Settings has the other keys, which package settings declares and checks.
	Settings map[string]any `json:",embed"`
}

type queue struct {
	queueTable
	at position
	// ifNew are the settings that the queue gets if it does not exist yet.
	ifNew engine.Settings
	// push is nil unless the table has one.
	push   *engine.Push
	extras extras
}

// over puts the declared settings over those given.
func (q queue) over(s engine.Settings) (engine.Settings, *settings.Error) {
	if q.isNamedFIFO() {
		s.FIFO, s.DedupWindow = true, settings.MaxDedupWindow
	}
	if q.push != nil {
		held := s.Push.Held && q.push.URL != "" // Only an operator ends the hold of a restore.
		s.Push = *q.push
		s.Push.Held = held
	}
	refusal := settings.Apply(&s, q.Settings, settings.Setting.ConfigKey)
	return s, refusal
}

func (q queue) isNamedFIFO() bool { return strings.HasSuffix(q.Name, ".fifo") }

// check returns the settings that the queue would have if it were new.
func (q queue) check() engine.Settings {
	s, refusal := q.over(settings.Default())
	switch {
	case refusal == nil:
	case refusal.Known == nil:
		q.at.refuseAt(refusal.Path, refusal.Cause)
	default:
		if jsontext.Pointer(refusal.Path).Parent() == "" {
			refusal.Known = append(keysOf(reflect.TypeFor[queueTable]()), refusal.Known...)
		}
		position{q.at.document, q.at.path + jsontext.Pointer(refusal.Path)}.refuseUnknown(refusal.Known)
	}
	q.at.require("name", settings.CheckQueueName(q.Name))
	const fifoRule = "a queue whose name ends in .fifo is FIFO, with a dedup window of 300 seconds"
	if q.isNamedFIFO() && !s.FIFO {
		q.at.refuse("fifo", fifoRule)
	} else if q.isNamedFIFO() && s.DedupWindow != settings.MaxDedupWindow {
		q.at.refuse("dedup_window_seconds", fifoRule)
	}
	q.at.check("retention_seconds", checkRetention(s.Retention))
	return s
}

// namePath names a queue or a topic.
type namePath struct {
	spoolPath
	name string
}

func (c *Config) readQueues() error {
	declared := map[namePath]bool{}
	for i, table := range c.file.Queues {
		q := queue{queueTable: table, at: c.file.entry("queues", i)}
		q.push = q.readPush()
		q.ifNew = q.check()
		q.extras = q.at.readExtras(q.Policy, q.Tags, "sqs", q.SQS, sqsAttributes, func(x extras) error {
			return server.SetQueueAttributes(nil, &engine.Config{Settings: q.ifNew}, x.attributes, x.tags)
		})
		q.checkSchedules()
		q.spoolPath = c.declaredSpool(q.at, q.spoolPath)
		if declared[namePath{q.spoolPath, q.Name}] {
			q.at.refuse("name", "queue %q is declared already", q.Name)
		}
		declared[namePath{q.spoolPath, q.Name}] = true
		c.queues = append(c.queues, q)
	}
	for _, q := range c.queues {
		if target := q.ifNew.DeadLetter.Queue; target != "" && (target == q.Name || !declared[namePath{q.spoolPath, target}]) {
			q.at.refuse("dead_letter", "its queue must be another that is declared in the same spool, not %q", target)
		}
	}
	return c.file.err
}

// checkMetadata follows the reading of Zaqar's limits.
func (c *Config) checkMetadata() error {
	for _, q := range c.queues {
		q.at.check("zaqar", c.Server.Zaqar.SetQueueMetadata(engine.Plan{}, new(engine.Config), q.Zaqar))
	}
	return c.file.err
}

// setExtras leaves alone the queue's other tags, attributes and metadata.
func (q queue) setExtras(ctx context.Context, node *engine.Node, home *engine.Spool, limits *server.ZaqarLimits) error {
	if q.extras.isEmpty() && len(q.Zaqar) == 0 {
		return nil
	}
	owner, err := node.Account(q.Account)
	if err != nil {
		return err
	}
	changed, err := home.DeclareConfig(ctx, q.Name, func(config *engine.Config) error {
		return cmp.Or(server.SetQueueAttributes(node, config, q.extras.attributes, q.extras.tags), limits.SetQueueMetadata(owner.Plan(), config, q.Zaqar))
	})
	if changed {
		record(node, "queue.declare", q.spoolPath, q.Name)
	}
	return err
}
