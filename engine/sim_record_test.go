package engine_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

// outcome is what a client was told of a change.
type outcome int

const (
	inDoubt outcome = iota
	confirmed
	refused
)

// span is a call, by the simulation's time.
type span struct {
	began, ended time.Duration
	outcome      outcome
}

// tracked is all that clients were told of one message. Its payload starts with its number.
type tracked struct {
	number     int
	queue      string
	message    engine.Message
	key        string
	send       span
	id         engine.ID
	deliveries []*handout
}

// handout is one delivery. Its lease runs by the spool's stamps.
type handout struct {
	receive     *span
	place       int
	from, until time.Time
	retries     int
	// ack and giveBack are nil unless the client has tried.
	ack, giveBack *span
}

// listing is a read of all the ids in the work queue.
type listing struct {
	span
	ids []engine.ID
}

// record is what the clients of one spool were told.
type record struct {
	spool    string
	messages []*tracked
	listings []listing
	// answers are the ids that sends were given, by their dedup or idempotency key.
	answers map[string][]engine.ID
	// reusedKeys are those that a send was refused for, as another message had them.
	reusedKeys []string
	// events are all that history has told, and readings the stretches that it told them in.
	events   map[engine.Position]engine.Event
	readings []reading
	// replayAfter is the entry after which messages were sent again from history, or 0.
	replayAfter uint64
	// replicated is set if the spool has settled on several replicas, and nobody has asked for one since.
	replicated bool
	// lastStored is when the send began that was acknowledged last.
	lastStored time.Duration
	// historyWasOff excuses gaps.
	historyWasOff bool
	violations    []string
}

func (r *record) violate(format string, args ...any) {
	r.violations = append(r.violations, "spool "+r.spool+": "+fmt.Sprintf(format, args...))
}

func (r *record) track(queue string, size int) *tracked {
	m := &tracked{number: len(r.messages), queue: queue}
	m.message.Payload = append(fmt.Appendf(nil, "%d:", m.number), bulky(m.number, size).Payload...)
	r.messages = append(r.messages, m)
	return m
}

func (r *record) delivered(queue string, id engine.ID, payload []byte, h *handout) {
	digits, _, _ := bytes.Cut(payload, []byte(":"))
	number, err := strconv.ParseUint(string(digits), 10, 31)
	if err != nil || int(number) >= len(r.messages) || !bytes.Equal(payload, r.messages[number].message.Payload) || r.messages[number].queue != queue {
		r.violate("invented: %s in queue %s has the payload %.20q", id, queue, payload)
		return
	}
	m := r.messages[number]
	m.deliveries = append(m.deliveries, h)
	r.identify(m, id)
}

func (r *record) identify(m *tracked, id engine.ID) {
	if m.id = cmp.Or(m.id, id); m.id != id && m.queue != claimQueue { // A move task gives new ids.
		r.violate("message %d has the ids %s and %s", m.number, m.id, id)
	}
}

// storedBy is the first time that a client knew the message to be stored.
func (m *tracked) storedBy() time.Duration {
	first := worldEnd
	if m.send.outcome == confirmed {
		first = m.send.ended
	}
	for _, h := range m.deliveries {
		first = min(first, h.receive.ended)
	}
	return first
}

// removal returns the earliest time at which the message can have gone, and that by which it must have.
func (m *tracked) removal() (earliest, latest time.Duration) {
	earliest, latest = worldEnd, worldEnd
	for _, h := range m.deliveries {
		if h.ack != nil && h.ack.outcome != refused {
			earliest = min(earliest, h.ack.began)
		}
		if h.ack != nil && h.ack.outcome == confirmed {
			latest = min(latest, h.ack.ended)
		}
	}
	return earliest, latest
}

// check is for when every queue has been emptied.
func (r *record) check() {
	stored := slices.DeleteFunc(slices.Clone(r.messages), func(m *tracked) bool { return m.storedBy() == worldEnd })
	owners := map[engine.ID]*tracked{}
	for _, m := range stored {
		if other := owners[m.id]; other != nil {
			r.violate("messages %d and %d have the id %s", other.number, m.number, m.id)
		}
		owners[m.id] = m
		r.checkLife(m)
		r.checkLeases(m)
		r.checkListings(m)
	}
	r.checkKeys(stored)
	r.checkOrder(stored)
	r.checkEvents(owners)
}

