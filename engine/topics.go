package engine

import (
	"context"
	"iter"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// TopicConfig is all that can be set on a topic.
type TopicConfig struct {
	// FIFO lets FIFO queues subscribe, and cannot be changed later.
	FIFO bool
	// DedupPerGroup makes a dedup key count only within its message's group.
	DedupPerGroup bool
	// MaxMessageBytes is as in a queue's Settings.
	MaxMessageBytes int
	// Archive, unless it is 0, is how long the topic keeps its messages for replays: a
	// minute to 365 days. They count as stored messages. Setting it to 0 erases them.
	Archive    time.Duration
	Properties Properties
}

func newTopicConfig(stored event.Config) TopicConfig {
	return TopicConfig{stored.FIFO, stored.DedupPerGroup, stored.MaxMessageBytes, stored.Retention, Properties{stored.Properties}}
}

func (c TopicConfig) stored() event.Config {
	settings := Settings{FIFO: c.FIFO, DedupPerGroup: c.DedupPerGroup, MaxMessageBytes: c.MaxMessageBytes, Retention: c.Archive}
	return event.Config{Settings: settings, Properties: c.Properties.values}
}

// TopicInfo describes a topic.
type TopicInfo struct {
	Name string
	// UID is new each time the name is created.
	UID       string
	CreatedAt time.Time
	TopicConfig
	Subscriptions int
	Stats         TopicStats
	// ArchivedSince is the time of the oldest message in the archive, or now if that
	// is empty. It is zero for a topic with no archive.
	ArchivedSince time.Time
}

// TopicStats are exact, and survive a restart.
type TopicStats struct {
	Published int64
	// These count a message once for each subscription. One that is stored for a
	// push counts as delivered, and once more if that is given up.
	Delivered, Filtered, DeadLettered, Dropped int64
	// Archived is how many messages the archive has now.
	Archived int64
}

func newTopicInfo(t state.TopicView) TopicInfo {
	return TopicInfo{
		Name: t.Name, UID: t.UID, CreatedAt: t.Stats.StartedAt.Time(), TopicConfig: newTopicConfig(t.Config), Subscriptions: t.Subscriptions,
		Stats:         TopicStats{t.Stats.Added, t.Delivered, t.Filtered, t.DeadLettered, t.Dropped, t.Stats.Total},
		ArchivedSince: t.ArchivedSince.Time(),
	}
}

// usualChangeBytes is what a change to a topic or a subscription asks the disk for, before its size is known.
const usualChangeBytes = 64 << 10

// decideGrowth is decide for a change that may store more, and is told if the disk is too full for that.
func decideGrowth[T any](ctx context.Context, s *Spool, command func(d *state.Decision, diskFull bool) (T, error)) (result T, err error) {
	if err := s.requireFormat2("a topic or a subscription"); err != nil {
		return result, err
	}
	room, err := s.admit(usualChangeBytes, true)
	if err != nil {
		return result, err
	}
	defer room.release()
	return decide(ctx, s, func(d *state.Decision) (T, error) { return command(d, room.diskFull) })
}

// RequireTopics refuses while a node of the cluster runs a release that has none.
func (n *Node) RequireTopics() error { return n.host.Format().Require(event.Format2, "a topic") }

// CreateTopic makes a topic. A name is 1 to 256 letters, digits and any of _:.- and may be a queue's too.
func (s *Spool) CreateTopic(ctx context.Context, name string, config TopicConfig) (TopicInfo, error) {
	created, err := decideGrowth(ctx, s, func(d *state.Decision, diskFull bool) (state.TopicView, error) {
		return d.CreateTopic(name, config.stored(), diskFull)
	})
	return newTopicInfo(created), err
}

// Topic describes a topic.
func (s *Spool) Topic(ctx context.Context, name string) (TopicInfo, error) {
	found, err := decide(ctx, s, func(d *state.Decision) (state.TopicView, error) { return d.Topic(name) })
	return newTopicInfo(found), err
}

// TopicConfig returns a topic's. It is cheap enough to call ahead of every publish,
// because it waits for neither the disk nor other nodes. So it may be about to change.
func (s *Spool) TopicConfig(ctx context.Context, name string) (TopicConfig, error) {
	routes, err := s.routes(ctx, name)
	if err != nil {
		return TopicConfig{}, err
	}
	return newTopicConfig(routes.Config), nil
}

func (s *Spool) routes(ctx context.Context, topic string) (*state.Routes, error) {
	if err := s.node.RequireTopics(); err != nil {
		return nil, err
	}
	r, err := s.local()
	if err != nil {
		return nil, err
	}
	return r.Routes(ctx, topic)
}

// UpdateTopic changes a topic's config atomically, unless edit returns an error. The
// spool waits while edit runs, so edit must be quick and must not call the spool.
func (s *Spool) UpdateTopic(ctx context.Context, name string, edit func(*TopicConfig) error) error {
	return s.TopicAsSeen(name, "").Update(ctx, edit)
}

// SeenTopic acts on a topic only while it has a UID, and otherwise refuses as fault.QueueReplaced.
type SeenTopic struct {
	spool     *Spool
	name, uid string
}

// TopicAsSeen returns a topic to act on. An empty uid is not checked.
func (s *Spool) TopicAsSeen(name, uid string) SeenTopic { return SeenTopic{s, name, uid} }

// Delete is Spool.DeleteTopic.
func (t SeenTopic) Delete(ctx context.Context) error {
	return t.spool.transact(ctx, func(d *state.Decision) error {
		if err := d.CheckTopicSeen(t.name, t.uid); err != nil {
			return err
		}
		return d.DeleteTopic(t.name, func(event.Config) error { return nil })
	})
}

// Update is Spool.UpdateTopic.
func (t SeenTopic) Update(ctx context.Context, edit func(*TopicConfig) error) error {
	_, err := decideGrowth(ctx, t.spool, func(d *state.Decision, diskFull bool) (struct{}, error) {
		if err := d.CheckTopicSeen(t.name, t.uid); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, d.UpdateTopic(t.name, diskFull, func(stored *event.Config) error {
			config := newTopicConfig(*stored)
			err := edit(&config)
			*stored = config.stored()
			return err
		})
	})
	return err
}

// DeleteTopic removes a topic with its subscriptions and its archive. Queues keep what it has delivered.
func (s *Spool) DeleteTopic(ctx context.Context, name string) error {
	return s.TopicAsSeen(name, "").Delete(ctx)
}

// DeleteTopicIf is DeleteTopic, unless allow returns an error. That runs as UpdateTopic's edit does.
func (s *Spool) DeleteTopicIf(ctx context.Context, name string, allow func(TopicConfig) error) error {
	return s.transact(ctx, func(d *state.Decision) error {
		return d.DeleteTopic(name, func(stored event.Config) error { return allow(newTopicConfig(stored)) })
	})
}

// DeletedTopicProperties is DeletedProperties for a topic.
func (s *Spool) DeletedTopicProperties(ctx context.Context, topic string, from, to time.Time) ([]Properties, error) {
	return s.DeletedProperties(ctx, event.TopicQueue(topic), from, to)
}

// TopicQuery picks a page of topics. Its fields are as in a QueueQuery.
type TopicQuery struct {
	After string
	Match func(name string) bool
	Limit int
}

// Topics lists topics in the byte order of their names, and reports whether more follow.
func (s *Spool) Topics(ctx context.Context, query TopicQuery) (page []TopicInfo, more bool, err error) {
	names := func(d *state.Decision, after string) iter.Seq[string] { return d.TopicNames(after) }
	return listByName(ctx, s, QueueQuery{After: query.After, Match: query.Match, Limit: query.Limit}, names, func(d *state.Decision, name string) (TopicInfo, error) {
		found, err := d.Topic(name)
		return newTopicInfo(found), err
	})
}
