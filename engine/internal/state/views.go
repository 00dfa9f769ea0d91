package state

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// A view is a copy that the caller may keep. Its times are by the wall clock, ready
// to be shown, and must not be compared with stamps in the state: see event.Timeline.

// Stats describe a queue or a spool at one time.
type Stats struct {
	Gauges
	Counters
	StartedAt, SampledAt event.Instant
	OldestVisibleAt      event.Instant
}

// QueueView is a copy of what is known of a queue.
type QueueView struct {
	Name, UID  string
	Draining   bool
	Config     event.Config
	ModifiedAt event.Instant
	Retention  time.Duration
	Stats      Stats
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
	Age       time.Duration
	// Attempts counts its deliveries through every API, the one under way included.
	Attempts uint32
	Retries  uint16
	State    event.State
	Priority uint8
	// Note may be nil if the message has none.
	Note *Note
	// Extra is nil if the message has none.
	Extra *ExtraView
}

// Message returns what would send the message anew, with the payload that has been read for it.
func (view *MessageView) Message(payload []byte) event.Message {
	m := event.Message{Size: view.Payload.Size, Payload: payload, Group: view.Group, Priority: view.Priority}
	if x := view.Extra; x != nil {
		m.AttributeBytes, m.TTLSeconds, m.Sender, m.Form = x.AttributeBytes, x.TTLSeconds, x.Sender, x.Form
	}
	return m
}

// Record returns what an undo gives back to the message.
func (view *MessageView) Record() (record event.Record) {
	if view.Note != nil {
		record.LastError = view.Note.LastError
	}
	if x := view.Extra; x != nil && x.OriginName != "" {
		record.Origin, record.Retries, record.Receives = x.OriginName, view.Retries, x.Receives
	}
	return record
}

// Note is a message's unique key and last error.
type Note = index.Note

// ExtraView is a copy of a message's Extra.
type ExtraView struct {
	index.Extra
	OriginName string
}

func (d *Decision) viewQueue(q *queue) QueueView {
	return QueueView{
		Name:       q.name,
		UID:        d.state.uid(q),
		Draining:   q.draining,
		Config:     q.settings,
		ModifiedAt: d.Wall(q.modifiedAt),
		Retention:  d.state.retention(q),
		Stats:      Stats{q.gauges, q.counters, d.Wall(q.createdAt), d.Wall(d.now), d.Wall(q.messages.Summary().VisibleSince)},
	}
}

func (d *Decision) viewMessage(q *queue, m *index.Message) MessageView {
	extra, lifeEnd, payload := q.viewExtra(m.Seq), event.Never, m.PayloadRef
	if extra != nil {
		payload = extra.PayloadOf(m)
		lifeEnd = cmp.Or(extra.ExpiresAt, event.Never)
		extra.FirstReceivedAt = d.Wall(extra.FirstReceivedAt)
	}
	return MessageView{
		Extra:     extra,
		Note:      q.viewNote(m.Seq),
		Priority:  m.Priority(),
		Ref:       q.ref(m),
		ID:        d.state.IDOf(m.Seq),
		Payload:   payload,
		Group:     q.groups.Names().Of(m.Group()),
		CreatedAt: d.Wall(m.CreatedAt),
		At:        d.Wall(m.At),
		ExpiresAt: d.Wall(d.state.expiry(q, m.FirstVisibleAt(), lifeEnd)),
		Age:       d.state.timeline.Age(m.CreatedAt, d.now),
		Attempts:  uint32(q.attempts(m)),
		Retries:   m.Retries,
		State:     m.State,
	}
}

func (q *queue) viewNote(seq event.Seq) *index.Note {
	if q.notes == nil {
		return nil
	}
	return new(q.notes.Get(seq))
}

func (q *queue) viewExtra(seq event.Seq) *ExtraView {
	if !q.messages.HasExtras() {
		return nil
	}
	view := &ExtraView{Extra: *q.messages.Extra(seq)}
	if view.Origin != 0 {
		view.OriginName = q.origins[view.Origin-1]
	}
	return view
}

// Spool describes the whole spool.
func (d *Decision) Spool() (stats Stats, queues int) {
	d.NeedEveryQueue()
	if d.mustWait {
		return Stats{}, 0
	}
	s, oldest := d.state, event.Never
	for _, q := range s.timers {
		if q.gauges.ByState[event.Visible] > 0 && !q.isTopic() {
			oldest = min(oldest, q.messages.Summary().VisibleSince)
		}
	}
	return Stats{s.ShownGauges(), s.counters, d.Wall(s.createdAt), d.Wall(d.now), d.Wall(oldest)}, s.names.Len()
}

// Queue describes a queue.
func (d *Decision) Queue(name string) (QueueView, error) {
	q, err := d.queue(name)
	if err != nil {
		return QueueView{}, err
	}
	return d.viewQueue(q), nil
}

// QueueNames yields, in byte order, the names that follow after and start with
// prefix. If deadLettersTo is not empty, they are only those whose dead letters go to
// that queue. It stays valid, on any goroutine, while the state changes.
func (d *Decision) QueueNames(after, prefix, deadLettersTo string) iter.Seq[string] {
	keys, lead := d.state.names, ""
	if deadLettersTo != "" {
		keys, lead = d.state.sources, deadLettersTo+"\x00"
	}
	keys = keys.Clone()
	return func(yield func(string) bool) {
		keys.Ascend(lead+max(after+"\x00", prefix), func(key string) bool {
			return strings.HasPrefix(key, lead+prefix) && yield(key[len(lead):])
		})
	}
}

// Filter picks messages.
type Filter struct {
	// States is empty for all of them.
	States []event.State
	// NotFrom, unless it is 0, leaves out that sender's.
	NotFrom uint64
	After   event.Seq
	Limit   int
}

func (f *Filter) takes(state event.State, sender uint64) bool {
	return (len(f.States) == 0 || slices.Contains(f.States, state)) && (f.NotFrom == 0 || sender != f.NotFrom)
}

// Messages lists a queue's messages in send order.
func (d *Decision) Messages(name string, filter Filter) (page []MessageView, err error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, err
	}
	q.messages.Scan(filter.After,
		func(s index.Summary) bool {
			return (len(filter.States) == 0 || slices.ContainsFunc(filter.States, s.Has)) && !s.AllFrom(filter.NotFrom)
		},
		func(m *index.Message) bool {
			page = append(page, d.viewMessage(q, m))
			return len(page) < filter.Limit
		})
	return page, nil
}

// present returns those of the messages that the queue has, in order and once each.
func (q *queue) present(seqs []event.Seq) []event.Seq {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(seqs))), func(seq event.Seq) bool { return q.messages.Get(seq) == nil })
}

// Lookup describes those of the given messages that a queue has.
func (d *Decision) Lookup(name string, seqs []event.Seq) (found []MessageView, err error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, err
	}
	for _, seq := range q.present(seqs) {
		found = append(found, d.viewMessage(q, q.messages.Get(seq)))
	}
	return found, nil
}

// Ends describes a queue's first and last message, if it has any.
func (d *Decision) Ends(name string) ([]MessageView, error) {
	q, err := d.queue(name)
	if err != nil || q.gauges.Total == 0 {
		return nil, err
	}
	first, last := q.messages.Ends()
	return []MessageView{d.viewMessage(q, first), d.viewMessage(q, last)}, nil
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

// SeqOf returns 0, which is no message's, for an id that was never issued.
func (d *Decision) SeqOf(id ID) event.Seq {
	if seq := event.Seq(id.Seq); seq != 0 && d.IDOf(seq) == id {
		return seq
	}
	return 0
}
