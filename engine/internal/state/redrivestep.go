package state

import (
	"cmp"
	"math"
	"time"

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

// RedriveStep is the messages that a task moves next.
type RedriveStep struct {
	queue    event.QueueID
	task     event.Redrive
	Messages []MessageView
	Bytes    int64
	// In a redrive by error, the step covers the messages up to passed, and last is set if none follows.
	passed event.Seq
	last   bool
	// duplicates counts the messages that were passed over because the destination
	// holds their unique keys, and lastDuplicate is the last of them.
	duplicates    int
	lastDuplicate event.Seq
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
		if int64(len(step.Messages)) == limit || step.Bytes >= redriveStepBytes || step.duplicates == sweepStep {
			return false
		}
		if !q.keepsOrderIn(step.task) && d.wouldBeDuplicate(q, step.task, m) {
			step.duplicates, step.lastDuplicate = step.duplicates+1, m.Seq
			return true
		}
		step.Messages, step.Bytes = append(step.Messages, d.viewMessage(q, m)), step.Bytes+int64(m.Size)
		return true
	}
	if step.task.Error == "" {
		q.inRedriveOrder(step.task, take)
		return step
	}
	// A redrive by error takes its messages in send order, the failed and delayed ones too.
	step.passed, step.last = q.scanErrors(step.task.After, step.task.Error, func(m *index.Message) bool {
		if m.Seq > step.task.Through || m.State == event.Unavailable {
			return true
		}
		return m.State != event.Pending && take(m)
	})
	step.last = step.last || step.passed >= step.task.Through
	return step
}

// keepsOrderIn reports whether a task moves each group's messages in order, and so can pass none over.
func (q *queue) keepsOrderIn(task event.Redrive) bool { return q.settings.FIFO && task.Error == "" }

// wouldBeDuplicate reports whether the queue that a message would move to holds its unique key.
func (d *Decision) wouldBeDuplicate(q *queue, task event.Redrive, m *index.Message) bool {
	key := q.notes.Get(m.Seq).UniqueKey
	if key == "" {
		return false
	}
	destination := d.state.byName[q.destinationOf(task, m)]
	return destination != nil && destination.notes.Holder(key, nil) != 0
}

// destinationOf returns the name of the queue that a task moves a message to, or "" if there is none.
func (q *queue) destinationOf(task event.Redrive, m *index.Message) string {
	origin := q.messages.Extra(m.Seq).Origin
	if task.Destination != "" || origin == 0 {
		return task.Destination
	}
	return q.origins[origin-1]
}

// lastCovered returns the last message that a task may move.
func lastCovered(task event.Redrive) event.Seq { return cmp.Or(task.Through, maxNumber) }

// inRedriveOrder passes the messages that a task can move now to take, until it returns false.
func (q *queue) inRedriveOrder(task event.Redrive, take func(*index.Message) bool) {
	last := lastCovered(task)
	if q.settings.FIFO && q.groups != nil {
		q.groups.Unpark(event.Never) // No cap on deliveries binds a move.
		q.inFIFOOrder(func(yield func(index.Rank, int) bool) {
			q.groups.Ready(func(rank index.Rank) bool { return yield(rank, math.MaxInt) })
		}, last, take)
		return
	}
	q.messages.Scan(task.After,
		func(s index.Summary) bool { return s.Has(event.Visible) },
		func(m *index.Message) bool { return m.Seq <= last && take(m) })
}

// canRedrive reports whether a task can move some message now.
func (q *queue) canRedrive(task event.Redrive) (found bool) {
	q.inRedriveOrder(task, func(*index.Message) bool {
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
	case left(event.Pending) || left(event.Delayed) || q.canRedrive(task):
		return event.RedriveRunning
	case task.Left != event.RedriveRunning:
		return task.Left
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
	if step.duplicates > 0 && task.Error != "" {
		task.Left = event.RedriveLeftDuplicates
	}
	switch {
	case len(step.Messages) == 0 && task.Error != "":
		d.passOver(q, &task, step)
	case len(step.Messages) == 0 && step.duplicates > 0 && !q.leftToRedrive(task, event.Pending) && !q.leftToRedrive(task, event.Delayed):
		task.Left, task.After, task.NextAt = event.RedriveLeftDuplicates, step.lastDuplicate, d.now
	case len(step.Messages) == 0:
		task.Status, task.NextAt = d.redriveStatus(q, task), d.now.Add(redrivePause)
	case payloads == nil:
		task.NextAt = d.now.Add(redrivePause)
	default:
		whole := d.resend(q, &task, step.Messages, payloads)
		if whole && task.Error != "" {
			task.After = step.passed
		}
		task.NextAt = d.now
		// After what is likely the last message, the next step only has to end the task.
		if task.PerSecond > 0 && task.Moved != task.Total {
			task.NextAt = d.now.Add(time.Duration(task.Moved-step.task.Moved) * time.Second / time.Duration(task.PerSecond))
		}
	}
	d.record(&event.RedriveChanged{QueueID: q.id, Redrive: task})
}

// passOver moves a redrive by error past a step that found nothing to move.
func (d *Decision) passOver(q *queue, task *event.Redrive, step *RedriveStep) {
	task.NextAt = d.now
	switch {
	case step.last && task.Left != event.RedriveRunning:
		task.Status = task.Left
	case step.last && task.Moved < task.Total && q.leftToRedrive(*task, event.Unavailable):
		task.Status = event.RedriveLeftUnreadable
	case step.last:
		task.Status = event.RedriveCompleted
	case step.passed == task.After: // It waits for a message that is pending.
		task.NextAt = d.now.Add(redrivePause)
	}
	task.After = step.passed
}

// resend moves messages, counts them in the task, and reports whether it has dealt
// with them all. It stops at the first that cannot move, so that order is kept.
func (d *Decision) resend(q *queue, task *event.Redrive, messages []MessageView, payloads [][]byte) (whole bool) {
	seq, start, holders := d.state.lastSeq+1, d.state.nextStart, newHolders{}
	for i, view := range messages {
		_, m := d.find(view.Ref)
		switch {
		case m == nil:
			return false
		case payloads[i] == nil && m.State == event.Failed: // Were it made unavailable, a repair would have it run again.
			task.Left = event.RedriveLeftUnreadable
			continue
		case payloads[i] == nil:
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Unavailable, At: d.now})
			return false
		}
		name, key := q.destinationOf(*task, m), q.notes.Get(m.Seq).UniqueKey
		destination := d.state.byName[name]
		switch {
		case name == "":
			task.Status = event.RedriveUnknownOrigin
			return false
		case destination == nil || destination.draining:
			task.Status = event.RedriveLostDestination
			return false
		case holders.take(destination, key, seq, nil) != 0:
			if q.keepsOrderIn(*task) {
				task.Status = event.RedriveLeftDuplicates
			}
			return false
		}
		moved := view.Message(payloads[i])
		moved.UniqueKey = key
		d.remove(q, event.ByRedrive, m.Seq)
		d.record(&event.Sent{QueueID: destination.id, First: seq, Start: start, Messages: []event.Message{moved}})
		seq, start, task.Moved = seq+1, start+m.Size, task.Moved+1
	}
	return true
}
