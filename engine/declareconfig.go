package engine

import (
	"context"
	"maps"

	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// configured is the config of a Topic or a Queue, and how many messages that stores.
type configured struct {
	Of       Source
	Config   event.Config
	Messages int64
}

// reconfiguration changes a config only if it is still that of From.
type reconfiguration struct {
	From configured
	To   event.Config
}

var (
	readConfig = cluster.NewRead("config", func(ctx context.Context, s *host.Spool, of Source) (configured, error) {
		return host.Decide(ctx, s, func(d *state.Decision) (configured, error) { return configIn(d, of) })
	})
	declareConfig = cluster.NewWrite("declare config", func(ctx context.Context, s *host.Spool, in reconfiguration) (bool, error) {
		return host.Decide(ctx, s, func(d *state.Decision) (current bool, err error) {
			stored, err := configIn(d, in.From.Of)
			if err != nil || !sameConfig(stored.Config, in.From.Config) {
				return false, err
			}
			return true, d.ReplaceConfig(in.From.Of, in.To)
		})
	})
)

func configIn(d *state.Decision, of Source) (configured, error) {
	if of.Topic != "" {
		topic, err := d.Topic(of.Topic)
		return configured{of, topic.Config, topic.Stats.Total}, err
	}
	queue, err := d.Queue(of.Queue)
	return configured{of, queue.Config, queue.Stats.Total}, err
}

func sameConfig(a, b event.Config) bool {
	return a.Settings == b.Settings && maps.Equal(a.Properties, b.Properties)
}

// DeclareConfig is Configure from any node, and reports whether anything has changed.
func (s *Spool) DeclareConfig(ctx context.Context, queue string, edit func(*Config) error) (changed bool, err error) {
	return s.declareConfig(ctx, Source{Queue: queue}, func(stored configured) (event.Config, error) {
		config := newConfig(stored.Config)
		err := edit(&config)
		return config.stored(), err
	})
}

// DeclareTopicConfig is DeclareConfig for a topic. Edit is told how many messages its archive has.
func (s *Spool) DeclareTopicConfig(ctx context.Context, topic string, edit func(config *TopicConfig, archived int64) error) (changed bool, err error) {
	return s.declareConfig(ctx, Source{Topic: topic}, func(stored configured) (event.Config, error) {
		config := newTopicConfig(stored.Config)
		err := edit(&config, stored.Messages)
		edited := config.stored()
		edited.DedupWindow = stored.Config.DedupWindow // A TopicConfig does not have it.
		return edited, err
	})
}

func (s *Spool) declareConfig(ctx context.Context, of Source, edit func(configured) (event.Config, error)) (changed bool, err error) {
	if err := s.requireFormat2("a declared policy, tag or attribute"); err != nil {
		return false, err
	}
	for !changed && err == nil {
		var change reconfiguration
		change.From, err = readConfig.OnPrimary(ctx, s.hosted, of)
		if err == nil {
			change.To, err = edit(change.From)
		}
		if err != nil || sameConfig(change.From.Config, change.To) {
			return false, err
		}
		changed, err = declareConfig.OnPrimary(ctx, s.hosted, change)
	}
	return changed && err == nil, err
}

// CheckConfig returns the refusal that a queue would meet now, if it were made with a
// config or changed to it. It changes nothing.
func (s *Spool) CheckConfig(ctx context.Context, queue string, config Config) error {
	return s.transact(ctx, func(d *state.Decision) error {
		return d.Try(func() error {
			if _, missing := d.Queue(queue); missing == nil {
				return d.ReplaceConfig(Source{Queue: queue}, config.stored())
			}
			_, err := d.CreateQueue(queue, config.stored(), 0)
			return err
		})
	})
}

// CheckTopicConfig is CheckConfig for a topic.
func (s *Spool) CheckTopicConfig(ctx context.Context, topic string, config TopicConfig) error {
	return s.transact(ctx, func(d *state.Decision) error {
		return d.Try(func() error {
			if _, missing := d.Topic(topic); missing == nil {
				return d.ReplaceConfig(Source{Topic: topic}, config.stored())
			}
			_, err := d.CreateTopic(topic, config.stored(), false)
			return err
		})
	})
}
