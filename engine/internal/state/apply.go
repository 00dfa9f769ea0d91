package state

import (
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Apply makes an event part of the state. It panics on one that cannot follow
// the events before it, so that a bug stops here and not on a replica.
func (s *State) Apply(ev event.Event) {
	switch e := ev.(type) {
	case *event.Stamped:
		assert(e.At >= s.now, "a stamp goes backwards")
		s.now = e.At
	case *event.EpochStarted:
		assert(e.Epoch > s.epoch(), "an epoch does not rise")
		if len(s.epochs) == 0 {
			s.createdAt = s.now
		}
		s.identity, s.epochs = e.Identity, append(s.epochs, epoch{number: e.Epoch, after: s.lastSeq})
	case *event.RetentionHeld:
		s.heldUntil = e.Until
	case *event.QueueCreated:
		assert(e.QueueID > s.lastQueue && s.byName[e.Name] == nil, "a queue is created twice")
		s.lastQueue = e.QueueID
		s.addQueue(queueRecord{id: e.QueueID, name: e.Name, createdAt: s.now, settings: e.Settings})
	default:
		q := s.byID[ev.Target()]
		assert(q != nil, "an event names an unknown queue")
		s.applyToQueue(q, ev)
	}
}

func assert(holds bool, otherwise string) {
	if !holds {
		panic("state: " + otherwise)
	}
}

func (s *State) applyToQueue(q *queue, ev event.Event) {
	switch e := ev.(type) {
	case *event.QueueUpdated:
		s.applyUpdated(q, e)
	case *event.QueueDraining:
		q.draining = true
	case *event.QueueDeleted:
		s.removeQueue(q)
		return
	case *event.Sent:
		s.applySent(q, e)
	case *event.Leased:
		for _, seq := range e.Seqs {
			m := q.messages.Edit(seq)
			assert(m.State == event.Visible, "a message is leased that is not visible")
			s.takeTurn(q, m, event.Pending, e.Until)
		}
		q.bucket = e.Bucket
		s.wakeBy(q, e.Until)
	case *event.Renewed:
		q.messages.Edit(e.Seq).At = e.Until
		s.wakeBy(q, e.Until)
	case *event.Matured:
		for _, seq := range e.Seqs {
			s.setState(q, q.messages.Edit(seq), event.Visible)
		}
	case *event.Changed:
		s.applyChanged(q, e)
	case *event.Removed:
		s.applyRemoved(q, e)
	case *event.KeyRemembered:
		for _, run := range e.Answer {
			s.addKey(q, e.Idempotency, index.KeyRecord{Key: e.Key, Until: e.Until, Run: run})
		}
	case *event.KeysForgotten:
		s.keys -= q.keyCount()
		q.dedup.Forget(e.Through)
		q.idempotency.Forget(e.Through)
		s.keys += q.keyCount()
	default:
		panic(fmt.Sprintf("state: no rule applies %T", ev))
	}
	if q.drained() {
		s.wakeBy(q, s.now)
	}
}

func (q *queue) drained() bool { return q.draining && q.gauges.Total == 0 }
func (q *queue) keyCount() int { return q.dedup.Len() + q.idempotency.Len() }

func (s *State) addQueue(record queueRecord) *queue {
	q := &queue{queueRecord: record, dueAt: event.Never}
	s.byID[q.id], s.byName[q.name] = q, q
	s.names.Insert(q.name)
	s.timers.add(q)
	return q
}

func (s *State) removeQueue(q *queue) {
	delete(s.byID, q.id)
	delete(s.byName, q.name)
	s.names.Delete(q.name)
	s.timers.remove(q)
	s.keys -= q.keyCount()
	s.gauges.Total -= q.gauges.Total
	s.gauges.Bytes -= q.gauges.Bytes
	for state, count := range q.gauges.ByState {
		s.gauges.ByState[state] -= count
	}
}

func (s *State) applyUpdated(q *queue, e *event.QueueUpdated) {
	q.settings = e.Settings
	if e.ForgetDedupKeys {
		s.keys -= q.dedup.Len()
		q.dedup = index.Keys{}
	}
	if e.RefillBucket {
		q.bucket = event.Bucket{}
	}
	s.wakeBy(q, s.now) // Retention may have shrunk.
}

func (s *State) applySent(q *queue, e *event.Sent) {
	assert(e.First == s.lastSeq+1 && e.Start == s.nextStart, "a send does not follow the one before")
	m := index.Message{CreatedAt: s.now, Era: uint8(s.epoch())}
	for i := range e.Messages {
		sent := &e.Messages[i]
		s.lastSeq++
		m.PayloadRef = event.PayloadRef{Seq: s.lastSeq, Start: s.nextStart, Size: sent.Size}
		s.nextStart += sent.Size
		m.DelayMillis, m.State = sent.DelayMillis, event.Visible
		if m.At = m.FirstVisibleAt(); sent.DelayMillis > 0 {
			m.State = event.Delayed
			s.wakeBy(q, m.At)
		}
		s.addMessage(q, &m, sent.Group)
	}
	s.wakeBy(q, s.expiry(q, s.now))
	q.counters.Added += int64(len(e.Messages))
	s.counters.Added += int64(len(e.Messages))
}

// addMessage gives a FIFO queue's ungrouped messages one group between them.
func (s *State) addMessage(q *queue, m *index.Message, group string) {
	m.Group = index.NoGroup
	if group != "" || q.settings.FIFO {
		if q.groups == nil {
			q.groups = index.NewGroups(q.settings.FIFO)
		}
		m.Group = q.groups.Intern(group)
		q.groups.Move(m.Group, m.Seq, event.Absent, m.State)
	}
	q.messages.Append(m)
	q.gauges.add(m, +1)
	s.gauges.add(m, +1)
}

func (g *Gauges) add(m *index.Message, sign int64) {
	g.ByState[m.State] += sign
	g.Total += sign
	g.Bytes += sign * int64(m.Size)
}

func (s *State) setState(q *queue, m *index.Message, to event.State) {
	if m.Group != index.NoGroup {
		q.groups.Move(m.Group, m.Seq, m.State, to)
	}
	q.gauges.ByState[m.State]--
	s.gauges.ByState[m.State]--
	q.gauges.ByState[to]++
	s.gauges.ByState[to]++
	m.State = to
}

// takeTurn is a change of state that makes the message's tokens stale.
func (s *State) takeTurn(q *queue, m *index.Message, to event.State, at event.Instant) {
	s.setState(q, m, to)
	m.At, m.Turn, m.Era = at, m.Turn+1, uint8(s.epoch())
}

func (s *State) applyChanged(q *queue, e *event.Changed) {
	for _, seq := range e.Seqs {
		m := q.messages.Edit(seq)
		s.takeTurn(q, m, e.To, e.At)
		if e.CountRetry {
			m.Retries++
		} else if e.ResetRetries {
			m.Retries = 0
		}
	}
	if e.To == event.Delayed {
		s.wakeBy(q, e.At)
	}
	q.counters.count(e.Cause, e.To, len(e.Seqs))
	s.counters.count(e.Cause, e.To, len(e.Seqs))
}

func (s *State) applyRemoved(q *queue, e *event.Removed) {
	for _, seq := range e.Seqs {
		m := q.messages.Remove(seq)
		if m.Group != index.NoGroup {
			q.groups.Move(m.Group, seq, m.State, event.Absent)
		}
		q.gauges.add(&m, -1)
		s.gauges.add(&m, -1)
	}
	if q.groups != nil && q.groups.Len() == 0 {
		q.groups = nil
	}
	q.counters.count(e.Cause, event.Absent, len(e.Seqs))
	s.counters.count(e.Cause, event.Absent, len(e.Seqs))
}

func (c *Counters) count(cause event.Cause, to event.State, messages int) {
	n := int64(messages)
	switch cause {
	case event.ByAck:
		c.Acked += n
	case event.ByDiscard:
		c.Discarded += n
	case event.ByRetention:
		c.Expired += n
	case event.ByNack, event.ByLeaseTimeout:
		c.Nacked += n
	case event.ByRelease:
		c.Released += n
	}
	if to == event.Failed {
		c.Failed += n
	}
}

func (s *State) addKey(q *queue, idempotency bool, record index.KeyRecord) {
	if idempotency {
		q.idempotency.Add(record)
	} else {
		q.dedup.Add(record)
	}
	s.keys++
	s.wakeBy(q, forgetAt(record.Until))
}
