package replica

import (
	"context"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Reading is the payloads of some messages, and can be used again for others.
type Reading struct {
	// Payloads has nil for one that could not be read.
	Payloads [][]byte
	// Err is why, for the last of those.
	Err error

	refs   []event.PayloadRef
	buffer []byte
}

// Read fetches the payloads of messages whose sends are committed. It tries a
// second time unless the payload is lost, as a disk's error often passes.
func (r *Replica) Read(messages []state.MessageView, into *Reading) {
	into.refs = into.refs[:0]
	for i := range messages {
		into.refs = append(into.refs, messages[i].Payload)
	}
	r.readRefs(into)
	if into.Err != nil && !store.IsLost(into.Err) {
		r.readRefs(into)
	}
}

// AreRecent reports whether the payloads of some messages were written so lately that to read them is quick.
func (r *Replica) AreRecent(messages []state.MessageView) bool {
	from := r.store.RecentFrom()
	for i := range messages {
		if messages[i].Payload.Seq < from {
			return false
		}
	}
	return true
}

func (r *Replica) readRefs(into *Reading) {
	into.Payloads, into.Err = into.Payloads[:0], nil
	into.buffer = r.store.ReadPayloads(into.refs, into.buffer, func(_ int, payload []byte, err error) {
		if err != nil {
			payload, into.Err = nil, err
		}
		into.Payloads = append(into.Payloads, payload)
	})
}

// ErrUnreadable fails a receive that has leased nothing because payloads cannot be read.
var ErrUnreadable = fault.New(fault.Unavailable, "the payloads of waiting messages cannot be read; try again, or see the server's log")

// Withdraw takes back the leased messages that a Reading lacks, and reports for
// each message whether it may still be delivered.
//
// They are set aside, so that the rest of the queue is served. Only a loss is
// known to be confined to them: after any other failure the next messages would
// probably fail too, so a grant with nothing left to deliver is ErrUnreadable.
// A shortage of files or memory sets nothing aside.
func (r *Replica) Withdraw(granted []state.MessageView, reading *Reading) (deliver []bool, err error) {
	cause := reading.Err
	var tookBack bool
	err = r.Transact(context.Background(), func(d *state.Decision) error {
		if disk.IsShortage(cause) {
			d.GiveBack(granted)
		} else {
			deliver = d.Withdraw(granted, func(i int) bool { return reading.Payloads[i] != nil })
		}
		tookBack = len(d.Events()) > 0 // Otherwise the messages had gone, and their file with them.
		return nil
	})
	if !tookBack && err == nil && !disk.IsShortage(cause) {
		return deliver, nil
	}
	r.ReportUnreadable(cause)
	switch {
	case err != nil:
		return nil, fault.New(fault.Unconfirmed, "messages were leased, but could not be read: %v", err)
	case !store.IsLost(cause) && !slices.Contains(deliver, true):
		return nil, ErrUnreadable
	}
	return deliver, nil
}

// ReportUnreadable is for a payload that a call could not read, though its
// message is still stored. If it is damaged, another replica takes over.
func (r *Replica) ReportUnreadable(cause error) {
	r.Log.Error().Err(cause).Msg("cannot read a payload")
	r.tellGroup(func(s *raftSource) { s.noteUnreadable(cause) })
}
