package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Issued reports whether a message has ever had the id.
func (d *Decision) Issued(id ID) bool {
	seq := d.SeqOf(id)
	return seq != 0 && seq <= d.state.lastSeq
}

// CheckReplay refuses a replay that would, as things stand, be refused part of
// the way. It records nothing, and reports whether the queue must be created.
func (d *Decision) CheckReplay(send *Send, messages, bytes int64, mayCreate bool, config event.Config, schedules []event.Schedule) (create bool, err error) {
	q, err := d.queue(send.Queue)
	create = err != nil && mayCreate
	switch {
	case create:
		err = d.checkRestore(send.Queue, config, schedules)
	case err == nil && q.draining:
		err = draining(q)
	}
	if err == nil {
		err = d.checkRetentionCap(send.LongestTTL)
	}
	if err == nil && messages > 0 {
		err = d.checkCaps(Gauges{Total: d.state.gauges.Total + messages, Bytes: d.state.gauges.Bytes + bytes})
	}
	return create, err
}

// LastSeq returns the number of the spool's latest message.
func (d *Decision) LastSeq() event.Seq { return d.state.lastSeq }
