package config

import (
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

const (
	fifoDedupWindow = 300 * time.Second
	maxReceiveCount = 1000
)

type queuePath struct {
	spoolPath
	name string
}

type queue struct {
	queuePath
	entry table
}

// queueFields are the settings that a queue can declare.
var queueFields = []struct {
	key string
	set func(entry table, key string, s *engine.Settings)
}{
	{"lease_timeout_seconds", func(t table, key string, s *engine.Settings) { s.LeaseTimeout = t.duration(key, time.Second) }},
	{"max_retries", func(t table, key string, s *engine.Settings) { s.MaxRetries = t.count(key) }},
	{"dedup_window_seconds", func(t table, key string, s *engine.Settings) { s.DedupWindow = t.duration(key, time.Second) }},
	{"retention_seconds", func(t table, key string, s *engine.Settings) { s.Retention = t.duration(key, time.Second) }},
	{"delay_seconds", func(t table, key string, s *engine.Settings) { s.Delay = t.duration(key, time.Second) }},
	{"fifo", func(t table, key string, s *engine.Settings) { s.FIFO = t.boolean(key) }},
	{"recv_rate_limit", func(t table, key string, s *engine.Settings) {
		limit := t.inner(key, "interval_micros", "burst")
		s.RateLimit = engine.RateLimit{Interval: limit.duration("interval_micros", time.Microsecond), Burst: limit.count("burst")}
	}},
	{"retry_backoff", func(t table, key string, s *engine.Settings) {
		backoff := t.inner(key, "initial_seconds", "max_seconds")
		s.Backoff = engine.Backoff{Initial: backoff.duration("initial_seconds", time.Second), Max: backoff.duration("max_seconds", time.Second)}
	}},
	{"dead_letter", func(t table, key string, s *engine.Settings) {
		rule := t.inner(key, "queue", "max_receive_count")
		s.DeadLetter = engine.DeadLetter{Queue: rule.matching("queue", queueName), MaxAttempts: rule.count("max_receive_count")}
		if count := s.DeadLetter.MaxAttempts; rule.has("queue") && (count < 1 || count > maxReceiveCount) {
			rule.refuse("max_receive_count", "it must be from 1 to %d", maxReceiveCount)
		}
	}},
}

// over puts the declared settings over those given.
func (q queue) over(s engine.Settings) engine.Settings {
	namedFIFO := strings.HasSuffix(q.name, ".fifo")
	if namedFIFO {
		s.FIFO, s.DedupWindow = true, fifoDedupWindow
	}
	for _, field := range queueFields {
		if !q.entry.has(field.key) {
			continue
		}
		field.set(q.entry, field.key, &s)
		q.entry.check(field.key, s.Validate())
		if namedFIFO && (!s.FIFO || s.DedupWindow != fifoDedupWindow) {
			q.entry.refuse(field.key, "a queue whose name ends in .fifo is FIFO, with a dedup window of 300 seconds")
		}
	}
	return s
}

func (c *Config) readQueues(file table) error {
	known := []string{"account", "spool", "name"}
	for _, field := range queueFields {
		known = append(known, field.key)
	}
	declared := map[queuePath]engine.Settings{}
	for _, entry := range file.entries("queues") {
		entry.allow(known...)
		entry.require("name")
		q := queue{queuePath{c.readSpoolPath(entry), entry.matching("name", queueName)}, entry}
		if _, taken := declared[q.queuePath]; taken {
			entry.refuse("name", "queue %q is declared already", q.name)
		}
		declared[q.queuePath], c.queues = q.over(engine.DefaultSettings()), append(c.queues, q)
	}
	for _, q := range c.queues {
		source := declared[q.queuePath]
		switch target, found := declared[queuePath{q.spoolPath, source.DeadLetter.Queue}]; {
		case source.DeadLetter.Queue == "":
		case !found || source.DeadLetter.Queue == q.name:
			q.entry.refuse("dead_letter", "its queue must be another that is declared in the same spool, not %q", source.DeadLetter.Queue)
		case target.FIFO != source.FIFO:
			q.entry.refuse("dead_letter", "a queue and its dead-letter queue must both be FIFO, or neither")
		}
	}
	return file.err
}
