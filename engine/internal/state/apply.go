package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
		s.applyRetentionHeld(e)
	case *event.TimelineChanged:
		s.applyTimeline(e)
	case *event.ProgressSaved:
		s.applyProgress(e.Progress)
	case *event.QueueCreated:
		assert(e.QueueID > s.lastQueue && s.byName[e.Name] == nil, "a queue is created twice")
		s.lastQueue = e.QueueID
		s.addQueue(queueRecord{id: e.QueueID, name: e.Name, createdAt: s.now, modifiedAt: s.now, settings: e.Config})
	default:
		q := s.byID[ev.Target()]
		assert(q != nil, "an event names an unknown queue")
		s.applyToQueue(q, ev)
	}
}

func assert(ok bool, otherwise string) {
	if !ok {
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
	case *event.Purged:
		s.applyPurged(q, e)
	case *event.RedriveChanged:
		s.applyRedrive(q, e.Redrive)
	case *event.ScheduleSet:
		s.setSchedule(q, e.Schedule)
	case *event.ScheduleAdvanced:
		s.applyAdvanced(q, e)
	case *event.ScheduleDeleted:
		s.deleteSchedule(q, e.Name)
	case *event.SubscriptionSet:
		s.setSubscription(q, e.Subscription)
	case *event.SubscriptionDeleted:
		s.deleteSubscription(q, q.subscriptions.get(e.Name))
	case *event.ReplayAdvanced:
		s.applyReplayAdvanced(q, e)
	case *event.Sent:
		s.applySent(q, e)
	case *event.RecordsRestored:
		s.applyRecords(q, e)
	case *event.Leased:
		s.applyLeased(q, e)
	case *event.Claimed:
		s.addClaim(q, e.Claim)
	case *event.Extended:
		for _, seq := range e.Seqs {
			s.setLifetime(q, q.messages.EditExtra(seq), e.TTLSeconds)
		}
	case *event.DeadLettered:
		s.applyDeadLettered(q, e)
	case *event.Renewed:
		q.messages.Edit(e.Seq).At = e.Until
		s.sweepBy(q, e.Until)
	case *event.Matured:
		for _, seq := range e.Seqs {
			s.mature(q, q.messages.Edit(seq))
		}
	case *event.Changed:
		s.applyChanged(q, e)
	case *event.Removed:
		s.applyRemoved(q, e)
	case *event.KeyRemembered:
		for _, run := range e.Answer {
			s.addKey(q, e.Idempotency, index.KeyRecord{Key: e.Key, Until: e.Until, Run: run, Fingerprint: e.Fingerprint})
		}
	case *event.KeysForgotten:
		s.keys -= q.keyCount()
		q.dedup.Forget(e.Through)
		q.idempotency.Forget(e.Through)
		q.claims.Forget(e.Through)
		q.groupBuckets.Forget(e.Through)
		s.keys += q.keyCount()
	default:
		panic(fmt.Sprintf("state: no rule applies %T", ev))
	}
	s.cleanUpIfEmpty(q)
}

// cleanUpIfEmpty forgets where an empty queue's dead letters came from and, if the
// queue is draining, has the next sweep delete it.
func (s *State) cleanUpIfEmpty(q *queue) {
	if q.gauges.Total == 0 {
		q.origins = nil
		if q.draining {
			s.sweepBy(q, s.now)
		}
	}
}

func (q *queue) drained() bool { return q.draining && q.gauges.Total == 0 }

func (q *queue) keyCount() int {
	return q.dedup.Len() + q.idempotency.Len() + q.claims.Len() + q.groupBuckets.Len()
}

func (s *State) applySent(q *queue, e *event.Sent) {
	assert(e.First == s.lastSeq+1 && e.Start == s.nextStart, "a send does not follow the one before")
	kept := e.Fanout == nil || !e.Fanout.Unkept
	for i := range e.Messages {
		s.lastSeq++
		if kept {
			s.store(q, &e.Messages[i], s.nextStart, 0)
		}
		s.nextStart += e.Messages[i].Size
	}
	if e.Fanout == nil || !e.Fanout.Replayed {
		s.noteStored(q, len(e.Messages))
	}
	if e.Fanout != nil {
		s.applyFanout(q, e)
	}
}

// store adds the spool's latest message to a queue. Back is as in index.Extra.
func (s *State) store(q *queue, sent *event.Message, start, back uint32) {
	m := index.Message{CreatedAt: s.now, EpochByte: uint8(s.epoch()), State: event.Visible, At: s.dueAt(sent)}
	m.PayloadRef = event.PayloadRef{Seq: s.lastSeq, Start: start, Size: sent.Size}
	if m.At > s.now {
		m.State, m.Delay = event.Delayed, index.DelayOf(m.At-s.now)
		s.sweepBy(q, m.At)
	}
	s.addMessage(q, &m, sent.Group, sent.Priority)
	if sent.UniqueKey != "" {
		s.setNote(q, &m, index.Note{UniqueKey: sent.UniqueKey})
	}
	if sent.AttributeBytes != 0 || sent.TTLSeconds != 0 || sent.Sender != 0 {
		extra := q.messages.EditExtra(m.Seq)
		extra.AttributeBytes, extra.Sender, extra.Back, extra.Form = sent.AttributeBytes, sent.Sender, back, sent.Form
		if event.IsHidden(q.name) { // A notification tells of the lifetime, and is not bound by it.
			extra.TTLSeconds = sent.TTLSeconds
		} else {
			s.setLifetime(q, extra, sent.TTLSeconds)
		}
	}
}

