// Package index holds the in-memory structures of one queue: its messages, groups,
// notes, claims and remembered keys. They know order and look-up, and no rules.
//
// Nothing here is safe for concurrent use, but each structure has a Freeze,
// whose result another goroutine can read while the original changes.
package index

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// Message is all that memory holds of a message: at most 48 bytes and no pointer, so
// the garbage collector never walks a backlog.
type Message struct {
	event.PayloadRef
	CreatedAt event.Instant
	// At is when the delay or the delivery ends, or else when the state began.
	At event.Instant
	// Delay is how long after CreatedAt it first becomes visible.
	Delay Delay
	// lane has the priority in its top 4 bits, and the GroupID in the rest.
	lane uint32
	// Version rises with each change that makes the message's tokens stale. EpochByte
	// is the low byte of the epoch of the last such change. If the end of the log is
	// lost a Version can recur, but only in a new epoch.
	Version   uint32
	EpochByte uint8
	State     event.State
	// Retries counts the leases that were nacked or timed out.
	Retries uint16
}

const groupBits = 28

// Group returns NoGroup if the message has none.
func (m *Message) Group() GroupID { return GroupID(m.lane & (1<<groupBits - 1)) }

// Priority is from 0 to event.MaxPriority.
func (m *Message) Priority() uint8 { return uint8(m.lane >> groupBits) }

// SetLane sets the two things that, beside time, decide when a message's turn comes.
func (m *Message) SetLane(group GroupID, priority uint8) {
	m.lane = uint32(priority)<<groupBits | uint32(group)
}

// IsSiblingOf reports whether m was sent right after another message, and differs from it only in
// its payload. A checkpoint asks that of every message, and comparing a changed copy is much slower.
func (m *Message) IsSiblingOf(previous *Message) bool {
	return m.Seq == previous.Seq+1 && m.Start == previous.Start+previous.Size &&
		m.CreatedAt == previous.CreatedAt && m.At == previous.At && m.Delay == previous.Delay && m.lane == previous.lane &&
		m.Version == previous.Version && m.EpochByte == previous.EpochByte && m.State == previous.State && m.Retries == previous.Retries
}

// Delay is in milliseconds, or in seconds if it has the bit inSeconds. That fits a year in 32 bits.
type Delay uint32

const inSeconds = 1 << 31

// DelayOf rounds a number of microseconds up.
func DelayOf(micros event.Instant) Delay {
	if millis := (micros + 999) / 1000; millis < inSeconds {
		return Delay(millis)
	}
	return Delay((micros+999_999)/1e6) | inSeconds
}

// FirstVisibleAt is where retention counts from.
func (m *Message) FirstVisibleAt() event.Instant {
	if m.Delay >= inSeconds {
		return m.CreatedAt + event.Instant(m.Delay-inSeconds)*1e6
	}
	return m.CreatedAt + event.Instant(m.Delay)*1000
}

// Extra is what only some messages have. It takes no memory in a leaf of the
// tree whose messages have none.
type Extra struct {
	// ExpiresAt is 0 unless the message has a lifetime of its own. TTLSeconds is
	// what was last asked for, as a claim can extend it.
	ExpiresAt  event.Instant
	TTLSeconds uint32
	// AttributeBytes is how much of the payload's end is attributes.
	AttributeBytes uint32
	Sender         uint64

	// FirstReceivedAt and ReceivedAt are when the first and the latest delivery under
	// a visibility timeout began, and Claim is the latest one's, or 0.
	FirstReceivedAt, ReceivedAt event.Instant
	Claim                       event.ClaimID
	// Receives counts those deliveries. A receipt handle names the latest by Receives
	// and ReceiveEpochByte, as a lease does by Version and EpochByte.
	Receives uint32
	// Origin is 0 unless the message is a dead letter. Then it counts from 1 into the
	// list of queues that its queue has had dead letters from.
	Origin uint32
	// Back is 0 unless the message is a copy. Then its payload is that of the message so many before it.
	Back             uint32
	Form             event.Form
	ReceiveEpochByte uint8
	// HasVisibilityTimeout is set if the latest delivery had one, even once that has ended.
	HasVisibilityTimeout bool
	// Newcomer is set when a message is dead-lettered, or is recovered while its FIFO
	// group has others in flight. Its next delivery clears it.
	Newcomer bool
}

