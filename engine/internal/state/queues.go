package state

import (
	"regexp"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

var queueName = regexp.MustCompile(`^[A-Za-z0-9_:.-]+$`)

// CreateQueue makes a queue.
func (d *Decision) CreateQueue(name string, settings event.Settings) (QueueView, error) {
	s := d.state
	if len(name) > maxQueueName || !queueName.MatchString(name) {
		return QueueView{}, fault.New(fault.Invalid, "a queue name must be 1 to %d characters matching %s (fixed bound, scope: name)", maxQueueName, queueName)
	}
	if err := CheckSettings(settings); err != nil {
		return QueueView{}, err
	}
	if q := s.byName[name]; q != nil {
		if q.draining {
			return QueueView{}, draining(q)
		}
		return QueueView{}, fault.New(fault.QueueExists, "queue %q exists already", name)
	}
	if err := d.checkRetentionCap(settings); err != nil {
		return QueueView{}, err
	}
	if limit := s.caps.Queues; limit > 0 && len(s.byID) >= limit {
		return QueueView{}, fault.New(fault.QueueLimit, "the spool has its maximum of %d queues (plan limit, scope: spool); delete one first", limit).WithMax(int64(limit))
	}
	created := &event.QueueCreated{QueueID: s.lastQueue + 1, Name: strings.Clone(name), Settings: settings}
	d.record(created)
	return d.viewQueue(&queue{queueRecord: queueRecord{id: created.QueueID, name: created.Name, createdAt: d.now, settings: settings}}), nil
}

func draining(q *queue) error {
	return fault.New(fault.QueueDraining, "queue %q is draining, and will be deleted once it is empty", q.name)
}

func (d *Decision) checkRetentionCap(settings event.Settings) error {
	if limit := d.state.caps.Retention; limit > 0 && settings.Retention > limit {
		return fault.New(fault.RetentionLimit, "retention is capped at %d seconds (plan limit, scope: queue)", seconds(limit)).WithMax(seconds(limit))
	}
	if settings.Retention > maxRetention {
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
	old, settings := q.settings, edit(q.settings)
	if err := CheckSettings(settings); err != nil {
		return err
	}
	if settings.FIFO != old.FIFO {
		return fault.New(fault.Invalid, "whether a queue is FIFO is fixed when it is created")
	}
	// A retention from a larger plan may stay, so that other settings can change.
	if settings.Retention != old.Retention {
		if err := d.checkRetentionCap(settings); err != nil {
			return err
		}
	}
	if settings != old {
		d.record(&event.QueueUpdated{
			QueueID:         q.id,
			Settings:        settings,
			ForgetDedupKeys: settings.DedupWindow != old.DedupWindow,
			RefillBucket:    settings.RateInterval != old.RateInterval || settings.RateBurst != old.RateBurst,
		})
	}
	return nil
}

// DeleteQueue removes a queue now or, with drain, once it is empty.
func (d *Decision) DeleteQueue(name, uid string, drain bool) (gone bool, err error) {
	q, err := d.queueWithUID(name, uid)
	if err != nil {
		return false, err
	}
	if !drain || q.gauges.Total == 0 {
		d.record(&event.QueueDeleted{QueueID: q.id})
		return true, nil
	}
	if !q.draining {
		d.record(&event.QueueDraining{QueueID: q.id})
	}
	return false, nil
}