// noteStored follows the stores of one event in a queue.
func (s *State) noteStored(q *queue, messages int) {
	s.sweepBy(q, s.expiry(q, s.now, event.Never))
	s.countAdded(q, messages)
}

// dueAt returns when a message that is sent now becomes visible.
func (s *State) dueAt(sent *event.Message) event.Instant {
	if sent.DeliverAt != 0 {
		return max(s.now, s.timeline.Stamp(sent.DeliverAt))
	}
	return s.now + event.Instant(sent.DelayMillis)*1000
}

func (s *State) setLifetime(q *queue, extra *index.Extra, seconds uint32) {
	if seconds != 0 {
		extra.TTLSeconds, extra.ExpiresAt = seconds, s.now.Add(time.Duration(seconds)*time.Second)
		s.sweepBy(q, extra.ExpiresAt)
	}
}

// addMessage indexes a message. On a FIFO queue, those with no group share the group "",
// and one that is moved or replayed there loses its priority.
func (s *State) addMessage(q *queue, m *index.Message, group string, priority uint8) {
	if q.settings.FIFO {
		priority = 0
	}
	m.SetLane(index.NoGroup, priority)
	if group != "" || q.settings.FIFO {
		if q.groups == nil {
			q.groups = index.NewGroups(q.settings.FIFO)
		}
		m.SetLane(q.groups.Intern(group), priority)
		q.groups.Add(m)
	} else if isDisplaced(m) {
		q.displaced++
	}
	q.messages.Insert(m)
	q.gauges.add(m, +1)
	s.gauges.add(m, +1)
}

func (g *Gauges) add(m *index.Message, sign int64) {
	g.ByState[m.State] += sign
	g.Total += sign
	g.Bytes += sign * int64(m.Size)
}

// mature ends a message's delay. Its tokens stay good.
func (s *State) mature(q *queue, m *index.Message) {
	before := *m
	m.State = event.Visible
	s.reindex(q, &before, m)
}

// transition puts a message in a state under a new version, which makes its leases and handles stale.
func (s *State) transition(q *queue, m *index.Message, to event.State, at event.Instant) {
	before := *m
	m.State, m.At, m.Version, m.EpochByte = to, at, m.Version+1, uint8(s.epoch())
	s.reindex(q, &before, m)
}

// reindex brings the gauges and the order of delivery up to date with a change to a message.
func (s *State) reindex(q *queue, before, m *index.Message) {
	q.gauges.ByState[before.State]--
	s.gauges.ByState[before.State]--
	q.gauges.ByState[m.State]++
	s.gauges.ByState[m.State]++
	if q.notes != nil && (before.State == event.Failed || m.State == event.Failed) {
		s.setNote(q, m, q.notes.Get(m.Seq)) // It gives up its unique key, or takes it back.
	}
	if m.Group() != index.NoGroup {
		q.groups.Change(before, m)
		q.markIfLate(m)
		return
	}
	if isDisplaced(before) {
		q.displaced--
	}
	if isDisplaced(m) {
		q.displaced++
	}
}

// markIfLate makes a newcomer wait until its FIFO group has none in flight. A group
// is in send order, so the newcomer may stand ahead of messages that a receiver has,
// and would otherwise be given to a second receiver at once.
func (q *queue) markIfLate(m *index.Message) {
	if m.Group() != index.NoGroup && m.State == event.Visible && q.messages.Extra(m.Seq).Newcomer {
		q.groups.MarkLate(m)
	}
}

func (s *State) applyLeased(q *queue, e *event.Leased) {
	for _, seq := range e.Seqs {
		m := q.messages.Edit(seq)
		assert(m.State == event.Visible, "a message is leased that is not visible")
		s.transition(q, m, event.Pending, e.Until)
		if q.settings.GroupRateLimit.Interval > 0 {
			s.spendGroupToken(q, m)
		}
		if e.HasVisibilityTimeout {
			x := q.messages.EditExtra(seq)
			x.HasVisibilityTimeout, x.Newcomer, x.Claim = true, false, e.Claim
			x.Receives, x.ReceiveEpochByte = x.Receives+1, uint8(s.epoch())
			x.ReceivedAt, x.FirstReceivedAt = s.now, cmp.Or(x.FirstReceivedAt, s.now)
		} else if x := q.messages.Extra(seq); x.HasVisibilityTimeout || x.Newcomer {
			x = q.messages.EditExtra(seq)
			x.HasVisibilityTimeout, x.Newcomer, x.Claim = false, false, 0
		}
	}
	q.bucket = e.Bucket
	s.sweepBy(q, e.Until)
}

