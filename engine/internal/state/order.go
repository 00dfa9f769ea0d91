package state

import (
	"iter"
	"slices"
	"sort"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// inDeliveryOrder passes the deliverable messages to take, in the order of delivery,
// until take returns false. It must do so by the limit-th message. With AsSent, the
// messages that have no group go in send order, and otherwise by their index.Place.
func (q *queue) inDeliveryOrder(now event.Instant, limit int, receive Receive, take func(*index.Message) bool) {
	switch {
	case q.groups == nil:
		q.scanUngrouped(limit, receive.AsSent, take)
	case q.settings.FIFO && receive.Push != nil: // The messages of one receive are pushed side by side.
		q.inFIFOOrder(oneOfEach(q.deliverableGroups(now)), maxNumber, take)
	case q.settings.FIFO:
		q.inFIFOOrder(q.deliverableGroups(now), maxNumber, take)
	default:
		q.inFairOrder(now, limit, receive.AsSent, take)
	}
}

func oneOfEach(groups iter.Seq2[index.Rank, int]) iter.Seq2[index.Rank, int] {
	return func(yield func(index.Rank, int) bool) {
		for rank, quota := range groups {
			if !yield(rank, min(quota, 1)) {
				return
			}
		}
	}
}

func (q *queue) scanUngrouped(limit int, asSent bool, take func(*index.Message) bool) {
	switch {
	case q.displaced == 0:
		q.messages.Scan(0, index.Summary.HasUngroupedVisible, take)
	case asSent:
		q.scanAsSent(take)
	default:
		q.messages.ScanByPlace(limit, take)
	}
}

// scanAsSent goes through the messages with no group once for each priority, from the highest down.
func (q *queue) scanAsSent(take func(*index.Message) bool) {
	more := true
	for priority := int(q.messages.Summary().TopPriority()); more && priority >= 0; priority-- {
		q.messages.Scan(0,
			func(s index.Summary) bool { return s.HasUngroupedVisible() && int(s.TopPriority()) >= priority },
			func(m *index.Message) bool {
				more = int(m.Priority()) > priority || take(m)
				return more
			})
	}
}

// isDisplaced reports whether a message is visible, and may not be due in its place in send order.
func isDisplaced(m *index.Message) bool {
	return m.State == event.Visible && (m.Version != 0 || m.Delay != 0 || m.Priority() != 0)
}

// inFIFOOrder takes all that it can from one group before it goes to the next.
// Each group comes with a quota. Messages that were sent after through are left out.
func (q *queue) inFIFOOrder(groups iter.Seq2[index.Rank, int], through event.Seq, take func(*index.Message) bool) {
	for rank, quota := range groups {
		next, deliverable := rank.Next, true
		for ; quota > 0 && deliverable && next.Seq <= through; quota-- {
			if !take(q.messages.Get(next.Seq)) {
				return
			}
			next, deliverable = q.groups.Next(rank.Group, next)
		}
	}
}

// inFairOrder serves, within a priority, the group that has the fewest messages in
// flight, counting this batch, and on a tie goes by index.Place. A message with no
// group counts as a group of its own. It keeps the candidates sorted in line: serving
// the first puts the next message of its group back in, further down.
func (q *queue) inFairOrder(now event.Instant, limit int, asSent bool, take func(*index.Message) bool) {
	type candidate struct {
		index.Rank
		quota int
	}
	var line []candidate
	for rank, quota := range q.deliverableGroups(now) {
		line = append(line, candidate{rank, quota})
		if len(line) == limit {
			break
		}
	}
	join := func(rank index.Rank, quota int) {
		at := sort.Search(len(line), func(i int) bool { return rank.Before(line[i].Rank) })
		line = slices.Insert(line, at, candidate{rank, quota})
	}
	ungrouped := 0
	q.scanUngrouped(limit, asSent, func(m *index.Message) bool {
		place := m.Place()
		if asSent {
			place = m.PlaceAsSent()
		}
		join(index.Rank{Next: place}, 1)
		ungrouped++
		return ungrouped < limit
	})

	for len(line) > 0 && take(q.messages.Get(line[0].Next.Seq)) {
		served := line[0]
		line = line[1:]
		if served.quota == 1 {
			continue
		}
		if next, deliverable := q.groups.Next(served.Group, served.Next); deliverable {
			join(index.Rank{InFlight: served.InFlight + 1, Next: next, Group: served.Group}, served.quota-1)
		}
	}
}

// recoversLate reports whether a failed message, once recovered, must wait for
// others of its FIFO group that are in flight. Format 1 cannot record that.
func (d *Decision) recoversLate(q *queue, m *index.Message) bool {
	return q.settings.FIFO && q.groups.InFlight(m.Group()) > 0 && d.Format() >= event.Format2
}