func (r *record) checkLife(m *tracked) {
	if m.send.outcome == refused {
		r.violate("a refusal changed something: message %d was refused at %s, and delivered", m.number, m.send.ended)
	}
	earliest, latest := m.removal()
	if earliest == worldEnd {
		r.violate("lost: message %d (%s in %s) was stored by %s, and never acked\n%s", m.number, m.id, m.queue, m.storedBy(), r.account(m))
	}
	for _, h := range m.deliveries {
		if h.receive.began > latest {
			r.violate("returned: message %d (%s) was acked by %s, and delivered at %s", m.number, m.id, latest, h.receive.ended)
		}
		if due := epoch.Add(m.send.began + m.message.Delay - maxSkew); h.from.Before(due) {
			r.violate("early: message %d (%s) was delivered %s before its delay was over", m.number, m.id, due.Sub(h.from))
		}
	}
}

// account is all that is known of a message, for whoever looks into a violation.
func (r *record) account(m *tracked) string {
	text := fmt.Sprintf("send %+v\n", m.send)
	for _, h := range m.deliveries {
		text += fmt.Sprintf("receive %+v, ack %+v, nack %+v\n", h.receive, h.ack, h.giveBack)
	}
	for _, position := range slices.SortedFunc(maps.Keys(r.events), comparePositions) {
		if e := r.events[position]; e.ID == m.id {
			text += fmt.Sprintf("%s at %s: %s in %s\n", position, e.Time.Sub(epoch), e.Kind, e.Queue)
		}
	}
	return text
}

func (r *record) checkLeases(m *tracked) {
	slices.SortStableFunc(m.deliveries, func(a, b *handout) int { return a.from.Compare(b.from) })
	for i := 1; i < len(m.deliveries); i++ {
		earlier, later := m.deliveries[i-1], m.deliveries[i]
		givenBack := earlier.giveBack != nil && earlier.giveBack.outcome != refused && earlier.giveBack.began < later.receive.ended
		switch {
		case earlier.ack != nil && earlier.ack.outcome == confirmed:
			r.violate("returned: message %d (%s) was leased again after the lease that acked it", m.number, m.id)
		case later.from.Before(earlier.until) && !givenBack:
			r.violate("two live leases: message %d (%s) was delivered at %s and at %s", m.number, m.id, earlier.receive.ended, later.receive.ended)
		case m.queue == workQueue && later.retries <= earlier.retries:
			r.violate("message %d (%s) had %d retries, and then %d", m.number, m.id, earlier.retries, later.retries)
		}
	}
}

func (r *record) checkListings(m *tracked) {
	if m.queue != workQueue {
		return
	}
	storedBy := m.storedBy()
	earliest, latest := m.removal()
	for _, l := range r.listings {
		if mustHave, mustLack := storedBy < l.began && l.ended < earliest, latest < l.began; (mustHave || mustLack) && slices.Contains(l.ids, m.id) != mustHave {
			r.violate("stale read: the listing from %s to %s is wrong about message %d (%s), stored by %s and acked by %s", l.began, l.ended, m.number, m.id, storedBy, latest)
			return
		}
	}
}

func (r *record) checkKeys(stored []*tracked) {
	holders := map[string]*tracked{"": nil}
	for _, m := range stored {
		if other := holders[m.key]; other != nil {
			r.violate("duplicate: messages %d and %d have the key %s", other.number, m.number, m.key)
		} else if m.key != "" {
			holders[m.key] = m
		}
	}
	for _, key := range r.reusedKeys {
		if holders[key] == nil || key[0] != 'o' {
			r.violate("a send was refused for the key %q, which is the idempotency key of no message", key)
		}
	}
	for key, ids := range r.answers {
		if holder := holders[key]; holder == nil || slices.ContainsFunc(ids, func(id engine.ID) bool { return id != holder.id }) {
			r.violate("sends with the key %s were answered with %v, which is not the one message that has it", key, ids)
		}
	}
}

func (r *record) checkOrder(stored []*tracked) {
	stored = slices.DeleteFunc(slices.Clone(stored), func(m *tracked) bool { return m.queue != fifoQueue })
	for _, earlier := range stored {
		gone, _ := earlier.removal()
		for _, later := range stored {
			if earlier.message.Group != later.message.Group || earlier.id.Seq >= later.id.Seq {
				continue
			}
			if later.storedBy() < earlier.send.began {
				r.violate("out of order: %s was sent after %s", earlier.id, later.id)
			}
			for _, h := range later.deliveries {
				ahead := func(e *handout) bool { return e.receive == h.receive && e.place < h.place }
				if h.receive.ended < gone && !slices.ContainsFunc(earlier.deliveries, ahead) {
					r.violate("out of order: %s was delivered at %s, ahead of %s", later.id, h.receive.ended, earlier.id)
				}
			}
		}
	}
}
