package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Message is a message to send.
type Message struct {
	// Payload may be empty. With Attributes it is at most 2 MiB.
	Payload []byte
	// Headers, up to 32 of 8 KiB together, come back from Details.Headers.
	Headers []Header
	// Attributes are any bytes to store beside the payload, in place of Headers. They come back in Details.
	Attributes []byte
	// Priority is from 0 to 9, and higher goes first. On a FIFO queue it must be 0.
	Priority int
	// DeliverAt, unless it is zero, takes the place of a delay. It may be 366 days
	// ahead, and a time that has passed means now.
	DeliverAt time.Time
	// UniqueKey makes the message a duplicate, which is not stored, while another with
	// the key is in the queue and has not failed. It is up to 128 printable ASCII characters.
	UniqueKey string
	// Delay keeps the message from receivers for up to a week. With 0 it gets
	// the queue's delay, unless ExactDelay is set.
	Delay      time.Duration
	ExactDelay bool
	// TTL, unless it is 0, is how long the message lives from now, in whole
	// seconds and within the plan's cap. The queue's retention also applies.
	TTL time.Duration
	// Sender is any number that stands for who sent it, or 0.
	Sender uint64
	// Group is the order key on a FIFO queue, and the tenant on any other.
	// Like DedupKey, it is up to 128 printable ASCII characters.
	Group string
	// DedupKey makes the message a duplicate, which is not stored, if one with
	// the same key was sent within the queue's dedup window.
	DedupKey string
	// DedupHash stands for a DedupKey: the first 16 bytes of its SHA-256.
	DedupHash *[16]byte
	// DedupWindow, unless it is 0, takes the place of the queue's for this
	// message's key: up to 5 minutes.
	DedupWindow time.Duration
	// SNS is only for a publish, and may be nil.
	SNS *SNSParts
}

// MaxDeliveryLead is how far ahead a message's DeliverAt may be.
const MaxDeliveryLead = state.MaxDeliveryLead

// Receipt is the answer to a send.
type Receipt struct {
	// IDs has one for each message. A duplicate has its original's.
	IDs []ID
	// Duplicates lists the indexes of the messages that were not stored.
	Duplicates []int
	// Repeat is set if the idempotency key was known. Nothing was stored then,
	// and the rest is the answer to the first send.
	Repeat bool

	fresh  state.Ref
	tokens token.Key
}

// Handle returns a handle on the message at an index, or "" if this send did not store it.
func (r Receipt) Handle(index int) Handle {
	if r.Repeat || slices.Contains(r.Duplicates, index) {
		return ""
	}
	r.fresh.Seq = event.Seq(r.IDs[index].Seq)
	return Handle(r.tokens.Codec(token.Handle).Format(r.fresh))
}

// Send stores 1 to 50,000 messages, of at most 16 MiB together, all or none.
func (s *Spool) Send(ctx context.Context, queue string, messages ...Message) (Receipt, error) {
	send, err := s.newSend(queue, messages)
	if err != nil {
		return Receipt{}, err
	}
	defer recycle(send)
	return s.send(ctx, send, nil)
}

// SendOnce is a Send that is safe to retry: for 5 minutes, another with the
// same key on the same queue stores nothing and gets the first one's answer.
// If its messages have other payloads or options, it is
// refused as fault.KeyReused. A key is 1 to 128 printable ASCII characters.
func (s *Spool) SendOnce(ctx context.Context, queue, key string, messages ...Message) (Receipt, error) {
	if err := state.CheckKey("idempotency key", "request", key); err != nil {
		return Receipt{}, err
	}
	send, err := s.newSend(queue, messages)
	if err != nil {
		return Receipt{}, err
	}
	defer recycle(send)
	send.IdempotencyKey, send.Fingerprint = new(event.KeyOf(key)), fingerprint(send)
	return s.send(ctx, send, nil)
}

// AckAndSend acks a leased message and sends another, to any queue of the
// spool, or does neither. A known dedup key is refused as fault.DedupClaimed.
func (s *Spool) AckAndSend(ctx context.Context, lease Lease, queue string, message Message) (Receipt, error) {
	send, err := s.newSend(queue, []Message{message})
	if err != nil {
		return Receipt{}, err
	}
	defer recycle(send)
	acked, err := s.parseLease(lease)
	if err != nil {
		return Receipt{}, err
	}
	return s.send(ctx, send, &acked)
}

