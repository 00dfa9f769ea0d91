package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Send is a command to store messages, all or none.
type Send struct {
	Queue string
	// Publish, unless it is nil, takes the place of Queue.
	Publish  *Publish
	Messages []event.Message
	// DedupKeys is nil, or has an element for each message, nil if it has no key.
	DedupKeys []*event.Key
	// DedupWindows is nil, or has an element for each message, 0 if the queue's window applies.
	DedupWindows   []time.Duration
	IdempotencyKey *event.Key
	// Fingerprint stands for the messages, if there is an idempotency key.
	Fingerprint uint64
	// Undelayed lists the messages that the queue's delay must leave at 0.
	Undelayed []int
	// These sum up the messages, so that the spool need not go through them while it is locked.
	LongestTTL                   time.Duration
	LargestBody                  int
	LatestDelivery               event.Instant
	HasPriorities, HasUniqueKeys bool
	// Places, unless it is nil, has each message's index in the caller's request.
	Places []int
	// DiskFull says that the node has no room for more payloads.
	DiskFull bool
	// Replay is nil unless the messages come from history.
	Replay *ReplayBatch
	// Joined is memory for the payloads that had to be joined to their attributes. It is reused with the Send.
	Joined []byte
}

// Receipt is the answer to a Send.
type Receipt struct {
	Runs []event.Run
	// Repeat is set if the idempotency key was known, and Runs are the first answer.
	Repeat bool
	// Fresh is the Ref of each message just stored, but for its Seq, which the caller fills in.
	Fresh Ref
}

// Send stores the messages that are not duplicates.
func (d *Decision) Send(send *Send) (Receipt, error) {
	// A retry gets its first answer even if the queue is now draining or full, as that send did happen.
	if key := send.IdempotencyKey; key != nil {
		if q := d.state.lookUp(send); q != nil {
			if answer := q.idempotency.Answer(*key, d.now); answer != nil {
				return q.repeat(*key, send.Fingerprint, answer)
			}
		}
	}
	if send.Replay != nil {
		if err := d.checkBatch(send.Replay); err != nil {
			return Receipt{}, err
		}
	}
	layout := d.newLayout()
	plan, err := d.planSend(send, &layout)
	if err == nil {
		err = d.checkRoom(&layout, send.DiskFull, send.IdempotencyKey != nil)
	}
	if err != nil {
		return Receipt{}, err
	}
	receipt := d.recordSend(&plan, &d.sent)
	d.rememberAnswer(plan.queue, send.IdempotencyKey, send.Fingerprint, plan.runs)
	if send.Replay != nil {
		d.recordBatch(send.Replay, &plan)
	}
	return receipt, nil
}

// repeat answers a request whose idempotency key is known. A key that was
// remembered in format 1 has no fingerprint, and stands for any messages.
func (q *queue) repeat(key event.Key, fingerprint uint64, answer []event.Run) (Receipt, error) {
	first := q.idempotency.Fingerprint(key)
	if first != 0 && first != fingerprint {
		return Receipt{}, q.keyReused()
	}
	return Receipt{Runs: answer, Repeat: true}, nil
}

func (q *queue) keyReused() error {
	return fault.New(fault.KeyReused,
		"this idempotency key was used on %s in the last %d seconds with other messages, so nothing was stored; give each send a key of its own",
		q.title(), seconds(idempotencyWindow))
}

// AckAndSend removes a leased message and stores another, or does neither.
func (d *Decision) AckAndSend(lease Ref, send *Send) (Receipt, error) {
	source, acked, err := d.leased(lease)
	if err != nil {
		return Receipt{}, err
	}
	layout := d.newLayout()
	layout.remove(acked)
	plan, err := d.planSend(send, &layout)
	if err != nil {
		return Receipt{}, err
	}
	if plan.deduplicated {
		holder := d.state.IDOf(plan.runs[0].First).String()
		return Receipt{}, fault.New(fault.DedupClaimed, "message %s holds the dedup key, so nothing was sent or acked", holder).About(holder)
	}
	if err := d.checkRoom(&layout, send.DiskFull, false); err != nil {
		return Receipt{}, err
	}
	d.remove(source, event.ByAck, acked.Seq)
	return d.recordSend(&plan, &d.sent), nil
}

// layout is the spool as it would be after the acks and sends that a command has planned so far.
type layout struct {
	nextSeq   event.Seq
	nextStart uint32
	gauges    Gauges
	leaving   map[event.Seq]bool
	addsKeys  bool
	copies    int
}

func (d *Decision) newLayout() layout {
	return layout{nextSeq: d.state.lastSeq + 1, nextStart: d.state.nextStart, gauges: d.state.gauges}
}

