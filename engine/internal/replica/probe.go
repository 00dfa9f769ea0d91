package replica

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const probeEvery = 5 * time.Second

// prober is the task that tries again to read the payloads of unavailable messages,
// and puts back those that it can read.
type prober struct{ r *Replica }

func (t prober) due() time.Duration {
	if t.r.state.Gauges().ByState[event.Unavailable] == 0 {
		return never
	}
	return t.r.Clock.Elapsed() + probeEvery
}

func (t prober) run() {
	var queues []string
	_ = t.r.Transact(context.Background(), func(d *state.Decision) error { // A failure leaves nothing to probe.
		queues = d.QueuesWithUnavailable()
		return nil
	})
	for _, queue := range queues {
		for after, more := event.Seq(0), true; more; {
			after, more = t.probePage(queue, after)
		}
	}
}

func (t prober) probePage(queue string, after event.Seq) (last event.Seq, more bool) {
	const pageSize = 16
	r := t.r
	var page []state.MessageView
	err := r.Transact(context.Background(), func(d *state.Decision) (err error) {
		d.SeeHidden()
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
	if disk.IsShortage(reading.Err) {
		return 0, false
	}
	for i, payload := range reading.Payloads {
		if payload != nil {
			readable = append(readable, page[i].Ref)
		} else {
			unreadable = page[i].Ref.Seq
		}
	}
	err = r.Transact(context.Background(), func(d *state.Decision) error {
		d.SeeHidden()
		// The damage may never have been reported to this replica's group: the message
		// may have been set aside by a redrive, or before a restart.
		if kept, _ := d.Lookup(queue, []event.Seq{unreadable}); len(kept) > 0 {
			r.tellGroup(func(s *raftSource) { s.noteUnreadable(reading.Err) })
		}
		d.Reinstate(readable)
		return nil
	})
	return page[len(page)-1].Ref.Seq, err == nil
}
