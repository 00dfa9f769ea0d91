package state

import (
	"cmp"
	"math"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// A redrive sends messages anew, so it needs their payloads, and the spool is not
// kept locked while they are read. It therefore goes in steps: PlanRedrive picks
// messages, the caller reads their payloads, and StepRedrive moves those messages
// that have not changed meanwhile.
const (
	redriveStepBytes      = 4 << 20
	redriveStepsPerSecond = 10
	// redrivePause is how long a task that cannot go on waits before it looks again.
	redrivePause = time.Second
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

// RedriveStep is the messages that a task moves next.
type RedriveStep struct {
	queue    event.QueueID
	task     event.Redrive
	Messages []MessageView
	Bytes    int64
	// In a redrive by error, the step covers the messages up to passed, and last is set if none follows.
	passed event.Seq
	last   bool
}

// PlanRedrive returns a step that is due, or nil.
func (d *Decision) PlanRedrive() *RedriveStep {
	if d.state.NextRedrive() > d.now {
		return nil
	}
	q := d.state.firstRedrive()
	step := &RedriveStep{queue: q.id, task: q.redrives[0]}
	limit := int64(MaxBatchMessages)
	if step.task.Through == 0 {
		limit = min(limit, step.task.Total-step.task.Moved)
	}
	if rate := step.task.PerSecond; rate > 0 {
		limit = min(limit, max(1, int64(rate/redriveStepsPerSecond)))
	}
	take := func(m *index.Message) bool {
		if int64(len(step.Messages)) == limit || step.Bytes >= redriveStepBytes {
			return false
		}
		step.Messages, step.Bytes = append(step.Messages, d.viewMessage(q, m)), step.Bytes+int64(m.Size)
		return true
	}
	if step.task.Error == "" {
		q.inRedriveOrder(step.task, d.now, take)
		return step
	}
	// A redrive by error takes its messages in send order, the failed ones too.
	step.passed, step.last = q.scanErrors(step.task.After, step.task.Error, func(m *index.Message) bool {
		if m.Seq > step.task.Through || m.State == event.Unavailable {
			return true
		}
		return m.State != event.Pending && m.State != event.Delayed && take(m)
	})
	step.last = step.last || step.passed >= step.task.Through
	return step
}

// lastCovered returns the last message that a task may move.
func lastCovered(task event.Redrive) event.Seq { return cmp.Or(task.Through, maxNumber) }

// inRedriveOrder passes the messages that a task can move now to take, until it returns false.
func (q *queue) inRedriveOrder(task event.Redrive, now event.Instant, take func(*index.Message) bool) {
	last := lastCovered(task)
	if q.settings.FIFO && q.groups != nil {
		q.groups.Unpark(now)
		q.inFIFOOrder(func(yield func(index.Rank, int) bool) { // No cap on deliveries binds a move.
			q.groups.Ready(func(rank index.Rank) bool { return yield(rank, math.MaxInt) })
		}, last, take)
		return
	}
	q.messages.Scan(0,
		func(s index.Summary) bool { return s.Has(event.Visible) },
		func(m *index.Message) bool { return m.Seq <= last && take(m) })
}

// canRedrive reports whether a task can move some message now.
func (q *queue) canRedrive(task event.Redrive, now event.Instant) (found bool) {
	q.inRedriveOrder(task, now, func(*index.Message) bool {
		found = true
		return false
	})
	return found
}

// leftToRedrive reports whether a message that the task covers is in the given state.
func (q *queue) leftToRedrive(task event.Redrive, state event.State) (found bool) {
	q.messages.Scan(0,
		func(s index.Summary) bool { return s.Has(state) },
		func(oldest *index.Message) bool {
			found = oldest.Seq <= lastCovered(task)
			return false
		})
	return found
}

// redriveStatus decides whether a task is over. It runs for as long as a message
// that it covers can come free by itself, and is complete only if none is left.
//
// Format 1 has no status that names what is left. There a task waits for
// unreadable messages too, and completes in spite of failed ones.
func (d *Decision) redriveStatus(q *queue, task event.Redrive) event.RedriveStatus {
	left := func(state event.State) bool { return q.leftToRedrive(task, state) }
	canSayWhy := d.Format() >= event.Format2
	switch {
	case task.Through == 0 && task.Moved == task.Total:
		return event.RedriveCompleted
	case left(event.Pending) || left(event.Delayed) || q.canRedrive(task, d.now):
		return event.RedriveRunning
	case left(event.Unavailable) && canSayWhy:
		return event.RedriveLeftUnreadable
	case left(event.Unavailable) || left(event.Visible): // A FIFO group can be blocked by a later message.
		return event.RedriveRunning
	case left(event.Failed) && canSayWhy:
		return event.RedriveLeftFailed
	}
	return event.RedriveCompleted
}

// StepRedrive sends a step's messages anew and removes the originals. A nil
// payload could not be read, and no payloads at all mean that the disk is full.
func (d *Decision) StepRedrive(step *RedriveStep, payloads [][]byte) {
	q, task := d.state.redriving[step.queue], step.task
	if q == nil || q.redrives[0] != task {
		return
	}
	switch {
	case len(step.Messages) == 0 && task.Error != "":
		d.passOver(q, &task, step)
	case len(step.Messages) == 0:
		task.Status, task.NextAt = d.redriveStatus(q, task), d.now.Add(redrivePause)
	case payloads == nil:
		task.NextAt = d.now.Add(redrivePause)
	default:
		moved, status := d.resend(q, step, payloads)
		task.Status, task.Moved, task.NextAt = status, task.Moved+int64(moved), d.now
		if moved == len(step.Messages) {
			task.After = step.passed
		}
		// After what is likely the last message, the next step only has to end the task.
		if task.PerSecond > 0 && task.Moved != task.Total {
			task.NextAt = d.now.Add(time.Duration(moved) * time.Second / time.Duration(task.PerSecond))
		}
		if status == waitsForKey {
			task.Status, task.NextAt = event.RedriveRunning, max(task.NextAt, d.now.Add(redrivePause))
		}
	}
	d.record(&event.RedriveChanged{QueueID: q.id, Redrive: task})
}

// passOver moves a redrive by error past a step that found nothing to move.
func (d *Decision) passOver(q *queue, task *event.Redrive, step *RedriveStep) {
	task.NextAt = d.now
	switch {
	case step.last && task.Moved < task.Total && q.leftToRedrive(*task, event.Unavailable):
		task.Status = event.RedriveLeftUnreadable
	case step.last:
		task.Status = event.RedriveCompleted
	case step.passed == task.After: // It waits for a message that is pending or delayed.
		task.NextAt = d.now.Add(redrivePause)
	}
	task.After = step.passed
}

// waitsForKey is resend's status when the destination has a message with the same unique key. It is not stored.
const waitsForKey event.RedriveStatus = math.MaxUint8

// resend stops at the first message that cannot move, so that order is kept.
func (d *Decision) resend(q *queue, step *RedriveStep, payloads [][]byte) (moved int, status event.RedriveStatus) {
	seq, start, holders := d.state.lastSeq+1, d.state.nextStart, newHolders{}
	for i, view := range step.Messages {
		_, m := d.find(view.Ref)
		if m == nil {
			return i, event.RedriveRunning
		}
		if payloads[i] == nil {
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Unavailable, At: d.now})
			return i, event.RedriveRunning
		}
		x := cmp.Or(view.Extra, &ExtraView{})
		name := cmp.Or(step.task.Destination, x.OriginName)
		destination := d.state.byName[name]
		if name == "" {
			return i, event.RedriveUnknownOrigin
		} else if destination == nil || destination.draining {
			return i, event.RedriveLostDestination
		}
		key := q.notes.Get(m.Seq).UniqueKey
		if holders.take(destination, key, seq, nil) != 0 {
			return i, waitsForKey
		}
		d.remove(q, event.ByRedrive, m.Seq)
		d.record(&event.Sent{QueueID: destination.id, First: seq, Start: start, Messages: []event.Message{{
			Size: m.Size, Payload: payloads[i], Group: view.Group, AttributeBytes: x.AttributeBytes, TTLSeconds: x.TTLSeconds, Sender: x.Sender,
			Priority: m.Priority(), UniqueKey: key,
		}}})
		seq, start = seq+1, start+m.Size
	}
	return len(step.Messages), event.RedriveRunning
}
