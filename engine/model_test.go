package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// model is a spool written the obvious way, with no thought for speed. Its
// commands return what the engine should: a refusal's kind, or a result as text.
type model struct {
	now     time.Time
	lastSeq uint64
	cap     int
	queues  map[string]*modelQueue
}

type modelQueue struct {
	settings engine.Settings
	draining bool
	messages []*modelMessage
	dedup    map[string]modelAnswer
	once     map[string]modelAnswer
	counts   engine.Stats
	buckets  map[string]modelBucket
}

// modelBucket is a group's tokens, as of a time.
type modelBucket struct {
	tokens int
	at     time.Time
}

type modelAnswer struct {
	text  string
	until time.Time
	// request is the messages that were sent under an idempotency key.
	request string
}

type modelMessage struct {
	modelToken
	payload, group          string
	state                   engine.State
	retries, priority       int
	uniqueKey, lastError    string
	firstVisibleAt, untilAt time.Time
	visibleSince            time.Time
	// late is set if it was recovered while its FIFO group had messages in flight.
	late bool
}

// modelToken is a message as it stood at one turn.
type modelToken struct {
	seq  uint64
	turn int
}

func (m *model) clone() *model {
	copied := *m
	copied.queues = map[string]*modelQueue{}
	for name, q := range m.queues {
		c := *q
		c.dedup, c.once, c.messages = maps.Clone(q.dedup), maps.Clone(q.once), nil
		c.buckets = maps.Clone(q.buckets)
		for _, message := range q.messages {
			c.messages = append(c.messages, new(*message))
		}
		copied.queues[name] = &c
	}
	return &copied
}

func (m *model) create(name string, settings engine.Settings) string {
	if q := m.queues[name]; q != nil && q.draining {
		return string(fault.QueueDraining)
	} else if q != nil {
		return string(fault.QueueExists)
	}
	m.queues[name] = &modelQueue{settings: settings, dedup: map[string]modelAnswer{}, once: map[string]modelAnswer{}, buckets: map[string]modelBucket{}}
	return ""
}

func (m *model) withQueue(name string, command func(*modelQueue) string) string {
	if q := m.queues[name]; q != nil {
		return command(q)
	}
	return string(fault.QueueNotFound)
}

func (m *model) stored() (count int) {
	for _, q := range m.queues {
		count += len(q.messages)
	}
	return count
}

// send leaves the model half changed when it refuses, so it runs on a clone first.
func (m *model) send(name, key string, messages []engine.Message) string {
	return m.atomically(func(m *model) (string, bool) {
		q, before := m.queues[name], m.lastSeq
		switch {
		case q != nil && q.once[key].until.After(m.now) && q.once[key].request != fmt.Sprint(messages):
			return string(fault.KeyReused), false
		case q != nil && q.once[key].until.After(m.now):
			return "repeat" + q.once[key].text, false
		}
		ids, refusal := m.trySend(name, messages)
		outcome := strings.Join(ids, "")
		if refusal == "" && key != "" {
			q.once[key] = modelAnswer{text: outcome, until: m.now.Add(5 * time.Minute), request: fmt.Sprint(messages)}
		}
		return m.withinCap(before, outcome, refusal)
	})
}

func (m *model) atomically(command func(*model) (outcome string, done bool)) string {
	outcome, done := command(m.clone())
	if done {
		command(m)
	}
	return outcome
}

func (m *model) withinCap(before uint64, outcome string, refusal fault.Kind) (string, bool) {
	if refusal == "" && m.lastSeq > before && m.stored() > m.cap {
		refusal = fault.MessageLimit
	}
	return cmp.Or(string(refusal), outcome), refusal == ""
}

// commit is also AckAndSend, which differs only in refusing a known dedup key.
func (m *model) commit(acks []modelToken, sends []engine.Outgoing, refuseDedup bool) string {
	return m.atomically(func(m *model) (string, bool) {
		for _, token := range acks {
			if stale := m.withMessage(token, ackInModel); stale != "" {
				return stale, false
			}
		}
		ids, before := make([]string, len(sends)), m.lastSeq
		for first, out := range sends {
			if ids[first] != "" {
				continue
			}
			var messages []engine.Message
			var places []int
			for place, other := range sends {
				if other.Queue == out.Queue {
					messages, places = append(messages, other.Message), append(places, place)
				}
			}
			known := m.queues[out.Queue] != nil && m.queues[out.Queue].dedup[out.DedupKey].until.After(m.now)
			stored, refusal := m.trySend(out.Queue, messages)
			if refusal == "" && known && refuseDedup {
				refusal = fault.DedupClaimed
			}
			if refusal != "" {
				return string(refusal), false
			}
			for i, place := range places {
				ids[place] = stored[i]
			}
		}
		return m.withinCap(before, strings.Join(ids, ""), "")
	})
}

