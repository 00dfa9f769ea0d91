package state

import (
	"iter"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Stats describe a queue or a spool at one time.
type Stats struct {
	Gauges
	Counters
	StartedAt, SampledAt event.Instant
	OldestVisibleAt      event.Instant
}

// QueueView is a copy of what is known of a queue.
type QueueView struct {
	Name, UID string
	Draining  bool
	Settings  event.Settings
	Retention time.Duration
	Stats     Stats
}

// MessageView is a copy of what is known of a message.
type MessageView struct {
	Ref       Ref
	ID        ID
	Payload   event.PayloadRef
	Group     string
	CreatedAt event.Instant
	At        event.Instant
	ExpiresAt event.Instant
	Retries   uint16
	State     event.State
}

func (d *Decision) viewQueue(q *queue) QueueView {
	return QueueView{
		Name:      q.name,
		UID:       d.state.uid(q),
		Draining:  q.draining,
		Settings:  q.settings,
		Retention: d.state.retention(q),
		Stats:     Stats{q.gauges, q.counters, q.createdAt, d.now, q.messages.Summary().VisibleSince},
	}
}

func (d *Decision) viewMessage(q *queue, m *index.Message) MessageView {
	return MessageView{
		Ref:       q.ref(m),
		ID:        d.state.IDOf(m.Seq),
		Payload:   m.PayloadRef,
		Group:     q.groups.Names().Of(m.Group),
		CreatedAt: m.CreatedAt,
		At:        m.At,
		ExpiresAt: d.state.expiry(q, m.FirstVisibleAt()),
		Retries:   m.Retries,
		State:     m.State,
	}
}

// Spool describes the whole spool.
func (d *Decision) Spool() (stats Stats, queues int) {
	s, oldest := d.state, event.Never
	for _, q := range s.timers {
		if q.gauges.ByState[event.Visible] > 0 {
			oldest = min(oldest, q.messages.Summary().VisibleSince)
		}
	}
	return Stats{s.gauges, s.counters, s.createdAt, d.now, oldest}, len(s.byID)
}

// Queue describes a queue.
func (d *Decision) Queue(name string) (QueueView, error) {
	q, err := d.queue(name)
	if err != nil {
		return QueueView{}, err
	}
	return d.viewQueue(q), nil
}

// QueueNames yields the names after a given one as they stand now, in byte
// order. It stays valid, on any goroutine, while the state changes.
func (d *Decision) QueueNames(after string) iter.Seq[string] {
	names := d.state.names.Copy()
	return func(yield func(string) bool) { names.Ascend(after+"\x00", yield) }
}

// Messages lists up to limit of a queue's messages after a given one, in send
// order. With Absent for a state it lists them all.
func (d *Decision) Messages(name string, state event.State, after event.Seq, limit int) (page []MessageView, err error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, err
	}
	q.messages.Scan(after,
		func(s index.Summary) bool { return state == event.Absent || s.Has(state) },
		func(m *index.Message) bool {
			page = append(page, d.viewMessage(q, m))
			return len(page) < limit
		})
	return page, nil
}

// Inspect describes the message of a handle.
func (d *Decision) Inspect(handle Ref) (MessageView, error) {
	q, m, err := d.handled(handle)
	if err != nil {
		return MessageView{}, err
	}
	return d.viewMessage(q, m), nil
}

// QueuesWithUnavailable names the queues that hold an unavailable message.
func (d *Decision) QueuesWithUnavailable() (names []string) {
	for _, q := range d.state.timers {
		if q.gauges.ByState[event.Unavailable] > 0 {
			names = append(names, q.name)
		}
	}
	return names
}

// IDOf returns the id of a message in a Receipt.
func (d *Decision) IDOf(seq event.Seq) ID { return d.state.IDOf(seq) }
