package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Repairer applies the events that follow a damaged stretch of the log. Apply
// would panic on them, as they may name queues and messages that it never saw.
//
// It keeps track only of which queues and messages exist. It skips deliveries and
// retries, which may depend on lost events; without them a message is at worst
// delivered again.
type Repairer struct {
	*State
	// Blank is the config of a queue whose creation is lost.
	Blank event.Config
	// Note is told of each loss that is found.
	Note func(format string, args ...any)
}

// Begin starts the first epoch, if the event that did so is lost.
func (r Repairer) Begin() {
	if r.epoch() == 0 {
		r.Apply(&event.EpochStarted{Epoch: 1})
	}
}

// Repair applies as much of the next event as is safe.
func (r Repairer) Repair(ev event.Event) {
	switch e := ev.(type) {
	case *event.Stamped:
		r.now = max(r.now, e.At)
	case *event.EpochStarted:
		if e.Epoch > r.epoch() {
			r.Apply(e)
		}
	case *event.QueueCreated:
		r.create(e.QueueID, e.Name, e.Config)
	case *event.QueueUpdated:
		e.Config.FIFO = r.need(e.QueueID, e.Config).settings.FIFO
		r.Apply(e)
	case *event.RetentionHeld, *event.TimelineChanged, *event.ProgressSaved:
		r.Apply(e)
	case *event.QueueDeleted:
		if r.byID[e.QueueID] != nil {
			r.Apply(e)
		}
	case *event.Purged:
		if q := r.byID[e.QueueID]; q != nil && e.KeepPending {
			r.Note("a purge of queue %s is undone, as the leases that it spared are not known", q.name)
		} else if q != nil {
			r.Apply(e)
		}
	case *event.ScheduleSet:
		r.need(e.QueueID, r.Blank)
		r.Apply(e)
	case *event.ScheduleAdvanced:
		r.applyIfScheduled(e, e.Name)
	case *event.ScheduleDeleted:
		r.applyIfScheduled(e, e.Name)
	case *event.SubscriptionSet:
		if r.byID[e.QueueID] != nil {
			r.Apply(e)
		} else {
			r.Note("a subscription is lost, with the topic or the queue that it was to")
		}
	case *event.SubscriptionDeleted:
		r.applyIfSubscribed(e, e.Name)
	case *event.ReplayAdvanced:
		r.applyIfSubscribed(e, e.Name)
	case *event.Extended:
		e.Seqs = r.stored(e.QueueID, e.Seqs)
		if len(e.Seqs) > 0 {
			r.Apply(e)
		}
	case *event.RecordsRestored:
		q := r.byID[e.QueueID]
		e.Messages = slices.DeleteFunc(e.Messages, func(m event.RestoredRecord) bool { return q == nil || q.messages.Get(m.Seq) == nil })
		if len(e.Messages) > 0 {
			r.Apply(e)
		}
	case *event.Changed:
		r.repairRecovery(e)
	case *event.Sent:
		r.repairSent(e)
	case *event.Removed:
		e.Seqs = r.stored(e.QueueID, e.Seqs)
		if len(e.Seqs) > 0 {
			r.Apply(e)
		}
	case *event.DeadLettered:
		e.Seqs = r.stored(e.From, e.Seqs)
		if len(e.Seqs) > 0 {
			r.need(e.QueueID, r.Blank)
			r.Apply(e)
		}
	}
}

func (r Repairer) applyIfScheduled(ev event.Event, name string) {
	if q := r.byID[ev.Target()]; q != nil && q.schedule(name) != nil {
		r.Apply(ev)
	}
}

func (r Repairer) applyIfSubscribed(ev event.Event, name string) {
	if q := r.byID[ev.Target()]; q != nil && q.subscriptions.get(name) != nil {
		r.Apply(ev)
	}
}

func (r Repairer) create(id event.QueueID, name string, config event.Config) {
	if r.byID[id] != nil {
		return
	}
	if old := r.byName[name]; old != nil { // Its deletion is among what is lost.
		r.removeQueue(old)
	}
	r.lastQueue = max(r.lastQueue, id)
	r.addQueue(queueRecord{id: id, name: name, createdAt: r.now, modifiedAt: r.now, settings: config})
}

// need returns a queue, and makes it under a new name if its creation is lost.
func (r Repairer) need(id event.QueueID, config event.Config) *queue {
	if r.byID[id] == nil {
		name := fmt.Sprintf("salvaged-%d", id)
		for r.byName[name] != nil {
			name += "_"
		}
		r.Note("the name of a queue is lost, and it is now %s", name)
		r.create(id, name, config)
	}
	return r.byID[id]
}

func (r Repairer) repairSent(e *event.Sent) {
	if e.First <= r.lastSeq {
		return
	} else if e.First > r.lastSeq+1 {
		r.Note("dropped %s, for lack of a sound entry", r.span(r.lastSeq+1, e.First-1))
	}
	r.need(e.QueueID, r.Blank)
	for _, route := range e.Routes() {
		if route.Queue != 0 {
			r.need(route.Queue, r.Blank)
		}
	}
	r.lastSeq, r.nextStart = e.First-1, e.Start
	r.Apply(e)
}

// repairRecovery applies a change only if it recovers failed messages. Every other
// change is made up for by a timer, but a failed message would stay failed.
func (r Repairer) repairRecovery(e *event.Changed) {
	e.Seqs = slices.DeleteFunc(r.stored(e.QueueID, e.Seqs), func(seq event.Seq) bool {
		return e.Cause != event.ByRecover || r.byID[e.QueueID].messages.Get(seq).State != event.Failed
	})
	if len(e.Seqs) > 0 {
		r.Apply(e)
	}
}

func (r Repairer) span(first, last event.Seq) string {
	if first == last {
		return "message " + r.IDOf(first).String()
	}
	return fmt.Sprintf("the %d messages %s to %s", last-first+1, r.IDOf(first), r.IDOf(last))
}

func (r Repairer) stored(id event.QueueID, seqs []event.Seq) []event.Seq {
	q := r.byID[id]
	return slices.DeleteFunc(seqs, func(seq event.Seq) bool { return q == nil || q.messages.Get(seq) == nil })
}

// Drop removes the messages whose payloads are lost.
func (r Repairer) Drop(lost map[event.Seq]bool) {
	for _, id := range slices.Sorted(maps.Keys(r.byID)) {
		var seqs []event.Seq
		q := r.byID[id]
		q.messages.Scan(0, func(index.Summary) bool { return true }, func(message *index.Message) bool {
			if lost[q.messages.Extra(message.Seq).PayloadOf(message).Seq] {
				seqs = append(seqs, message.Seq)
			}
			return true
		})
		for from, to := 0, 1; from < len(seqs); from, to = to, to+1 {
			for to < len(seqs) && seqs[to] == seqs[to-1]+1 {
				to++
			}
			r.Note("dropped %s of queue %s, for lack of a sound payload", r.span(seqs[from], seqs[to-1]), q.name)
		}
		r.Apply(&event.Removed{QueueID: id, Seqs: seqs, Cause: event.ByDiscard})
	}
}
