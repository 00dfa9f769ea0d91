package state

import (
	"slices"
	"sort"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// inDeliveryOrder passes the deliverable messages to take, in the order of delivery,
// until take returns false. It must do so by the limit-th message. With asSent, the
// messages that have no group go in send order, and otherwise by their index.Place.
func (q *queue) inDeliveryOrder(limit int, asSent bool, take func(*index.Message) bool) {
	switch {
	case q.groups == nil:
		q.scanUngrouped(limit, asSent, take)
	case q.settings.FIFO:
		q.inFIFOOrder(maxNumber, take)
	default:
		q.inFairOrder(limit, asSent, take)
	}
}

func (q *queue) scanUngrouped(limit int, asSent bool, take func(*index.Message) bool) {
	if asSent || q.displaced == 0 {
		q.messages.Scan(0, index.Summary.HasUngroupedVisible, take)
	} else {
		q.messages.ScanByPlace(limit, take)
	}
}

// isDisplaced reports whether a message is visible, but has not been ever since it was sent.
func isDisplaced(m *index.Message) bool {
	return m.State == event.Visible && (m.Version != 0 || m.DelayMillis != 0)
}

// inFIFOOrder takes all that it can from one group before it goes to the next.
// It leaves out the messages that were sent after through.
func (q *queue) inFIFOOrder(through event.Seq, take func(*index.Message) bool) {
	for rank := range q.groups.Ready {
		next, deliverable := rank.Next, true
		for deliverable && next.Seq <= through {
			if !take(q.messages.Get(next.Seq)) {
				return
			}
			next, deliverable = q.groups.Next(rank.Group, next)
		}
	}
}

// inFairOrder always serves the group that has the fewest messages in flight,
// counting this batch, and on a tie goes by index.Place. A message with no group
// counts as a group of its own. It keeps the candidates sorted in line: serving
// the first puts the next message of its group back in, further down.
func (q *queue) inFairOrder(limit int, asSent bool, take func(*index.Message) bool) {
	var line []index.Rank
	for rank := range q.groups.Ready {
		line = append(line, rank)
		if len(line) == limit {
			break
		}
	}
	join := func(rank index.Rank) {
		at := sort.Search(len(line), func(i int) bool { return rank.Before(line[i]) })
		line = slices.Insert(line, at, rank)
	}
	ungrouped := 0
	q.scanUngrouped(limit, asSent, func(m *index.Message) bool {
		place := m.Place()
		if asSent {
			place = m.PlaceAsSent()
		}
		join(index.Rank{Next: place})
		ungrouped++
		return ungrouped < limit
	})

	for len(line) > 0 && take(q.messages.Get(line[0].Next.Seq)) {
		served := line[0]
		line = line[1:]
		if served.Group == index.NoGroup {
			continue
		}
		if next, deliverable := q.groups.Next(served.Group, served.Next); deliverable {
			join(index.Rank{InFlight: served.InFlight + 1, Next: next, Group: served.Group})
		}
	}
}

// recoversLate reports whether a failed message, once recovered, must wait for
// others of its FIFO group that are in flight. Format 1 cannot record that.
func (d *Decision) recoversLate(q *queue, m *index.Message) bool {
	return q.settings.FIFO && q.groups.InFlight(m.Group) > 0 && d.Format() >= event.Format2
}
