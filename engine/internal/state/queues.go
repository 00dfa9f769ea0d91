package state

import (
	"maps"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// CreateQueue makes a queue, unless one of the name was deleted within coolDown.
func (d *Decision) CreateQueue(name string, config event.Config, coolDown time.Duration) (QueueView, error) {
	if err := d.checkNewQueue(name, config, coolDown); err != nil {
		return QueueView{}, err
	}
	if err := d.state.checkDeadLetter(name, config); err != nil {
		return QueueView{}, err
	}
	return d.viewQueue(d.recordQueue(name, config)), nil
}

// RestoreQueue makes a deleted queue again, with the config that it had. Its
// dead-letter rule is not checked, as that queue may be the next to be restored.
// If it pushes, that waits to be resumed. Its schedules go on from now, and make up for no tick.
func (d *Decision) RestoreQueue(name string, config event.Config, schedules ...event.Schedule) error {
	if err := d.checkRestore(name, config, schedules); err != nil {
		return err
	}
	config.Push.Held = config.Push.URL != ""
	q, now := d.recordQueue(name, config), d.Wall(d.now)
	for _, schedule := range schedules {
		schedule.Upcoming = upcoming(&schedule, now-now%1e6, now)
		d.record(&event.ScheduleSet{QueueID: q.id, Schedule: schedule})
	}
	return nil
}

func (d *Decision) checkRestore(name string, config event.Config, schedules []event.Schedule) error {
	if err := d.checkNewQueue(name, config, 0); err != nil {
		return err
	}
	index, bytes := &d.state.schedules, 0
	for i := range schedules {
		bytes += scheduleBytes(&schedules[i])
	}
	if bytes > MaxBatchBytes || index.count+len(schedules) > maxSchedules || index.bytes+bytes > maxScheduleBytes {
		return fault.New(fault.Invalid, "the %d schedules of queue %q are over %d bytes, or more than the spool has room for (fixed bound, scope: spool); create the queue first, to get back only its messages",
			len(schedules), name, MaxBatchBytes)
	}
	return nil
}

func (d *Decision) checkNewQueue(name string, config event.Config, coolDown time.Duration) error {
	s := d.state
	if err := settings.CheckQueueName(name); err != nil {
		return err
	}
	if err := d.checkConfig(config); err != nil {
		return err
	}
	if q := s.byName[name]; q != nil && d.canUse(q) { // An overdue queue may be about to finish draining.
		if q.draining {
			return draining(q)
		}
		return fault.New(fault.QueueExists, "queue %q exists already", name)
	}
	if deletedAt, deleted := s.deletedAt[name]; deleted && d.within(coolDown, deletedAt) {
		return fault.New(fault.TooSoon, "queue %q was deleted less than %d seconds ago; wait, and create it again", name, seconds(coolDown))
	}
	if err := d.checkRetentionCap(config.Retention); err != nil {
		return err
	}
	if s.atQueueCap() {
		return s.queueCapReached()
	}
	return nil
}

func (s *State) queueCapReached() error {
	return fault.New(fault.QueueLimit, "the spool has its maximum of %d queues (plan limit, scope: spool); delete one first", s.caps.Queues).WithMax(int64(s.caps.Queues))
}

func (s *State) atQueueCap() bool { return s.caps.Queues > 0 && len(s.byID) >= s.caps.Queues }

// recordQueue records a queue's creation, and returns the queue as Apply will make it.
func (d *Decision) recordQueue(name string, config event.Config) *queue {
	created := &event.QueueCreated{QueueID: d.state.lastQueue + 1, Name: strings.Clone(name), Config: config}
	d.record(created)
	return &queue{queueRecord: queueRecord{id: created.QueueID, name: created.Name, createdAt: d.now, modifiedAt: d.now, settings: config}}
}

func (d *Decision) within(coolDown time.Duration, since event.Instant) bool {
	return d.now < since.Add(min(coolDown, MaxCoolDown))
}

func draining(q *queue) error {
	return fault.New(fault.QueueDraining, "queue %q is draining, and will be deleted once it is empty", q.name)
}

func (d *Decision) checkRetentionCap(retention time.Duration) error {
	if limit := d.state.caps.Retention; limit > 0 && retention > limit {
		return fault.New(fault.RetentionLimit, "retention is capped at %d seconds (plan limit, scope: queue)", seconds(limit)).WithMax(seconds(limit))
	}
	if retention > maxRetention {
		return fault.New(fault.Invalid, "retention must be at most %d seconds, which is 100 years (fixed bound, scope: queue)", seconds(maxRetention))
	}
	return nil
}

// queueWithUID finds a queue that must also have the given uid, unless that is empty.
func (d *Decision) queueWithUID(name, uid string) (*queue, error) {
	q, err := d.queue(name)
	if err != nil || uid == "" {
		return q, err
	}
	if current := d.state.uid(q); current != uid {
		return nil, fault.New(fault.QueueReplaced, "queue %q has uid %s, not the one given", name, current).About(current)
	}
	return q, nil
}

// UpdateQueue changes a queue's settings to what edit makes of them.
func (d *Decision) UpdateQueue(name, uid string, edit func(event.Settings) event.Settings) error {
	q, err := d.queueWithUID(name, uid)
	if err != nil {
		return err
	}
	return d.update(q, event.Config{Settings: edit(q.settings.Settings), Properties: q.settings.Properties})
}

// Revision identifies one config of one queue. Revisions from different States never match.
type Revision struct {
	state  *State
	queue  event.QueueID
	number uint64
}

// Config returns a queue's config and its revision, if there is such a queue.
func (s *State) Config(name string) (config event.Config, revision Revision, found bool) {
	if q := s.ordinary(name); q != nil {
		return q.settings, Revision{s, q.id, q.revision}, true
	}
	return config, revision, false
}

// Reconfigure replaces a queue's config, unless that has changed since the given
// revision. Then it records nothing, and current is false.
func (d *Decision) Reconfigure(name string, from Revision, config event.Config) (current bool, err error) {
	q, err := d.queue(name)
	if err != nil || from != (Revision{d.state, q.id, q.revision}) {
		return false, err
	}
	return true, d.update(q, config)
}

func (d *Decision) update(q *queue, config event.Config) error {
	old := q.settings
	if err := d.checkConfig(config); err != nil {
		return err
	}
	if config.FIFO != old.FIFO {
		return fault.New(fault.Invalid, "whether a queue is FIFO is fixed when it is created")
	}
	if config.DeadLetter != old.DeadLetter {
		if err := d.state.checkDeadLetter(q.name, config); err != nil {
			return err
		}
	}
	// A retention from a larger plan may stay, so that other settings can change.
	if config.Retention != old.Retention {
		if err := d.checkRetentionCap(config.Retention); err != nil {
			return err
		}
	}
	if config.Settings != old.Settings || !maps.Equal(config.Properties, old.Properties) {
		// A FIFO queue keeps its keys, since SQS promises its senders five minutes.
		d.record(&event.QueueUpdated{
			QueueID:         q.id,
			Config:          config,
			ForgetDedupKeys: config.DedupWindow != old.DedupWindow && !config.FIFO,
			RefillBucket:    config.RateLimit != old.RateLimit,
		})
	}
	return nil
}

// Purge removes a queue's messages. It refuses within coolDown of a purge that removed them all.
func (d *Decision) Purge(name string, keepPending bool, coolDown time.Duration) error {
	q, err := d.queue(name)
	if err != nil {
		return err
	}
	if q.purgedAt != 0 && d.within(coolDown, q.purgedAt) {
		return fault.New(fault.TooSoon, "queue %q was purged less than %d seconds ago; wait, and purge it again", name, seconds(coolDown))
	}
	removed := q.gauges.Total
	if keepPending {
		removed -= q.gauges.ByState[event.Pending]
	}
	d.record(&event.Purged{QueueID: q.id, KeepPending: keepPending, Messages: d.storableCount(removed)})
	return nil
}

// storableCount drops a count of removed messages that some node could not read.
func (d *Decision) storableCount(messages int64) *int64 {
	if d.Format() < event.Format2 {
		return nil
	}
	return &messages
}

// DeleteQueue removes a queue now or, with drain, once it is empty.
func (d *Decision) DeleteQueue(name, uid string, drain bool) (gone bool, err error) {
	q, err := d.queueWithUID(name, uid)
	if err != nil {
		return false, err
	}
	if !drain || q.gauges.Total == 0 {
		d.deleteQueue(q)
		return true, nil
	}
	if !q.draining {
		d.record(&event.QueueDraining{QueueID: q.id})
	}
	return false, nil
}

// deleteQueue takes the outboxes of a queue's subscriptions with it.
func (d *Decision) deleteQueue(q *queue) {
	for sub := range q.subscriptions.after("") {
		d.deleteOutbox(q, sub)
	}
	d.record(&event.QueueDeleted{QueueID: q.id, Messages: d.storableCount(q.gauges.Total)})
}

// PropertiesOf returns a queue's name and properties, or neither if it has gone.
// The caller must not change them.
func (s *State) PropertiesOf(id event.QueueID) (name string, properties map[string]string) {
	q := s.byID[id]
	if q == nil {
		return "", nil
	}
	return q.name, q.settings.Properties
}

// Configs yields the config of every queue, in no order.
func (s *State) Configs(yield func(event.QueueID, event.Config) bool) {
	for id, q := range s.byID {
		if !yield(id, q.settings) {
			return
		}
	}
}

// PutRecord makes or updates a queue, with no checks. The catalog stores each of its
// records as the properties of a queue that has no messages.
func (d *Decision) PutRecord(name string, properties map[string]string) {
	config := event.Config{Properties: properties}
	if q := d.state.byName[name]; q != nil {
		d.record(&event.QueueUpdated{QueueID: q.id, Config: config})
	} else {
		d.recordQueue(name, config)
	}
}
