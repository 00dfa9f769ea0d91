package state

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// GiveBack makes the messages of a grant visible again, at no cost in retries.
// It is for a read that failed through no fault of their payloads.
func (d *Decision) GiveBack(granted []MessageView) {
	for i := range granted {
		if q, m := d.find(granted[i].Ref); m != nil {
			d.change(q, m, event.Changed{Cause: event.ByUnreadable, To: event.Visible, At: d.now})
		}
	}
}