// messageOverhead is an upper bound on the bytes that the log adds to a payload, beside its group.
const messageOverhead = 64

// copyOverhead is about what a copy takes in the log and the next checkpoint.
const copyOverhead = 16

// sends reuses each command's slice of messages, which would be most of what a send allocates.
var sends = sync.Pool{New: func() any { return new(state.Send) }}

func recycle(send *state.Send) {
	clear(send.Messages)
	*send = state.Send{Messages: send.Messages[:0], Joined: send.Joined[:0]}
	sends.Put(send)
}

// logBytes is an upper bound on what a send adds to the log.
func logBytes(send *state.Send) (bytes int64) {
	for i := range send.Messages {
		m := &send.Messages[i]
		bytes += messageOverhead + int64(m.Size) + int64(len(m.Group)+len(m.UniqueKey))
	}
	if send.Publish != nil {
		bytes += copyOverhead * int64(send.Publish.Copies)
	}
	if send.Replay != nil {
		for _, record := range send.Replay.Records {
			bytes += int64(len(record.LastError) + len(record.Origin))
		}
	}
	return bytes
}

func (s *Spool) send(ctx context.Context, send *state.Send, acked *state.Ref) (Receipt, error) {
	room, err := s.admit(logBytes(send), acked != nil)
	if err != nil {
		return Receipt{}, err
	}
	defer room.release()
	send.DiskFull = room.diskFull
	ids := make([]ID, 0, len(send.Messages))
	return decide(ctx, s, func(d *state.Decision) (_ Receipt, err error) {
		var answer state.Receipt
		if acked == nil {
			answer, err = d.Send(send)
		} else {
			answer, err = d.AckAndSend(*acked, send)
		}
		receipt := newReceipt(d, answer, ids)
		receipt.tokens = s.tokens
		return receipt, err
	})
}

// newReceipt appends the answer's ids to the empty slice ids.
func newReceipt(d *state.Decision, answer state.Receipt, ids []ID) Receipt {
	receipt := Receipt{IDs: ids, Repeat: answer.Repeat, fresh: answer.Fresh}
	for _, run := range answer.Runs {
		for seq := run.First; seq < run.First+event.Seq(run.Count); seq++ {
			if run.Duplicate {
				receipt.Duplicates = append(receipt.Duplicates, len(receipt.IDs))
			}
			receipt.IDs = append(receipt.IDs, ID(d.IDOf(seq)))
		}
	}
	return receipt
}

// requireFormat2 refuses a feature on any node, before a request is passed on. During
// an upgrade the primary may run the last release, which would ignore what it does not know.
func (s *Spool) requireFormat2(feature string) error {
	return s.node.host.Format().Require(event.Format2, feature)
}

var errBatchTooLarge = fault.New(fault.TooLarge, "a batch holds at most %d bytes of payload (fixed bound, scope: request)", state.MaxBatchBytes)

// newSend checks the messages and hashes their keys, before the spool is locked.
func (s *Spool) newSend(queue string, messages []Message) (*state.Send, error) {
	if len(messages) == 0 || len(messages) > state.MaxSendMessages {
		return nil, fault.New(fault.Invalid, "a batch holds 1 to %d messages, not %d (fixed bound, scope: request)", state.MaxSendMessages, len(messages))
	}
	send, bytes := sends.Get().(*state.Send), 0
	send.Queue, send.Messages = queue, slices.Grow(send.Messages, len(messages))[:len(messages)]
	for i := range messages {
		m := &messages[i]
		if err := m.check(); err != nil {
			return nil, state.AtMessage(i, len(messages), err)
		}
		stored := &send.Messages[i]
		m.store(stored, send)
		bytes += int(stored.Size)
		if bytes > state.MaxBatchBytes {
			return nil, errBatchTooLarge
		}
		send.LongestTTL, send.LargestBody = max(send.LongestTTL, m.TTL), max(send.LargestBody, len(m.Payload))
		if m.hasJobOptions() {
			if err := s.requireFormat2("a header, priority, time of delivery or unique key"); err != nil {
				return nil, err
			}
			send.LatestDelivery = max(send.LatestDelivery, stored.DeliverAt)
			send.HasPriorities, send.HasUniqueKeys = send.HasPriorities || m.Priority != 0, send.HasUniqueKeys || m.UniqueKey != ""
		}
		if m.ExactDelay && m.Delay == 0 {
			send.Undelayed = append(send.Undelayed, i)
		}
		if key := m.dedupKey(); key != nil {
			if send.DedupKeys == nil {
				send.DedupKeys = make([]*event.Key, len(messages))
			}
			send.DedupKeys[i] = key
		}
		if m.DedupWindow != 0 {
			if send.DedupWindows == nil {
				send.DedupWindows = make([]time.Duration, len(messages))
			}
			send.DedupWindows[i] = m.DedupWindow
		}
	}
	return send, nil
}

