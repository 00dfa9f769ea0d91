package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Mender is Apply for events that come after some which are lost. It follows
// only which queues and messages there are: a lease or a retry may rest on one
// that is lost, and without them a message is at worst delivered again.
type Mender struct {
	*State
	// Blank is the config of a queue whose creation is lost.
	Blank event.Config
	// Note hears of each loss that comes to light.
	Note func(format string, args ...any)
}

// Begin gives an epoch to a state that has lost even its first.
func (m Mender) Begin() {
	if m.epoch() == 0 {
		m.Apply(&event.EpochStarted{Epoch: 1})
	}
}

// Mend takes in the next event.
func (m Mender) Mend(ev event.Event) {
	switch e := ev.(type) {
	case *event.Stamped:
		m.now = max(m.now, e.At)
	case *event.EpochStarted:
		if e.Epoch > m.epoch() {
			m.Apply(e)
		}
	case *event.QueueCreated:
		m.create(e.QueueID, e.Name, e.Config)
	case *event.QueueUpdated:
		e.Config.FIFO = m.need(e.QueueID, e.Config).settings.FIFO
		m.Apply(e)
	case *event.RetentionHeld, *event.TimelineChanged:
		m.Apply(e)
	case *event.QueueDeleted:
		if m.byID[e.QueueID] != nil {
			m.Apply(e)
		}
	case *event.Purged:
		if q := m.byID[e.QueueID]; q != nil && e.KeepPending {
			m.Note("a purge of queue %s is undone, as the leases that it spared are not known", q.name)
		} else if q != nil {
			m.Apply(e)
		}
	case *event.Extended:
		e.Seqs = m.stored(e.QueueID, e.Seqs)
		if len(e.Seqs) > 0 {
			m.Apply(e)
		}
	case *event.Changed:
		m.mendRecovery(e)
	case *event.Sent:
		m.mendSent(e)
	case *event.Removed:
		e.Seqs = m.stored(e.QueueID, e.Seqs)
		if len(e.Seqs) > 0 {
			m.Apply(e)
		}
	case *event.DeadLettered:
		e.Seqs = m.stored(e.From, e.Seqs)
		if len(e.Seqs) > 0 {
			m.need(e.QueueID, m.Blank)
			m.Apply(e)
		}
	}
}

func (m Mender) create(id event.QueueID, name string, config event.Config) {
	if m.byID[id] != nil {
		return
	}
	if old := m.byName[name]; old != nil { // Its deletion is among what is lost.
		m.removeQueue(old)
	}
	m.lastQueue = max(m.lastQueue, id)
	m.addQueue(queueRecord{id: id, name: name, createdAt: m.now, modifiedAt: m.now, settings: config})
}

func (m Mender) need(id event.QueueID, config event.Config) *queue {
	if m.byID[id] == nil {
		name := fmt.Sprintf("salvaged-%d", id)
		for m.byName[name] != nil {
			name += "_"
		}
		m.Note("the name of a queue is lost, and it is now %s", name)
		m.create(id, name, config)
	}
	return m.byID[id]
}

func (m Mender) mendSent(e *event.Sent) {
	if e.First <= m.lastSeq {
		return
	} else if e.First > m.lastSeq+1 {
		m.Note("dropped %s, for lack of a sound entry", m.span(m.lastSeq+1, e.First-1))
	}
	m.need(e.QueueID, m.Blank)
	m.lastSeq, m.nextStart = e.First-1, e.Start
	m.Apply(e)
}

// mendRecovery is the one change of state that no timer would make up for.
func (m Mender) mendRecovery(e *event.Changed) {
	e.Seqs = slices.DeleteFunc(m.stored(e.QueueID, e.Seqs), func(seq event.Seq) bool {
		return e.Cause != event.ByRecover || m.byID[e.QueueID].messages.Get(seq).State != event.Failed
	})
	if len(e.Seqs) > 0 {
		m.Apply(e)
	}
}

func (m Mender) span(first, last event.Seq) string {
	if first == last {
		return "message " + m.IDOf(first).String()
	}
	return fmt.Sprintf("the %d messages %s to %s", last-first+1, m.IDOf(first), m.IDOf(last))
}

func (m Mender) stored(id event.QueueID, seqs []event.Seq) []event.Seq {
	q := m.byID[id]
	return slices.DeleteFunc(seqs, func(seq event.Seq) bool { return q == nil || q.messages.Get(seq) == nil })
}

// Drop removes the messages whose payloads are lost.
func (m Mender) Drop(lost map[event.Seq]bool) {
	for _, id := range slices.Sorted(maps.Keys(m.byID)) {
		var seqs []event.Seq
		q := m.byID[id]
		q.messages.Scan(0, func(index.Summary) bool { return true }, func(message *index.Message) bool {
			if lost[message.Seq] {
				seqs = append(seqs, message.Seq)
			}
			return true
		})
		for from, to := 0, 1; from < len(seqs); from, to = to, to+1 {
			for to < len(seqs) && seqs[to] == seqs[to-1]+1 {
				to++
			}
			m.Note("dropped %s of queue %s, for lack of a sound payload", m.span(seqs[from], seqs[to-1]), q.name)
		}
		m.Apply(&event.Removed{QueueID: id, Seqs: seqs, Cause: event.ByDiscard})
	}
}
