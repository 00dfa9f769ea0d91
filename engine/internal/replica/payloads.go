package replica

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// probeEvery is how often the payloads of unavailable messages are tried again.
const probeEvery = 5 * time.Second

// Reading is the payloads of some messages, and can be used again for others.
type Reading struct {
	// Payloads has nil for one that could not be read.
	Payloads [][]byte
	// Err is why, for the last of those.
	Err error

	refs   []event.PayloadRef
	buffer []byte
}

// Read fetches the payloads of messages whose sends are committed.
func (r *Replica) Read(messages []state.MessageView, into *Reading) {
	into.refs, into.Payloads, into.Err = into.refs[:0], into.Payloads[:0], nil
	for i := range messages {
		into.refs = append(into.refs, messages[i].Payload)
	}
	into.buffer = r.store.ReadPayloads(into.refs, into.buffer, func(_ int, payload []byte, err error) {
		if err != nil {
			payload, into.Err = nil, err
		}
		into.Payloads = append(into.Payloads, payload)
	})
}

// Withdraw sets aside the leased messages that a Reading lacks, and reports for
// each message whether it may still be delivered.
func (r *Replica) Withdraw(granted []state.MessageView, reading *Reading) (deliver []bool, err error) {
	var setAside bool
	err = r.Transact(context.Background(), func(d *state.Decision) error {
		deliver = d.Withdraw(granted, func(i int) bool { return reading.Payloads[i] != nil })
		setAside = len(d.Events()) > 0 // Otherwise the message had gone, and its file with it.
		return nil
	})
	if setAside {
		r.Log.Error().Err(reading.Err).Msg("cannot read a payload; its message is unavailable until that works")
		r.loop.post(func() error { return r.loop.suspect(reading.Err) })
	}
	return deliver, err
}

// ReportUnreadable is for a payload that a call could not read, though its
// message is still stored. If it is damaged, another replica takes over.
func (r *Replica) ReportUnreadable(cause error) {
	r.Log.Error().Err(cause).Msg("cannot read a payload")
	r.loop.post(func() error { return r.loop.suspect(cause) })
}

func (r *Replica) probeUnavailable() {
	var queues []string
	_ = r.Transact(context.Background(), func(d *state.Decision) error { // A failure leaves nothing to probe.
		queues = d.QueuesWithUnavailable()
		return nil
	})
	for _, queue := range queues {
		for after, more := r.probePage(queue, 0); more; {
			after, more = r.probePage(queue, after)
		}
	}
}

func (r *Replica) probePage(queue string, after event.Seq) (last event.Seq, more bool) {
	const pageSize = 16
	var page []state.MessageView
	err := r.Transact(context.Background(), func(d *state.Decision) (err error) {
		page, err = d.Messages(queue, state.Filter{States: []event.State{event.Unavailable}, After: after, Limit: pageSize})
		return err
	})
	if err != nil || len(page) == 0 {
		return 0, false
	}
	var reading Reading
	var readable []state.Ref
	var unreadable event.Seq
	r.Read(page, &reading)
	for i, payload := range reading.Payloads {
		if payload != nil {
			readable = append(readable, page[i].Ref)
		} else {
			unreadable = page[i].Ref.Seq
		}
	}
	err = r.Transact(context.Background(), func(d *state.Decision) error {
		// Whoever set it aside may have been a move task, or a run that has ended since.
		if kept, _ := d.Lookup(queue, []event.Seq{unreadable}); len(kept) > 0 {
			r.loop.post(func() error { return r.loop.suspect(reading.Err) })
		}
		d.Reinstate(readable)
		return nil
	})
	return page[len(page)-1].Ref.Seq, err == nil
}
