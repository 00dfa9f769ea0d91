package state

import (
	"cmp"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Send is a command to store messages, all or none.
type Send struct {
	Queue    string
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
	// LongestTTL is that of any message.
	LongestTTL time.Duration
	// DiskFull says that the node has no room for more payloads.
	DiskFull bool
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
	q, err := d.queue(send.Queue)
	if err != nil {
		return Receipt{}, err
	}
	// A retry gets its first answer even if the queue is now draining or full, as that send did happen.
	if send.IdempotencyKey != nil {
		if answer := q.idempotency.Answer(*send.IdempotencyKey, d.now); answer != nil {
			return q.repeat(send, answer)
		}
	}
	plan, err := d.planSend(q, send)
	if err == nil {
		err = d.checkRoom(send, plan, nil)
	}
	if err != nil {
		return Receipt{}, err
	}
	return d.recordSend(q, send, plan), nil
}

// repeat answers a send whose idempotency key is known. A key that was
// remembered in format 1 has no fingerprint, and stands for any messages.
func (q *queue) repeat(send *Send, answer []event.Run) (Receipt, error) {
	first := q.idempotency.Fingerprint(*send.IdempotencyKey)
	if first != 0 && first != send.Fingerprint {
		return Receipt{}, fault.New(fault.KeyReused,
			"this idempotency key was used on queue %q in the last %d seconds with other messages, so nothing was stored; give each send a key of its own",
			q.name, seconds(idempotencyWindow))
	}
	return Receipt{Runs: answer, Repeat: true}, nil
}

// AckAndSend removes a leased message and stores another, or does neither.
func (d *Decision) AckAndSend(lease Ref, send *Send) (Receipt, error) {
	source, acked, err := d.leased(lease)
	if err != nil {
		return Receipt{}, err
	}
	q, err := d.queue(send.Queue)
	if err != nil {
		return Receipt{}, err
	}
	plan, err := d.planSend(q, send)
	if err != nil {
		return Receipt{}, err
	}
	if plan.runs[0].Duplicate {
		holder := d.state.IDOf(plan.runs[0].First).String()
		return Receipt{}, fault.New(fault.DedupClaimed, "message %s holds the dedup key, so nothing was sent or acked", holder).About(holder)
	}
	if err := d.checkRoom(send, plan, acked); err != nil {
		return Receipt{}, err
	}
	d.remove(source, event.ByAck, acked.Seq)
	return d.recordSend(q, send, plan), nil
}

// sendPlan is what a send would store and remember, and its answer.
type sendPlan struct {
	fresh []event.Message
	keys  []event.KeyRemembered
	runs  []event.Run
}

func (d *Decision) planSend(q *queue, send *Send) (sendPlan, error) {
	if q.draining {
		return sendPlan{}, draining(q)
	}
	if err := d.checkRetentionCap(send.LongestTTL); err != nil {
		return sendPlan{}, err
	}
	send.delayBy(q.settings.Delay)
	next := d.state.lastSeq + 1
	if send.DedupKeys == nil {
		return sendPlan{fresh: send.Messages, runs: []event.Run{{First: next, Count: uint16(len(send.Messages))}}}, nil
	}
	count := len(send.Messages)
	plan := sendPlan{fresh: make([]event.Message, 0, count), keys: make([]event.KeyRemembered, 0, count)}
	inBatch, answers := make(map[event.Key][]event.Run, count), make([]event.Run, count)
	for i, key := range send.DedupKeys {
		if key != nil {
			window := send.dedupWindow(i, q)
			if window == 0 {
				return sendPlan{}, AtMessage(i, len(send.Messages),
					fault.New(fault.DedupDisabled, "queue %q takes no dedup key, because its dedup window is 0", q.name))
			}
			if q.settings.DedupPerGroup {
				key = new(event.KeyOf(string(key[:]) + send.Messages[i].Group))
			}
			holder := inBatch[*key]
			if holder == nil {
				holder = q.dedup.Answer(*key, d.now)
			}
			if holder != nil {
				plan.answer(holder[0].First, true)
				continue
			}
			answers[i], inBatch[*key] = event.Run{First: next, Count: 1}, answers[i:i+1]
			plan.keys = append(plan.keys, event.KeyRemembered{
				QueueID: q.id, Key: *key, Until: d.now.Add(window), Answer: answers[i : i+1],
			})
		}
		plan.fresh = append(plan.fresh, send.Messages[i])
		plan.answer(next, false)
		next++
	}
	return plan, nil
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
		send.Messages[i].DelayMillis = cmp.Or(send.Messages[i].DelayMillis, WholeMillis(delay))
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

// checkRoom checks the caps against the totals as they would be after the send.
// Leaving, if set, is a message that the same command acks.
func (d *Decision) checkRoom(send *Send, plan sendPlan, leaving *index.Message) error {
	if len(plan.fresh) == 0 {
		return nil
	}
	s := d.state
	after := s.gauges
	if leaving != nil {
		after.add(leaving, -1)
	}
	after.Total += int64(len(plan.fresh))
	for i := range plan.fresh {
		after.Bytes += int64(plan.fresh[i].Size)
	}
	switch err := d.checkCaps(after); {
	case err != nil:
		d.NeedEveryQueue() // Messages that are due to expire do not count.
		return err
	case send.DiskFull:
		return fault.New(fault.DiskFull, "the server's disk is nearly full (scope: node)"+advice).WithMax(s.gauges.Bytes)
	case s.keys >= maxRememberedKeys && (len(plan.keys) > 0 || send.IdempotencyKey != nil):
		return errTooManyKeys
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

func (d *Decision) recordSend(q *queue, send *Send, plan sendPlan) Receipt {
	s := d.state
	if len(plan.fresh) > 0 {
		d.sent = event.Sent{QueueID: q.id, First: s.lastSeq + 1, Start: s.nextStart, Messages: plan.fresh}
		d.record(&d.sent)
	}
	for i := range plan.keys {
		d.record(&plan.keys[i])
	}
	if send.IdempotencyKey != nil {
		remembered := &event.KeyRemembered{
			QueueID: q.id, Idempotency: true, Key: *send.IdempotencyKey, Until: d.now.Add(idempotencyWindow), Answer: plan.runs,
		}
		if d.Format() >= event.Format2 {
			remembered.Fingerprint = send.Fingerprint
		}
		d.record(remembered)
	}
	return Receipt{Runs: plan.runs, Fresh: Ref{Queue: q.id, EpochByte: uint8(s.epoch())}}
}