// setExtra gives a message that has just been added its Extra.
func (q *queue) setExtra(m *index.Message, x index.Extra) {
	*q.messages.EditExtra(m.Seq) = x
	q.markIfLate(m)
}

// numberOrigin returns the Extra.Origin of the dead letters from a queue, which it adds if it is new.
func (q *queue) numberOrigin(name string) uint32 {
	if !slices.Contains(q.origins, name) {
		q.origins = append(q.origins, name)
	}
	return uint32(1 + slices.Index(q.origins, name))
}

func (s *State) applyDeadLettered(q *queue, e *event.DeadLettered) {
	from := s.byID[e.From]
	assert(from != nil && from != q, "dead letters come from no other queue")
	s.countGivenUp(from, e.Seqs, true)
	origin := q.numberOrigin(from.name)
	for _, seq := range e.Seqs {
		x, group := *from.messages.Extra(seq), from.groups.Names().Of(from.messages.Get(seq).Group())
		note := from.notes.Get(seq)
		m := s.removeMessage(from, seq)
		m.State, m.At, m.Version, m.EpochByte = event.Visible, s.now, m.Version+1, uint8(s.epoch())
		if e.Restamp {
			m.CreatedAt, m.Delay = s.now, 0
		}
		x.HasVisibilityTimeout, x.Newcomer, x.Claim, x.Origin = false, true, 0, origin
		s.addMessage(q, &m, group, m.Priority())
		s.setNote(q, &m, note)
		q.setExtra(&m, x)
	}
	s.sweepBy(q, s.now) // They may be past this queue's retention.
	s.count(from, event.ByDeadLetter, event.Failed, int64(len(e.Seqs)))
	s.countAdded(q, len(e.Seqs))
	s.cleanUpIfEmpty(from)
}

func (s *State) applyChanged(q *queue, e *event.Changed) {
	for _, seq := range e.Seqs {
		if e.Late {
			q.messages.EditExtra(seq).Newcomer = true
		}
		m := q.messages.Edit(seq)
		s.transition(q, m, e.To, e.At)
		if e.Error != "" {
			s.setLastError(q, m, e.Error)
		}
		if e.CountRetry {
			m.Retries++
		} else if e.ResetRetries {
			m.Retries = 0
		}
		if e.Cause == event.ByVisibilityChange {
			q.messages.EditExtra(seq).Claim = 0
		}
	}
	if e.To == event.Delayed || e.To == event.Pending {
		s.sweepBy(q, e.At)
	}
	s.count(q, e.Cause, e.To, int64(len(e.Seqs)))
}

func (s *State) applyRemoved(q *queue, e *event.Removed) {
	if e.Cause != event.ByAck && event.IsHidden(q.name) {
		s.countGivenUp(q, e.Seqs, false)
	}
	for _, seq := range e.Seqs {
		s.removeMessage(q, seq)
	}
	s.count(q, e.Cause, event.Absent, int64(len(e.Seqs)))
}

func (s *State) removeMessage(q *queue, seq event.Seq) index.Message {
	m := q.messages.Remove(seq)
	if q.notes != nil {
		s.setNote(q, &m, index.Note{})
	}
	if m.Group() != index.NoGroup {
		q.groups.Remove(&m)
		if q.groups.Len() == 0 {
			q.groups = nil
		}
	} else if isDisplaced(&m) {
		q.displaced--
	}
	q.gauges.add(&m, -1)
	s.gauges.add(&m, -1)
	return m
}

// countAdded, like count, leaves a topic's own messages out of the spool's counters. Their copies are in.
func (s *State) countAdded(q *queue, messages int) {
	q.counters.Added += int64(messages)
	if !q.isTopic() {
		s.counters.Added += int64(messages)
	}
}

func (s *State) count(q *queue, cause event.Cause, to event.State, messages int64) {
	q.counters.count(cause, to, messages)
	if !q.isTopic() {
		s.counters.count(cause, to, messages)
	}
}

func (c *Counters) count(cause event.Cause, to event.State, n int64) {
	switch cause {
	case event.ByAck:
		c.Acked += n
	case event.ByDiscard, event.ByPurge, event.ByRedrive, event.ByDeadLetter, event.ByGivingUp:
		c.Discarded += n
	case event.ByRetention:
		c.Expired += n
	case event.ByNack, event.ByLeaseTimeout:
		c.Nacked += n
	case event.ByRelease:
		c.Released += n
	case event.ByVisibilityChange:
		if to == event.Visible {
			c.Released += n
		}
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
	s.sweepBy(q, forgetAt(record.Until))
}

func (s *State) addClaim(q *queue, claim event.Claim) {
	if q.claims == nil {
		q.claims = index.NewExpiring[event.ClaimID, event.Claim]()
	}
	s.keys -= q.claims.Len()
	q.claims.Set(claim.ID, claim, claim.Until)
	s.keys += q.claims.Len()
	s.sweepBy(q, forgetAt(claim.Until))
}
