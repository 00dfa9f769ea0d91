package event

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// All in this file needs Format2.

// A topic and an outbox are stored as hidden queues, under names that no other queue
// can have. A topic's messages are its archive, and an outbox has those that are yet
// to be pushed to the URL of one subscription.
const topicMark, outboxMark = "#", "@"

// TopicQueue returns the name of a topic's hidden queue.
func TopicQueue(topic string) string { return topicMark + topic }

// TopicOf undoes TopicQueue.
func TopicOf(queue string) (topic string, isTopic bool) { return strings.CutPrefix(queue, topicMark) }

// OutboxQueue returns the name of the outbox of a subscription to the queue source.
func OutboxQueue(source, subscription string) string { return outboxMark + source + "/" + subscription }

// OutboxOf undoes OutboxQueue. For any other queue the subscription is empty, and the source is that queue.
func OutboxOf(queue string) (source, subscription string) {
	rest, isOutbox := strings.CutPrefix(queue, outboxMark)
	if !isOutbox {
		return queue, ""
	}
	source, subscription, _ = strings.Cut(rest, "/")
	return source, subscription
}

// IsHidden reports whether a queue is a topic or an outbox.
func IsHidden(queue string) bool {
	return strings.HasPrefix(queue, topicMark) || strings.HasPrefix(queue, outboxMark)
}

// Form says how a stored payload is shown to whoever receives it.
type Form uint8

// The numbers are stored. In any form but AsStored, the attributes start with an envelope.Notice.
const (
	AsStored Form = 0
	// The low bits choose among the notice's bodies.
	ForQueue Form = 1
	ForHTTP  Form = 2
	ForHTTPS Form = 3
	// Wrapped is added to one of those, and puts the body in an envelope.Notification.
	Wrapped Form = 4
)

// Code codes the form.
func (f *Form) Code(c *wire.Codec) {
	wire.Uint(c, f)
	if *f > Wrapped|ForHTTPS {
		c.Unknown("form", uint64(*f))
	}
}

// Subscription has copies made of what is sent to a topic or a queue, which is its source.
type Subscription struct {
	// Number comes from the same counter as a QueueID, and is its outbox's if it has one.
	Number uint64
	// Name is that of the queue which gets the copies, unless there is a URL. Then it is the number as a UUID.
	Name, URL string

	Filter          string
	FilterOnBody    bool
	Wrapped, Paused bool
	DeadLetterQueue string
	Properties      map[string]string

	CreatedAt Instant
	// ExpiresAt is Never unless it ends by itself.
	ExpiresAt Instant
	// ActiveAfter is the spool's last message when it last began to get copies.
	ActiveAfter Seq
	Replay      ArchiveReplay
}

// SubscriptionID spells a subscription's number as a UUID. Those of one spool start alike,
// and sort by number. They end in a signature, because whoever knows one can unsubscribe.
func (id *Identity) SubscriptionID(number uint64) string {
	spelled := uuid.UUID(id.SpoolID)
	binary.BigEndian.PutUint16(spelled[4:], uint16(number>>20))
	binary.BigEndian.PutUint16(spelled[6:], 0x4000|uint16(number>>8&0xfff))
	spelled[8], spelled[9] = 0x80, byte(number)
	signature := sha256.Sum256(binary.BigEndian.AppendUint64(append([]byte("subscription"), id.TokenKey[:]...), number))
	copy(spelled[10:], signature[:])
	return spelled.String()
}

// SubscriptionNumber undoes SubscriptionID. It returns 0 for any other text.
func (id *Identity) SubscriptionNumber(text string) uint64 {
	spelled, _ := uuid.Parse(text) // A bad one is zero, and fails the test below.
	number := uint64(binary.BigEndian.Uint16(spelled[4:]))<<20 | uint64(binary.BigEndian.Uint16(spelled[6:])&0xfff)<<8 | uint64(spelled[9])
	if subtle.ConstantTimeCompare([]byte(id.SubscriptionID(number)), []byte(text)) == 0 {
		return 0
	}
	return number
}

// Active reports whether it gets copies of what is sent now.
func (s *Subscription) Active() bool {
	return !s.Paused && s.Replay.Status != ReplayRunning && s.Replay.To == 0
}

// ArchiveReplay is a task that gives a subscription what its topic has archived.
type ArchiveReplay struct {
	Status ReplayStatus
	// From and To are by the wall clock. To is 0 for a replay that ends by going live.
	From, To Instant
	// After is the last archived message that it has dealt with.
	After Seq
}

// ReplayStatus is how far an ArchiveReplay has come.
type ReplayStatus uint8

// The numbers are stored.
const (
	NoReplay ReplayStatus = iota
	ReplayRunning
	ReplayCompleted
	ReplayFailed
)

func (r *ArchiveReplay) code(c *wire.Codec) {
	wire.Uint(c, &r.Status)
	if r.Status > ReplayFailed {
		c.Unknown("replay status", uint64(r.Status))
	}
	wire.Int(c, &r.From)
	wire.Int(c, &r.To)
	wire.Uint(c, &r.After)
}

// Code codes the subscription.
func (s *Subscription) Code(c *wire.Codec) {
	c.Flags(&s.FilterOnBody, &s.Wrapped, &s.Paused)
	wire.Uint(c, &s.Number)
	for _, text := range []*string{&s.Name, &s.URL, &s.Filter, &s.DeadLetterQueue} {
		c.String(text)
	}
	codeProperties(c, &s.Properties)
	wire.Int(c, &s.CreatedAt)
	wire.Int(c, &s.ExpiresAt)
	wire.Uint(c, &s.ActiveAfter)
	s.Replay.code(c)
}

func codeProperties(c *wire.Codec, properties *map[string]string) {
	keys := slices.Sorted(maps.Keys(*properties))
	wire.Count(c, &keys)
	if c.Decoding() && len(keys) > 0 {
		*properties = make(map[string]string, len(keys))
	}
	for _, key := range keys {
		value := (*properties)[key]
		c.String(&key)
		c.String(&value)
		if c.Decoding() {
			(*properties)[key] = value
		}
	}
}

// SubscriptionSet makes a subscription, or replaces the one with its name.
type SubscriptionSet struct {
	QueueID
	Subscription Subscription
}

func (*SubscriptionSet) kind() kind { return kindSubscriptionSet }
func (e *SubscriptionSet) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	e.Subscription.Code(c)
}

// ReplayAdvanced moves on the replay of a subscription. It is in the same entry as the copies.
type ReplayAdvanced struct {
	QueueID
	Name   string
	Replay ArchiveReplay
}

func (*ReplayAdvanced) kind() kind { return kindReplayAdvanced }
func (e *ReplayAdvanced) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	c.String(&e.Name)
	e.Replay.code(c)
}

// SubscriptionDeleted removes a subscription.
type SubscriptionDeleted struct {
	QueueID
	Name string
}

func (*SubscriptionDeleted) kind() kind { return kindSubscriptionDeleted }
func (e *SubscriptionDeleted) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	c.String(&e.Name)
}
