package engine_test

import (
	"fmt"
	"maps"
	"slices"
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
	retries                 int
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
	m.queues[name] = &modelQueue{settings: settings, dedup: map[string]modelAnswer{}, once: map[string]modelAnswer{}}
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
func (m *model) send(name, key string, messages []engine.Message, leaving int) (outcome string, stored bool) {
	if outcome, stored = m.clone().trySend(name, key, messages, leaving); stored {
		m.trySend(name, key, messages, leaving)
	}
	return outcome, stored
}

func (m *model) trySend(name, key string, messages []engine.Message, leaving int) (outcome string, stored bool) {
	q, before := m.queues[name], m.lastSeq
	switch {
	case q == nil:
		return string(fault.QueueNotFound), false
	case q.once[key].until.After(m.now) && q.once[key].request != fmt.Sprint(messages):
		return string(fault.KeyReused), false
	case q.once[key].until.After(m.now):
		return "repeat" + q.once[key].text, false
	case q.draining:
		return string(fault.QueueDraining), false
	}
	for _, message := range messages {
		if message.DedupKey != "" && q.settings.DedupWindow == 0 {
			return string(fault.DedupDisabled), false
		}
		if first := q.dedup[message.DedupKey]; first.until.After(m.now) {
			if leaving > 0 {
				return string(fault.DedupClaimed), false
			}
			outcome += first.text + "d"
			continue
		}
		outcome += m.store(q, message)
	}
	if m.lastSeq > before && m.stored()-leaving > m.cap {
		return string(fault.MessageLimit), false
	}
	if key != "" {
		q.once[key] = modelAnswer{text: outcome, until: m.now.Add(5 * time.Minute), request: fmt.Sprint(messages)}
	}
	return outcome, true
}

func (m *model) store(q *modelQueue, message engine.Message) (id string) {
	m.lastSeq++
	q.counts.AddedTotal++
	id = fmt.Sprint(" ", m.lastSeq)
	if message.DedupKey != "" {
		q.dedup[message.DedupKey] = modelAnswer{text: id, until: m.now.Add(q.settings.DedupWindow)}
	}
	due := m.now.Add(message.Delay)
	q.messages = append(q.messages, &modelMessage{
		modelToken: modelToken{seq: m.lastSeq}, payload: string(message.Payload), group: message.Group,
		state: engine.Delayed, firstVisibleAt: due, untilAt: due,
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
		next := q.next(batch)
		if next == nil {
			break
		}
		next.become(engine.Pending, m.leaseEnd(q))
		next.late = false
		batch, outcome = append(batch, next), outcome+fmt.Sprint(next.seq, next.payload, next.retries)
	}
	return outcome
}

func (q *modelQueue) next(batch []*modelMessage) (best *modelMessage) {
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
		case candidate.state != engine.Visible || (q.settings.FIFO && blocked):
		case q.settings.FIFO && len(batch) > 0 && batch[len(batch)-1].group == candidate.group:
			return candidate
		case q.settings.FIFO && (best == nil || candidate.waitedLonger(best)):
			best = candidate
		case !q.settings.FIFO && (best == nil || inFlight < fewest || (inFlight == fewest && candidate.waitedLonger(best))):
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
			lines = append(lines, fmt.Sprintln(message.seq, message.state, message.retries, message.group, message.untilAt, message.payload))
		}
		lines = append(lines, fmt.Sprintf("%s %v %v %+v", name, q.draining, q.settings, stats))
	}
	return lines
}
