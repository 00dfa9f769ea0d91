// Package audit checks what a queue's clients were told. It knows only when each
// call began and ended, and a call may have taken effect at any time in between.
// So it reports a violation only if no order of the calls could explain the replies.
package audit

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// Outcome is what a client learned of a change.
type Outcome int

// A call that was refused changed nothing. One that is unknown may have, at any later time.
const (
	Refused Outcome = iota
	Unknown
	Done
)

// Call is a request, timed from the start of the run.
type Call struct {
	Began, Ended time.Duration
	Outcome      Outcome
}

// Delivery is one message of a receive, and what the worker did with it.
type Delivery struct {
	Number int
	// Ack and Release are zero if the worker did not make that call.
	Ack, Release Call
}

// Receive is a call that brought messages, in their order.
type Receive struct {
	Call
	// Lease is the least time that they were granted for.
	Lease      time.Duration
	Deliveries []Delivery
}

// Queue is the record of one queue, and is safe for concurrent use.
type Queue struct {
	// FIFO has each group's order checked. A group's sends must not overlap.
	FIFO bool

	mu       sync.Mutex
	messages []message
}

type message struct {
	send     *Send
	receipts []receipt
}

// Send is a batch that is stored whole or not at all. Its sender fills in the Outcome.
type Send struct {
	First, Count, Group int
	Outcome             Outcome
}

// receipt is one delivery of a message: a receive, and the index within its reply.
type receipt struct {
	*Receive
	index int
}

// Begin numbers the messages of a send.
func (q *Queue) Begin(count, group int) *Send {
	q.mu.Lock()
	defer q.mu.Unlock()
	send := &Send{First: len(q.messages), Count: count, Group: group, Outcome: Unknown}
	for range count {
		q.messages = append(q.messages, message{send: send})
	}
	return send
}

// Received records a receive, whose worker may go on to fill in its acks and
// releases. It fails for a message that nobody has begun to send.
func (q *Queue) Received(r *Receive) (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for index, d := range r.Deliveries {
		if d.Number < 0 || d.Number >= len(q.messages) {
			err = fmt.Errorf("invented: nobody sent message %d, delivered at %s", d.Number, r.Ended)
			continue
		}
		q.messages[d.Number].receipts = append(q.messages[d.Number].receipts, receipt{r, index})
	}
	return err
}

// Totals counts messages.
type Totals struct{ Stored, InDoubt, Refused, Deliveries int }

// Check is for when the clients have stopped, and the queue is empty. It adds to totals.
func (q *Queue) Check(totals *Totals) (violations []error) {
	groups := map[int]*group{}
	for number, m := range q.messages {
		switch m.send.Outcome {
		case Done:
			totals.Stored++
		case Unknown:
			totals.InDoubt++
		case Refused:
			totals.Refused++
		}
		totals.Deliveries += len(m.receipts)
		stored := q.stored(m.send)
		found := []error{m.checkExistence(stored), m.checkOverlaps()}
		if q.FIFO && stored {
			if groups[m.send.Group] == nil {
				groups[m.send.Group] = new(group)
			}
			found = append(found, groups[m.send.Group].checkOrder(number, m))
		}
		for _, err := range found {
			if err != nil {
				violations = append(violations, fmt.Errorf("message %d: %w", number, err))
			}
		}
	}
	return violations
}

// stored reports whether a batch is known to have been stored. A batch is stored
// whole or not at all, so the delivery of one message proves it for the rest.
func (q *Queue) stored(send *Send) bool {
	return send.Outcome == Done || slices.ContainsFunc(q.messages[send.First:][:send.Count], func(m message) bool { return len(m.receipts) > 0 })
}

const never = time.Duration(math.MaxInt64)

// earliest is when a call may first have had its effect.
func (c Call) earliest() time.Duration {
	if c.Outcome == Refused {
		return never
	}
	return c.Began
}

func (m message) earliestGone() time.Duration {
	gone := never
	for _, h := range m.receipts {
		gone = min(gone, h.delivery().Ack.earliest())
	}
	return gone
}

// checkExistence finds a message that was lost, or delivered though its send was refused.
func (m message) checkExistence(stored bool) error {
	switch {
	case m.send.Outcome == Refused && len(m.receipts) > 0:
		return fmt.Errorf("invented: its send was refused, yet it was %s", m.receipts[0])
	case m.send.Outcome != Refused && stored && m.earliestGone() == never:
		return fmt.Errorf("lost: it was stored and never acked, and is gone after %d deliveries", len(m.receipts))
	}
	return nil
}

func (h receipt) delivery() Delivery { return h.Deliveries[h.index] }
func (h receipt) acked() bool        { return h.delivery().Ack.Outcome == Done }
func (h receipt) String() string     { return fmt.Sprintf("received from %s to %s", h.Began, h.Ended) }

// earliestFree is when its lease may first have ended.
func (h receipt) earliestFree() time.Duration {
	return min(h.Began+h.Lease, h.delivery().Ack.earliest(), h.delivery().Release.earliest())
}

func (h receipt) mayPrecede(next receipt) bool { return !h.acked() && h.earliestFree() <= next.Ended }

// checkOverlaps requires, of any two deliveries, that one may have ended unacked before the other began.
func (m message) checkOverlaps() error {
	for i, a := range m.receipts {
		for _, b := range m.receipts[:i] {
			switch {
			case a.mayPrecede(b) || b.mayPrecede(a):
			case (a.acked() && a.earliestFree() <= b.Ended) || (b.acked() && b.earliestFree() <= a.Ended):
				return fmt.Errorf("returned after its ack: it was %s, and %s", b, a)
			default:
				return fmt.Errorf("two live leases: it was %s, and %s", b, a)
			}
		}
	}
	return nil
}

// group is the stored messages of a FIFO group so far.
type group []member

type member struct {
	number int
	// allGone is the earliest that it and all before it may have gone.
	gone, allGone time.Duration
}

// checkOrder adds the next message of the group, and checks its deliveries. At each of
// them, every earlier message must have been acked, or be ahead of it in the same reply.
func (g *group) checkOrder(number int, m message) error {
	earlier, next := *g, member{number, m.earliestGone(), m.earliestGone()}
	if len(earlier) > 0 {
		next.allGone = max(next.gone, earlier[len(earlier)-1].allGone)
	}
	if next.gone != never { // One that is lost has been reported.
		*g = append(*g, next)
	}
	for _, h := range m.receipts {
		for i := len(earlier) - 1; i >= 0 && earlier[i].allGone > h.Ended; i-- {
			ahead := slices.ContainsFunc(h.Deliveries[:h.index], func(d Delivery) bool { return d.Number == earlier[i].number })
			if earlier[i].gone > h.Ended && !ahead {
				return fmt.Errorf("out of order: it was %s, before message %d of its group was acked", h, earlier[i].number)
			}
		}
	}
	return nil
}
