package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// The audit log is the messages of two queues in the catalog's spool. So every node has
// it, and it outlives whatever it names. Refusals are kept apart, so that a stranger
// cannot push other acts out.

// AuditRetention is how long an act is kept, unless its queue fills first.
const AuditRetention = 400 * 24 * time.Hour

type auditQueue struct {
	name string
	most int64
}

var acts, refusals = auditQueue{"audit.acts", 1_000_000}, auditQueue{"audit.refusals", 100_000}

// auditPage is how many acts one read looks at.
const auditPage = 1000

// AuditEntry is one act. It crosses the network as JSON.
type AuditEntry struct {
	// Key sets it apart from every other, so that a retry stores it once.
	Key     event.Key
	Refusal bool
	Text    []byte
	// Seq is its place in the log, once it is there.
	Seq event.Seq
}

var errNoRoomForAudit = fault.New(fault.DiskFull, "the disk is too full for the audit log")

// AppendAudit stores entries on the catalog's primary, in one write.
func AppendAudit(ctx context.Context, primary *replica.Replica, entries []AuditEntry) error {
	var bytes int64
	for _, entry := range entries {
		bytes += 2 * int64(len(entry.Text))
	}
	if !primary.ReserveSpace(bytes) {
		return errNoRoomForAudit
	}
	defer primary.Space.Release(bytes)
	steps := []func(*state.Decision, *AuditEntry) error{makeAuditQueue, dropOldestAct, sendAct}
	var failure error
	err := primary.TransactEach(ctx, len(entries)*len(steps), func(d *state.Decision, i int) {
		if i == 0 {
			d.NeedEveryQueue()
		}
		failure = cmp.Or(failure, steps[i%len(steps)](d, &entries[i/len(steps)]))
	})
	return cmp.Or(err, failure)
}

func (e *AuditEntry) queue() auditQueue {
	if e.Refusal {
		return refusals
	}
	return acts
}

func makeAuditQueue(d *state.Decision, e *AuditEntry) error {
	config := event.Config{Settings: event.Settings{Retention: AuditRetention, DedupWindow: settings.MaxDedupWindow}}
	if _, err := d.CreateQueue(e.queue().name, config, 0); fault.KindOf(err) != fault.QueueExists {
		return err
	}
	return nil
}

func dropOldestAct(d *state.Decision, e *AuditEntry) error {
	q, err := d.Queue(e.queue().name)
	if err != nil || q.Stats.Total < e.queue().most {
		return err
	}
	ends, err := d.Ends(q.Name)
	if err != nil {
		return err
	}
	return d.DiscardBySeq(q.Name, []event.Seq{ends[0].Ref.Seq})
}

func sendAct(d *state.Decision, e *AuditEntry) error {
	_, err := d.Send(&state.Send{Queue: e.queue().name, Messages: []event.Message{{Size: uint32(len(e.Text)), Payload: e.Text}}, DedupKeys: []*event.Key{&e.Key}})
	return err
}

// ReadAudit returns the next entries after a place, oldest first. It returns none only at the end.
func ReadAudit(ctx context.Context, r *replica.Replica, after event.Seq) ([]AuditEntry, error) {
	var views []state.MessageView
	err := r.Transact(ctx, func(d *state.Decision) error {
		views = AuditMessages(d, after, auditPage)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var reading replica.Reading
	r.Read(views, &reading)
	if reading.Err != nil {
		r.ReportUnreadable(reading.Err)
		return nil, fault.New(fault.Unavailable, "part of the audit log cannot be read; try again, or see the server's log")
	}
	entries := make([]AuditEntry, len(views))
	for i := range views {
		entries[i] = AuditEntry{Seq: views[i].Ref.Seq, Text: reading.Payloads[i]}
	}
	return entries, nil
}

// AuditMessages lists those of both queues after a place, oldest first.
func AuditMessages(d *state.Decision, after event.Seq, limit int) (views []state.MessageView) {
	for _, q := range []auditQueue{acts, refusals} {
		page, _ := d.Messages(q.name, state.Filter{After: after, Limit: limit}) // A queue is missing until its first act.
		views = append(views, page...)
	}
	slices.SortFunc(views, func(a, b state.MessageView) int { return cmp.Compare(a.Ref.Seq, b.Ref.Seq) })
	return views[:min(len(views), limit)]
}