func ackInModel(q *modelQueue, message *modelMessage) string {
	return q.remove(message, &q.counts.AckedTotal)
}

func (m *model) trySend(name string, messages []engine.Message) (ids []string, refusal fault.Kind) {
	q := m.queues[name]
	switch {
	case q == nil:
		return nil, fault.QueueNotFound
	case q.draining:
		return nil, fault.QueueDraining
	case q.settings.FIFO && slices.ContainsFunc(messages, func(message engine.Message) bool { return message.Priority != 0 }):
		return nil, fault.Invalid
	}
	for _, message := range messages {
		switch first, holder := q.dedup[message.DedupKey], q.holder(message.UniqueKey); {
		case message.DedupKey != "" && q.settings.DedupWindow == 0:
			return nil, fault.DedupDisabled
		case first.until.After(m.now):
			ids = append(ids, first.text+"d")
		case holder != nil:
			ids = append(ids, fmt.Sprint(" ", holder.seq, "d"))
		default:
			ids = append(ids, m.store(q, message))
		}
	}
	return ids, ""
}

func (q *modelQueue) holder(key string) *modelMessage {
	for _, message := range q.messages {
		if key != "" && message.uniqueKey == key && message.state != engine.Failed {
			return message
		}
	}
	return nil
}

// bucket earns a group's tokens one by one.
func (q *modelQueue) bucket(group string, now time.Time) modelBucket {
	limit := q.settings.GroupRateLimit
	bucket, known := q.buckets[group]
	for known && bucket.tokens < limit.Burst && !bucket.at.Add(limit.Interval).After(now) {
		bucket = modelBucket{bucket.tokens + 1, bucket.at.Add(limit.Interval)}
	}
	if !known || bucket.tokens == limit.Burst {
		return modelBucket{limit.Burst, now}
	}
	return bucket
}

// isHeldBack reports whether a pause, a cap or a rate limit keeps a message from being delivered.
func (q *modelQueue) isHeldBack(message *modelMessage, now time.Time) bool {
	inQueue, inGroup := 0, 0
	for _, other := range q.messages {
		if other.state == engine.Pending {
			inQueue++
			if other.group == message.group {
				inGroup++
			}
		}
	}
	s, grouped := q.settings, message.group != "" || q.settings.FIFO
	return s.Paused || (s.MaxPending > 0 && inQueue >= s.MaxPending) ||
		(grouped && s.MaxPendingPerGroup > 0 && inGroup >= s.MaxPendingPerGroup) ||
		(grouped && s.GroupRateLimit.Burst > 0 && q.bucket(message.group, now).tokens == 0)
}

func (m *model) store(q *modelQueue, message engine.Message) (id string) {
	m.lastSeq++
	q.counts.AddedTotal++
	id = fmt.Sprint(" ", m.lastSeq)
	if message.DedupKey != "" {
		q.dedup[message.DedupKey] = modelAnswer{text: id, until: m.now.Add(q.settings.DedupWindow)}
	}
	due := m.now.Add(message.Delay)
	if message.DeliverAt.After(due) {
		due = message.DeliverAt
	}
	q.messages = append(q.messages, &modelMessage{
		modelToken: modelToken{seq: m.lastSeq}, payload: string(message.Payload), group: message.Group,
		state: engine.Delayed, firstVisibleAt: due, untilAt: due, priority: message.Priority, uniqueKey: message.UniqueKey,
	})
	return id
}

func (m *model) leaseEnd(q *modelQueue) time.Time {
	if q.settings.LeaseTimeout == 0 {
		return time.Time{}
	}
	return m.now.Add(q.settings.LeaseTimeout)
}

func (m *model) receive(q *modelQueue, count int) (outcome string) {
	var batch []*modelMessage
	for range count {
		next := q.next(batch, m.now)
		if next == nil {
			break
		}
		next.become(engine.Pending, m.leaseEnd(q))
		next.late = false
		bucket := q.bucket(next.group, m.now)
		q.buckets[next.group] = modelBucket{max(0, bucket.tokens-1), bucket.at}
		batch, outcome = append(batch, next), outcome+fmt.Sprint(next.seq, next.payload, next.retries)
	}
	return outcome
}