// hasJobOptions leaves out a trace context. HTTP clients add that by themselves, and it may be dropped.
func (m *Message) hasJobOptions() bool {
	return m.Priority != 0 || m.UniqueKey != "" || !m.DeliverAt.IsZero() ||
		slices.ContainsFunc(m.Headers, func(h Header) bool { return !isTraceHeader(h) })
}

func (m *Message) store(into *event.Message, send *state.Send) {
	payload, attributes := m.Payload, m.Attributes
	if len(m.Headers) > 0 {
		attributes = Envelope{Headers: m.Headers}.Encode()
	}
	if len(attributes) > 0 {
		payload = join(send, payload, attributes)
	}
	*into = event.Message{
		Size: uint32(len(payload)), Payload: payload, AttributeBytes: uint32(len(attributes)),
		Group: m.Group, DelayMillis: state.WholeMillis(m.Delay), TTLSeconds: state.WholeSeconds(m.TTL), Sender: m.Sender,
		Priority: uint8(m.Priority), UniqueKey: m.UniqueKey, DeliverAt: instantOr(m.DeliverAt, 0),
	}
}

// joinedBytes is room for a batch of ordinary size.
const joinedBytes = 16 << 10

// join returns a payload followed by its attributes, in the send's own memory if they fit there.
func join(send *state.Send, payload, attributes []byte) []byte {
	start := len(send.Joined)
	if start+len(payload)+len(attributes) > joinedBytes {
		return slices.Concat(payload, attributes)
	}
	send.Joined = append(append(send.Joined, payload...), attributes...)
	return slices.Clip(send.Joined[start:])
}

func (m *Message) check() error {
	err := state.CheckDelay(m.Delay)
	if err == nil && m.TTL != 0 {
		err = state.CheckSpan("time to live", m.TTL)
	}
	if err == nil && m.Group != "" {
		err = state.CheckKey("group", "message", m.Group)
	}
	if err == nil && m.DedupKey != "" {
		err = state.CheckKey("dedup key", "message", m.DedupKey)
	}
	if err == nil && m.DedupWindow != 0 {
		err = state.CheckDedupWindow(m.DedupWindow)
	}
	if err == nil && m.UniqueKey != "" {
		err = state.CheckKey("unique key", "message", m.UniqueKey)
	}
	size := len(m.Payload) + len(m.Attributes)
	if err == nil && len(m.Headers) > 0 {
		err = checkHeaders(m.Headers)
		size += 2 * MaxHeaderBytes // That is more than they can take when they are stored.
	}
	if parts := m.SNS; parts != nil {
		size += len(parts.Subject) + len(parts.ForQueue) + len(parts.ForHTTP) + len(parts.ForHTTPS)
	}
	switch {
	case m.Priority < 0 || m.Priority > event.MaxPriority:
		return fault.New(fault.Invalid, "the priority must be 0 to %d (fixed bound, scope: message), not %d", event.MaxPriority, m.Priority)
	case m.Delay != 0 && !m.DeliverAt.IsZero():
		return fault.New(fault.Invalid, "give a delay or a time of delivery (deliverAt), not both")
	case len(m.Headers) > 0 && len(m.Attributes) > 0:
		return fault.New(fault.Invalid, "give headers or attributes, not both")
	case size > state.MaxPayloadBytes:
		return fault.New(fault.TooLarge, "a payload is at most %d bytes (fixed bound, scope: message)", state.MaxPayloadBytes)
	case m.DedupKey != "" && m.DedupHash != nil:
		return fault.New(fault.Invalid, "give a dedup key or its hash, not both")
	}
	return err
}

func (m *Message) dedupKey() *event.Key {
	if m.DedupKey != "" {
		return new(event.KeyOf(m.DedupKey))
	}
	return (*event.Key)(m.DedupHash)
}
