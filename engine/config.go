package engine

import (
	"context"
	"iter"
	"maps"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Config is all that can be set on a queue.
type Config struct {
	Settings
	Properties Properties
}

func newConfig(stored event.Config) Config {
	return Config{stored.Settings, Properties{stored.Properties}}
}

func (c Config) stored() event.Config {
	return event.Config{Settings: c.Settings, Properties: c.Properties.values}
}

// Properties are text that a queue keeps for its users, such as tags, and never
// acts on: up to 1,000, of 2 MiB together. A value is never changed in place.
// The zero value is empty.
type Properties struct{ values map[string]string }

// Get returns "" for a key that is absent.
func (p Properties) Get(key string) string { return p.values[key] }

// All yields the properties in no order.
func (p Properties) All() iter.Seq2[string, string] { return maps.All(p.values) }

// Edit returns a copy, as edit leaves it.
func (p Properties) Edit(edit func(values map[string]string)) Properties {
	values := maps.Collect(p.All())
	edit(values)
	return Properties{maps.Clone(values)}
}

// With returns a copy in which a key has a value or, if that is empty, is absent.
func (p Properties) With(key, value string) Properties {
	return p.Edit(func(values map[string]string) {
		values[key] = value
		if value == "" {
			delete(values, key)
		}
	})
}

// CreateConfigured is CreateQueue with properties. If a queue of the name was
// deleted within coolDown, which is at most a minute, the error is fault.TooSoon.
func (s *Spool) CreateConfigured(ctx context.Context, name string, config Config, coolDown time.Duration) (QueueInfo, error) {
	settle, refusal := s.admitProperties(nil, config.Properties.values)
	defer settle()
	return decide(ctx, s, func(d *state.Decision) (QueueInfo, error) {
		// Workers often create their queue as they start, and must hear that it exists.
		if _, missing := d.Queue(name); missing != nil && refusal != nil {
			return QueueInfo{}, refusal
		}
		created, err := d.CreateQueue(name, config.stored(), coolDown)
		return newQueueInfo(created), err
	})
}

// Config returns a queue's. Unlike Queue it rarely waits for the disk, so it is
// cheap enough to call ahead of every send. Nor does it ask other nodes, so a
// primary that has just been replaced may answer with an old one.
func (s *Spool) Config(ctx context.Context, queue string) (Config, error) {
	stored, _, err := s.queueConfig(ctx, queue)
	return newConfig(stored), err
}

func (s *Spool) queueConfig(ctx context.Context, queue string) (event.Config, state.Revision, error) {
	r, err := s.local()
	if err != nil {
		return event.Config{}, state.Revision{}, err
	}
	return r.QueueConfig(ctx, queue)
}

// Configure changes a queue's config atomically, unless edit returns an error.
// Edit may call the spool, and runs again if the config has changed meanwhile.
func (s *Spool) Configure(ctx context.Context, queue string, edit func(*Config) error) error {
	for {
		stored, revision, err := s.queueConfig(ctx, queue)
		if err != nil {
			return err
		}
		config := newConfig(stored)
		if err := edit(&config); err != nil {
			return err
		}
		settle, err := s.admitProperties(stored.Properties, config.Properties.values)
		if err != nil {
			return err
		}
		done, err := decide(ctx, s, func(d *state.Decision) (bool, error) { return d.Reconfigure(queue, revision, config.stored()) })
		settle()
		if done || err != nil {
			return err
		}
	}
}