func (q *modelQueue) next(batch []*modelMessage, now time.Time) (best *modelMessage) {
	fewest := len(q.messages)
	for _, candidate := range q.messages {
		inFlight, blocked := 0, candidate.late && q.hasInFlight(candidate.group, batch)
		for _, other := range q.messages {
			if other.group == candidate.group {
				blocked = blocked || (other.seq < candidate.seq && other.state != engine.Failed && !slices.Contains(batch, other))
				if other.state == engine.Pending && other.group != "" {
					inFlight++
				}
			}
		}
		switch {
		case candidate.state != engine.Visible || (q.settings.FIFO && blocked) || q.isHeldBack(candidate, now):
		case best != nil && candidate.priority < best.priority:
		case q.settings.FIFO && len(batch) > 0 && batch[len(batch)-1].group == candidate.group:
			return candidate
		case q.settings.FIFO && (best == nil || candidate.waitedLonger(best)):
			best = candidate
		case !q.settings.FIFO && (best == nil || candidate.priority > best.priority || inFlight < fewest || (inFlight == fewest && candidate.waitedLonger(best))):
			best, fewest = candidate, inFlight
		}
	}
	return best
}

func (q *modelQueue) hasInFlight(group string, except []*modelMessage) bool {
	return slices.ContainsFunc(q.messages, func(message *modelMessage) bool {
		return message.group == group && message.state == engine.Pending && !slices.Contains(except, message)
	})
}

func (message *modelMessage) waitedLonger(other *modelMessage) bool {
	if message.visibleSince.Equal(other.visibleSince) {
		return message.turn < other.turn
	}
	return message.visibleSince.Before(other.visibleSince)
}

func (message *modelMessage) comeBack(at time.Time) {
	message.become(engine.Visible, time.Time{})
	message.visibleSince = at
}

func (message *modelMessage) become(state engine.State, until time.Time) {
	message.state, message.untilAt = state, until
	message.turn++
}

func (m *model) withMessage(token modelToken, command func(*modelQueue, *modelMessage) string) string {
	for _, q := range m.queues {
		for _, message := range q.messages {
			if message.modelToken == token {
				return command(q, message)
			}
		}
	}
	return string(fault.StaleToken)
}

func (q *modelQueue) remove(message *modelMessage, counter *int64) string {
	q.messages = slices.DeleteFunc(slices.Clone(q.messages), func(other *modelMessage) bool { return other == message })
	*counter++
	return ""
}

func (q *modelQueue) nack(message *modelMessage, at time.Time) string {
	q.counts.NackedTotal++
	if message.retries >= q.settings.MaxRetries {
		return q.fail(message)
	}
	message.retries++
	message.comeBack(at)
	return ""
}

func (q *modelQueue) fail(message *modelMessage) string {
	q.counts.FailedTotal++
	message.become(engine.Failed, time.Time{})
	return ""
}

// settle lets every timer that is due act.
func (m *model) settle() {
	for name, q := range m.queues {
		for _, message := range q.messages {
			switch due := !message.untilAt.IsZero() && !message.untilAt.After(m.now); {
			case q.settings.Retention > 0 && !message.firstVisibleAt.Add(q.settings.Retention).After(m.now):
				q.remove(message, &q.counts.ExpiredTotal)
			case due && message.state == engine.Delayed:
				message.state, message.visibleSince, message.untilAt = engine.Visible, message.untilAt, time.Time{}
			case due:
				q.nack(message, message.untilAt)
			}
		}
		if q.draining && len(q.messages) == 0 {
			delete(m.queues, name)
		}
	}
}

func (m *model) restart() {
	for _, q := range m.queues {
		for _, message := range q.messages {
			if message.state == engine.Pending && message.untilAt.IsZero() {
				message.comeBack(m.now)
			}
		}
	}
}

// describe is in the form of describeEngine.
func (m *model) describe() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(m.queues)) {
		q := m.queues[name]
		stats := q.counts
		gauges := map[engine.State]*int64{engine.Delayed: &stats.Delayed, engine.Visible: &stats.Visible, engine.Pending: &stats.Pending, engine.Failed: &stats.Failed}
		for _, message := range q.messages {
			stats.Total, stats.DataBytes = stats.Total+1, stats.DataBytes+int64(len(message.payload))
			*gauges[message.state]++
			lines = append(lines, fmt.Sprintln(message.seq, message.state, message.retries, message.group, message.untilAt, message.payload,
				message.priority, message.uniqueKey, message.lastError))
		}
		lines = append(lines, fmt.Sprintf("%s %v %v %+v", name, q.draining, q.settings, stats))
	}
	return lines
}
