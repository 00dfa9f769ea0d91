package state

import (
	"iter"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// A topic is a hidden queue that has subscriptions. That gives it a queue's
// properties, dedup keys and idempotency keys, and counts it towards the plan's cap on
// queues. It stores its messages only if it has a retention: they are then its archive.

const (
	maxTopics        = 100_000
	maxTopicName     = 256
	maxArchive       = year
	topicDedupWindow = 5 * time.Minute
)

var topicName = regexp.MustCompile(`^[A-Za-z0-9_:-][A-Za-z0-9_:.-]*$`)

// FanoutCounters count what has become of the messages that subscriptions were offered.
type FanoutCounters struct{ Delivered, Filtered, DeadLettered, Dropped int64 }

// TopicView is a copy of what is known of a topic.
type TopicView struct {
	QueueView
	FanoutCounters
	Subscriptions int
	// ArchivedSince is the time from which the archive has every message, or Never.
	ArchivedSince event.Instant
}

func noTopic(name string) error {
	return fault.New(fault.TopicNotFound, "there is no topic %.256q; create it first", name).About(name)
}

func (d *Decision) topic(name string) (*queue, error) {
	if q := d.state.byName[event.TopicQueue(name)]; q != nil && d.canUse(q) {
		return q, nil
	}
	return nil, noTopic(name)
}

func (q *queue) isTopic() bool {
	_, isTopic := event.TopicOf(q.name)
	return isTopic
}

// title names a queue or a topic in an error.
func (q *queue) title() string {
	if topic, isTopic := event.TopicOf(q.name); isTopic {
		return `topic "` + topic + `"`
	}
	return `queue "` + q.name + `"`
}

// CreateTopic makes a topic. Of the config's settings, only FIFO, DedupPerGroup, Retention and MaxMessageBytes apply.
func (d *Decision) CreateTopic(name string, config event.Config, diskFull bool) (TopicView, error) {
	s := d.state
	if err := d.Require(event.Format2, "a topic"); err != nil {
		return TopicView{}, err
	}
	if err := CheckTopicName(name); err != nil {
		return TopicView{}, err
	}
	switch {
	case s.byName[event.TopicQueue(name)] != nil:
		return TopicView{}, fault.New(fault.TopicExists, "topic %q exists already", name)
	case s.topics.Len() >= maxTopics:
		return TopicView{}, fault.New(fault.TopicLimit, "a spool has at most %d topics (fixed bound, scope: spool)", maxTopics).WithMax(maxTopics)
	case s.atQueueCap():
		return TopicView{}, s.queueCapReached()
	}
	config.DedupWindow = topicDedupWindow
	if err := d.checkTopic(event.Config{}, config, diskFull); err != nil {
		return TopicView{}, err
	}
	return d.viewTopic(d.recordQueue(event.TopicQueue(name), config)), nil
}

// CheckTopicName is the one rule for the name of a topic. An API may narrow it for the topics that it creates.
func CheckTopicName(name string) error {
	if len(name) > maxTopicName || !topicName.MatchString(name) {
		return fault.New(fault.Invalid, "a topic's name must be 1 to %d letters, digits and marks of _:.- with no dot first (fixed bound, scope: name), not %.260q", maxTopicName, name)
	}
	return nil
}

var errNoRoomToGrow = fault.New(fault.DiskFull, "the server's disk is too full for more subscriptions, tags or other properties (scope: node)")

func (d *Decision) checkTopic(old, config event.Config, diskFull bool) error {
	switch {
	case config.Retention != 0 && outside(config.Retention, time.Minute, maxArchive):
		return fault.New(fault.Invalid, "a topic's archive keeps messages for 60 seconds to 365 days (fixed bound, scope: topic)")
	case diskFull && sizeOf(config.Properties) > sizeOf(old.Properties):
		return errNoRoomToGrow
	case config.Retention != old.Retention && d.checkRetentionCap(config.Retention) != nil:
		return d.checkRetentionCap(config.Retention)
	}
	return d.checkConfig(config)
}

// UpdateTopic changes a topic's config, unless edit refuses. Turning its archive off erases that.
func (d *Decision) UpdateTopic(name string, diskFull bool, edit func(*event.Config) error) error {
	q, err := d.topic(name)
	if err != nil {
		return err
	}
	old, config := q.settings, q.settings
	if err := edit(&config); err != nil {
		return err
	}
	config.DedupWindow = old.DedupWindow
	if config.FIFO != old.FIFO {
		return fault.New(fault.Invalid, "whether a topic is FIFO is fixed when it is created")
	}
	if config.Settings == old.Settings && maps.Equal(config.Properties, old.Properties) {
		return nil
	}
	if err := d.checkTopic(old, config, diskFull); err != nil {
		return err
	}
	d.record(&event.QueueUpdated{QueueID: q.id, Config: config})
	if config.Retention == 0 && q.gauges.Total > 0 {
		d.record(&event.Purged{QueueID: q.id, KeepPending: true}) // It has none pending, and so keeps only its dedup keys.
	}
	return nil
}

// DeleteTopic removes a topic with its subscriptions and its archive, unless allow refuses.
func (d *Decision) DeleteTopic(name string, allow func(event.Config) error) error {
	q, err := d.topic(name)
	if err == nil {
		err = allow(q.settings)
	}
	if err == nil {
		d.deleteQueue(q)
	}
	return err
}

// Topic describes a topic.
func (d *Decision) Topic(name string) (TopicView, error) {
	q, err := d.topic(name)
	if err != nil {
		return TopicView{}, err
	}
	return d.viewTopic(q), nil
}

func (d *Decision) viewTopic(q *queue) TopicView {
	view := TopicView{QueueView: d.viewQueue(q), FanoutCounters: q.fanout, Subscriptions: q.subscriptions.len(), ArchivedSince: event.Never}
	view.Name, _ = event.TopicOf(q.name)
	if q.settings.Retention != 0 {
		view.ArchivedSince = d.Wall(min(d.now, q.messages.Summary().FirstVisibleAt))
	}
	return view
}

// TopicNames is QueueNames for topics.
func (d *Decision) TopicNames(after string) iter.Seq[string] {
	names := d.state.topics.Clone()
	return func(yield func(string) bool) { names.Ascend(after+"\x00", yield) }
}

// ShownGauges is Gauges with archived messages in no state. They are stored, but wait for no receiver.
func (s *State) ShownGauges() Gauges {
	gauges := s.gauges
	for _, q := range s.archiving {
		for state, count := range q.gauges.ByState {
			gauges.ByState[state] -= count
		}
	}
	return gauges
}

// TopicTally is what metrics report of a topic.
type TopicTally struct {
	Name          string
	Published     int64
	Subscriptions int
	FanoutCounters
}

// TopicTallies is Tallies for topics.
func (s *State) TopicTallies(dst []TopicTally, after string) []TopicTally {
	s.topics.Ascend(after+"\x00", func(name string) bool {
		q := s.byName[event.TopicQueue(name)]
		dst = append(dst, TopicTally{name, q.counters.Added, q.subscriptions.len(), q.fanout})
		return len(dst) < cap(dst)
	})
	return dst
}

// indexName lists a queue or a topic by its name. An outbox is not listed.
func (s *State) indexName(q *queue) {
	if topic, isTopic := event.TopicOf(q.name); isTopic {
		s.topics.Set(strings.Clone(topic))
	} else if !event.IsHidden(q.name) {
		s.names.Set(q.name)
	}
}

func (s *State) unindexName(q *queue) {
	if topic, isTopic := event.TopicOf(q.name); isTopic {
		s.topics.Delete(topic)
	}
	s.names.Delete(q.name)
}