// PayloadOf returns the payload of the message that x belongs to.
func (x *Extra) PayloadOf(m *Message) event.PayloadRef {
	return event.PayloadRef{Seq: m.Seq - event.Seq(x.Back), Start: m.Start, Size: m.Size}
}

// Summary describes a set of messages, so that a search can skip the subtrees that
// have nothing for it. Each time is the earliest of its kind, or Never.
type Summary struct {
	WakeAt         event.Instant // a delay or a lease ends
	FirstVisibleAt event.Instant
	VisibleSince   event.Instant
	ExpiresAt      event.Instant // a message's own lifetime ends
	sender         uint64        // 0 unless all have the same
	// These three are from the first Place among the visible messages with no group.
	bestSince    event.Instant
	bestVersion  uint32
	bestPriority uint8

	states uint8
}

const ungroupedVisible = 1 << event.StateCount

var emptySummary = Summary{
	WakeAt: event.Never, FirstVisibleAt: event.Never, VisibleSince: event.Never, ExpiresAt: event.Never, bestSince: event.Never,
}

// Has reports whether some message is in the state.
func (s Summary) Has(state event.State) bool { return s.states&(1<<state) != 0 }

// HasUngroupedVisible reports whether some visible message is in no group.
func (s Summary) HasUngroupedVisible() bool { return s.states&ungroupedVisible != 0 }

// TopPriority returns the highest among the visible messages that are in no group, or 0.
func (s Summary) TopPriority() uint8 { return s.bestPriority }

// AllFrom reports whether every message has the given sender, which is not 0.
func (s Summary) AllFrom(sender uint64) bool { return sender != 0 && s.sender == sender }

func (s *Summary) addExtra(x *Extra, first bool) {
	if x.ExpiresAt != 0 {
		s.ExpiresAt = min(s.ExpiresAt, x.ExpiresAt)
	}
	s.addSender(x.Sender, first)
}

func (s *Summary) addSender(sender uint64, first bool) {
	if first {
		s.sender = sender
	} else if sender != s.sender {
		s.sender = 0
	}
}

func (s *Summary) addPlace(priority uint8, since event.Instant, version uint32) {
	earlier := since < s.bestSince || (since == s.bestSince && version < s.bestVersion)
	if priority > s.bestPriority || (priority == s.bestPriority && earlier) {
		s.bestPriority, s.bestSince, s.bestVersion = priority, since, version
	}
}

func (s *Summary) add(m *Message) {
	s.states |= 1 << m.State
	s.FirstVisibleAt = min(s.FirstVisibleAt, m.FirstVisibleAt())
	switch m.State {
	case event.Visible:
		s.VisibleSince = min(s.VisibleSince, m.At)
		if m.Group() == NoGroup {
			s.states |= ungroupedVisible
			s.addPlace(m.Priority(), m.At, m.Version)
		}
	case event.Delayed, event.Pending:
		s.WakeAt = min(s.WakeAt, m.At)
	}
}

func (s *Summary) merge(other Summary) {
	s.addSender(other.sender, s.states == 0)
	s.WakeAt = min(s.WakeAt, other.WakeAt)
	s.FirstVisibleAt = min(s.FirstVisibleAt, other.FirstVisibleAt)
	s.VisibleSince = min(s.VisibleSince, other.VisibleSince)
	s.ExpiresAt = min(s.ExpiresAt, other.ExpiresAt)
	s.addPlace(other.bestPriority, other.bestSince, other.bestVersion)
	s.states |= other.states
}
