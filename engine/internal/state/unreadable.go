package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// A receive is committed before its payloads are read from disk. The commands in
// this file undo a delivery whose payload then cannot be read. None counts a retry.

// Withdraw makes the granted messages whose payloads could not be read
// unavailable, and reports for each message whether it may still be delivered.
// On a FIFO queue the messages behind an unreadable one in its group may not,
// and they become visible again.
func (d *Decision) Withdraw(granted []MessageView, readable func(i int) bool) (deliver []bool) {
	deliver = make([]bool, len(granted))
	blocked := map[index.GroupID]bool{}
	for i, view := range granted {
		q, m := d.find(view.Ref)
		if m == nil && !readable(i) { // A visibility timeout of 0 has ended already.
			q, m = d.findVisible(view.Ref)
		}
		switch {
		case m == nil:
		case !readable(i):
			blocked[m.Group()] = q.settings.FIFO
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Unavailable, At: d.now})
		case blocked[m.Group()]:
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Visible, At: d.now})
		default:
			deliver[i] = true
		}
	}
	return deliver
}

// findVisible returns the message that ref names if it is visible, whatever its version.
func (d *Decision) findVisible(ref Ref) (*queue, *index.Message) {
	if q := d.state.byID[ref.Queue]; q != nil {
		if m := q.messages.Get(ref.Seq); m != nil && m.State == event.Visible {
			return q, m
		}
	}
	return nil, nil
}

// GiveBack makes granted messages visible again. It is for a read that failed
// through no fault of their payloads, such as a lack of file descriptors.
func (d *Decision) GiveBack(granted []MessageView) {
	for i := range granted {
		if q, m := d.find(granted[i].Ref); m != nil {
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Visible, At: d.now})
		}
	}
}

// Reinstate makes unavailable messages visible, once their payloads have been read after all.
func (d *Decision) Reinstate(refs []Ref) {
	for _, ref := range refs {
		if q, m := d.find(ref); m != nil {
			d.change(q, m, event.Changed{Cause: event.ByReadable, To: event.Visible, At: d.now})
		}
	}
}