func (l *layout) remove(m *index.Message) {
	if l.leaving == nil {
		l.leaving = map[event.Seq]bool{}
	}
	l.leaving[m.Seq] = true
	l.gauges.add(m, -1)
}

// sendPlan is what a send would store and remember, and its answer.
type sendPlan struct {
	queue *queue
	sent  event.Sent
	keys  []event.KeyRemembered
	runs  []event.Run
	// deduplicated is set if some message has a dedup key that is known.
	deduplicated bool
}

// planSend checks a send, and adds it to the layout.
func (d *Decision) planSend(send *Send, l *layout) (sendPlan, error) {
	q, err := d.target(send)
	if err != nil {
		return sendPlan{}, err
	}
	return d.planSendTo(q, send, l)
}

func (d *Decision) planSendTo(q *queue, send *Send, l *layout) (sendPlan, error) {
	if err := d.checkSend(q, send); err != nil {
		return sendPlan{}, err
	}
	send.delayBy(q.settings.Delay)
	plan := sendPlan{queue: q, sent: event.Sent{QueueID: q.id, First: l.nextSeq, Start: l.nextStart}}
	if send.DedupKeys == nil && !send.HasUniqueKeys {
		plan.sent.Messages, plan.runs = send.Messages, []event.Run{{First: l.nextSeq, Count: uint16(len(send.Messages))}}
	} else if err := d.leaveOutDuplicates(&plan, send, l); err != nil {
		return sendPlan{}, err
	}
	fresh := plan.sent.Messages
	var bytes int64
	for i := range fresh {
		bytes += int64(fresh[i].Size)
	}
	l.nextSeq, l.nextStart = l.nextSeq+event.Seq(len(fresh)), l.nextStart+uint32(bytes)
	if len(fresh) > 0 && (send.Publish != nil || q.subscriptions != nil) {
		if err := d.planFanout(&plan, send, l); err != nil {
			return sendPlan{}, err
		}
	}
	if fanout := plan.sent.Fanout; fanout == nil || !fanout.Unkept {
		l.gauges.Total, l.gauges.Bytes = l.gauges.Total+int64(len(fresh)), l.gauges.Bytes+bytes
	}
	return plan, nil
}

func (d *Decision) checkSend(q *queue, send *Send) error {
	if q.draining {
		return draining(q)
	}
	if send.LatestDelivery != 0 && send.LatestDelivery > d.Wall(d.now).Add(MaxDeliveryLead) {
		return fault.New(fault.Invalid, "the time of delivery (deliverAt) must be at most 366 days ahead (fixed bound, scope: message)")
	}
	if err := q.checkFit(send.LargestBody, send.HasPriorities); err != nil {
		return err
	}
	return d.checkRetentionCap(send.LongestTTL)
}

// checkFit refuses a message that the queue's settings do not allow.
func (q *queue) checkFit(bodyBytes int, hasPriority bool) error {
	if limit := q.settings.MaxMessageBytes; limit != 0 && bodyBytes > limit {
		return fault.New(fault.TooLarge, "%s takes messages of at most %d bytes (its maxMessageBytes, scope: message), not %d", q.title(), limit, bodyBytes)
	}
	if hasPriority && q.settings.FIFO {
		return fault.New(fault.Invalid, "%s is FIFO, so the priority of its messages must be 0", q.title())
	}
	return nil
}

// leaveOutDuplicates fills in the plan of a send that has dedup keys or unique keys.
func (d *Decision) leaveOutDuplicates(plan *sendPlan, send *Send, l *layout) error {
	q, next := plan.queue, l.nextSeq
	inBatch := newBatchKeys(len(send.DedupKeys))
	holders := newHolders{}
	for i := range send.Messages {
		m, key, window := &send.Messages[i], send.dedupKey(i, q), send.dedupWindow(i, q)
		if key != nil {
			if window == 0 {
				return send.refuse(i, fault.New(fault.DedupDisabled, "queue %q takes no dedup key, because its dedup window is 0", q.name))
			}
			original := inBatch.answer(*key)
			if original == nil {
				original = q.dedup.Answer(*key, d.now)
			}
			if original != nil {
				plan.answer(original[0].First, true)
				plan.deduplicated = true
				continue
			}
		}
		if holder := holders.take(q, m.UniqueKey, next, l.leaving); holder != 0 {
			plan.answer(holder, true)
			continue
		}
		if key != nil {
			inBatch.add(q.id, *key, d.now.Add(window), next)
		}
		l.addsKeys = l.addsKeys || key != nil || m.UniqueKey != ""
		if len(plan.sent.Messages) == i { // Nothing is copied until a message has been left out.
			plan.sent.Messages = slices.Clip(send.Messages[:i+1])
		} else {
			plan.sent.Messages = append(plan.sent.Messages, *m)
		}
		plan.answer(next, false)
		next++
	}
	plan.keys = inBatch.events
	return nil
}

