package state

import (
	"cmp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// StartRedrive starts a task. Of the terms it reads Destination, PerSecond and
// Error and, with an Error, the Total that the caller has counted.
func (d *Decision) StartRedrive(name string, terms event.Redrive) (event.Redrive, error) {
	destination, perSecond := terms.Destination, terms.PerSecond
	q, err := d.queue(name)
	if err == nil && terms.Error != "" {
		err = d.Require(event.Format2, "a redrive by error")
	}
	if err == nil && destination != "" {
		_, err = d.queue(destination)
	}
	switch {
	case err != nil:
		return event.Redrive{}, err
	case destination == name || perSecond < 0:
		return event.Redrive{}, fault.New(fault.Invalid, "messages must move to another queue, at a rate that is not negative")
	case d.state.redriving[q.id] != nil:
		return event.Redrive{}, fault.New(fault.Invalid, "the messages of queue %q are being moved already; wait, or cancel that task", name)
	case len(d.state.redriving) >= maxRedrives:
		return event.Redrive{}, fault.New(fault.Unavailable, "at most %d tasks can move messages at once (fixed bound, scope: spool); try again when one has ended", maxRedrives)
	}
	task := event.Redrive{StartedAt: d.now, Destination: destination, PerSecond: perSecond, NextAt: d.now}
	task.Total = q.gauges.Total - q.gauges.ByState[event.Failed]
	if d.Format() >= event.Format2 {
		task.Through = d.state.lastSeq
	}
	if terms.Error != "" {
		task.Error, task.Total = terms.Error, terms.Total
	} else if task.Total == 0 {
		task.Status = d.redriveStatus(q, task)
	}
	if len(q.redrives) > 0 {
		task.StartedAt = max(task.StartedAt, q.redrives[0].StartedAt+1)
	}
	d.record(&event.RedriveChanged{QueueID: q.id, Redrive: task})
	return task, nil
}

// Redrives lists a queue's latest tasks, newest first. The caller must not change them.
func (d *Decision) Redrives(name string) ([]event.Redrive, error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, err
	}
	return q.redrives, nil
}

// CancelRedrive stops a running task.
func (d *Decision) CancelRedrive(name string, startedAt event.Instant) (event.Redrive, error) {
	q, err := d.queue(name)
	if err != nil {
		return event.Redrive{}, err
	}
	if d.state.redriving[q.id] == nil || d.Wall(q.redrives[0].StartedAt) != startedAt {
		return event.Redrive{}, fault.New(fault.StaleToken, "queue %q has no such task running", name)
	}
	task := q.redrives[0]
	task.Status = event.RedriveCancelled
	d.record(&event.RedriveChanged{QueueID: q.id, Redrive: task})
	return task, nil
}

func (s *State) firstRedrive() (first *queue) {
	for _, q := range s.redriving {
		if first == nil || cmp.Or(cmp.Compare(q.redrives[0].NextAt, first.redrives[0].NextAt), cmp.Compare(q.id, first.id)) < 0 {
			first = q
		}
	}
	return first
}

// NextRedrive returns when a redrive has its next step.
func (s *State) NextRedrive() event.Instant {
	if len(s.redriving) == 0 {
		return event.Never
	}
	return s.firstRedrive().redrives[0].NextAt
}
