// Package index holds the in-memory structures of one queue: its messages, its
// groups and its remembered keys. They know order and look-up, and no rules.
//
// Nothing here is safe for concurrent use, but each structure has a Freeze,
// whose result another goroutine can read while the original changes.
package index

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// Message is all that memory holds of a message: 48 bytes and no pointer, so
// the garbage collector never walks a backlog.
type Message struct {
	event.PayloadRef
	CreatedAt event.Instant
	// At is when the delay ends, when the lease ends, or else when the state began.
	At          event.Instant
	DelayMillis uint32
	Group       GroupID
	// Turn counts the changes that make tokens stale. Era is the low byte of
	// the epoch of the last one: a lost tail can make a Turn recur, but only
	// in a new epoch.
	Turn    uint32
	Era     uint8
	State   event.State
	Retries uint16
}

// FirstVisibleAt is where retention counts from.
func (m *Message) FirstVisibleAt() event.Instant {
	return m.CreatedAt + event.Instant(m.DelayMillis)*1000
}

// Summary answers every question about a set of messages that a search asks.
// The times are the earliest of their kind, or Never.
type Summary struct {
	WakeAt         event.Instant // a delay or a lease ends
	FirstVisibleAt event.Instant
	VisibleSince   event.Instant
	states         uint8
}

const ungroupedVisible = 1 << event.StateCount

var emptySummary = Summary{WakeAt: event.Never, FirstVisibleAt: event.Never, VisibleSince: event.Never}

// Has reports whether some message is in the state.
func (s Summary) Has(state event.State) bool { return s.states&(1<<state) != 0 }

// HasUngroupedVisible reports whether some visible message is in no group.
func (s Summary) HasUngroupedVisible() bool { return s.states&ungroupedVisible != 0 }

func (s Summary) with(m *Message) Summary {
	s.states |= 1 << m.State
	s.FirstVisibleAt = min(s.FirstVisibleAt, m.FirstVisibleAt())
	switch m.State {
	case event.Visible:
		s.VisibleSince = min(s.VisibleSince, m.At)
		if m.Group == NoGroup {
			s.states |= ungroupedVisible
		}
	case event.Delayed, event.Pending:
		s.WakeAt = min(s.WakeAt, m.At)
	}
	return s
}

func (s Summary) merged(other Summary) Summary {
	return Summary{
		WakeAt:         min(s.WakeAt, other.WakeAt),
		FirstVisibleAt: min(s.FirstVisibleAt, other.FirstVisibleAt),
		VisibleSince:   min(s.VisibleSince, other.VisibleSince),
		states:         s.states | other.states,
	}
}