// dedupKey returns that of the message at an index, as the queue remembers it, or nil.
func (send *Send) dedupKey(at int, q *queue) *event.Key {
	if send.DedupKeys == nil {
		return nil
	}
	key := send.DedupKeys[at]
	if key != nil && q.settings.DedupPerGroup {
		return new(event.KeyOf(string(key[:]) + send.Messages[at].Group))
	}
	return key
}

func (send *Send) refuse(at int, refusal error) error {
	if send.Places != nil {
		return AtMessage(send.Places[at], 0, refusal)
	}
	return AtMessage(at, len(send.Messages), refusal)
}

// dedupWindow returns how long the key of the message at an index is remembered.
func (send *Send) dedupWindow(at int, q *queue) time.Duration {
	if send.DedupWindows != nil && send.DedupWindows[at] != 0 {
		return send.DedupWindows[at]
	}
	return q.settings.DedupWindow
}

// delayBy gives a queue's delay to the messages that have none of their own.
func (send *Send) delayBy(delay time.Duration) {
	if delay == 0 {
		return
	}
	for i := range send.Messages {
		if m := &send.Messages[i]; m.DeliverAt == 0 {
			m.DelayMillis = cmp.Or(m.DelayMillis, WholeMillis(delay))
		}
	}
	for _, i := range send.Undelayed {
		send.Messages[i].DelayMillis = 0
	}
}

// AtMessage makes a refusal name the message at fault, if there are several.
func AtMessage(index, of int, refusal error) error {
	if of == 1 || refusal == nil {
		return refusal
	}
	return fault.New(fault.KindOf(refusal), "message at index %d: %v", index, refusal)
}

func (p *sendPlan) answer(seq event.Seq, duplicate bool) {
	if len(p.runs) > 0 {
		if last := &p.runs[len(p.runs)-1]; last.Duplicate == duplicate && last.First+event.Seq(last.Count) == seq {
			last.Count++
			return
		}
	}
	p.runs = append(p.runs, event.Run{First: seq, Count: 1, Duplicate: duplicate})
}

// checkRoom checks the caps against what a layout stores, and the keys that it adds.
func (d *Decision) checkRoom(l *layout, diskFull, hasIdempotencyKey bool) error {
	s := d.state
	if s.keys+s.noteSizes.Keys >= maxRememberedKeys && (l.addsKeys || hasIdempotencyKey) {
		return errTooManyKeys
	}
	if l.nextSeq == s.lastSeq+1 {
		return nil
	}
	switch err := d.checkCaps(l.gauges); {
	case err != nil:
		d.NeedEveryQueue() // Messages that are due to expire do not count.
		return err
	case diskFull:
		return fault.New(fault.DiskFull, "the server's disk is nearly full (scope: node)"+advice).WithMax(s.gauges.Bytes)
	}
	return nil
}

const advice = "; receive and ack, or delete queues, to make room"

func (d *Decision) checkCaps(after Gauges) error {
	switch caps := d.state.caps; {
	case caps.Messages > 0 && after.Total > caps.Messages:
		return fault.New(fault.MessageLimit, "the spool may store %d messages (plan limit, scope: spool)"+advice, caps.Messages).WithMax(caps.Messages)
	case caps.StoredBytes > 0 && after.Bytes > caps.StoredBytes:
		return fault.New(fault.StoredByteLimit, "the spool may store %d bytes of payload (plan limit, scope: spool)"+advice, caps.StoredBytes).WithMax(caps.StoredBytes)
	}
	return nil
}

var errTooManyKeys = fault.New(fault.Unavailable, "the spool remembers its maximum of %d keys and claims (fixed bound, scope: spool); retry as they run out", maxRememberedKeys)

// recordSend records a plan. It builds the event in sent, which must last until that is applied.
func (d *Decision) recordSend(plan *sendPlan, sent *event.Sent) Receipt {
	if len(plan.sent.Messages) > 0 {
		*sent = plan.sent
		d.record(sent)
	}
	for i := range plan.keys {
		d.record(&plan.keys[i])
	}
	return Receipt{Runs: plan.runs, Fresh: Ref{Queue: plan.queue.id, EpochByte: uint8(d.state.epoch())}}
}

// rememberAnswer records what a retry under an idempotency key will hear. The key may be nil.
func (d *Decision) rememberAnswer(q *queue, key *event.Key, fingerprint uint64, answer []event.Run) {
	if key == nil {
		return
	}
	remembered := &event.KeyRemembered{QueueID: q.id, Idempotency: true, Key: *key, Until: d.now.Add(idempotencyWindow), Answer: answer}
	if d.Format() >= event.Format2 {
		remembered.Fingerprint = fingerprint
	}
	d.record(remembered)
}
