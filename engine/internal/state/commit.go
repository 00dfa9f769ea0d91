package state

import (
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Commit is a command to ack some messages and send others, all or none. It has at least one of either.
type Commit struct {
	Acks []Ref
	// Sends are each to a different queue, and have no idempotency key of their own.
	Sends []*Send
	// IdempotencyKey, Fingerprint and DiskFull are as in a Send.
	IdempotencyKey *event.Key
	Fingerprint    uint64
	DiskFull       bool
}

// Commit answers with the runs of all the sends, one after another.
func (d *Decision) Commit(commit *Commit) (Receipt, error) {
	// The key is looked up first, since a retry's leases are stale.
	home := d.homeOf(commit)
	if home != nil && commit.IdempotencyKey != nil {
		if answer := home.idempotency.Answer(*commit.IdempotencyKey, d.now); answer != nil {
			if home.idempotency.Fingerprint(*commit.IdempotencyKey) == 0 { // It is from format 1, which had no commits.
				return Receipt{}, home.keyReused()
			}
			return home.repeat(*commit.IdempotencyKey, commit.Fingerprint, answer)
		}
	}
	layout := d.newLayout()
	for i, lease := range commit.Acks {
		_, m, err := d.leased(lease)
		if err == nil && layout.leaving[m.Seq] {
			err = fault.New(fault.Invalid, "the lease is given twice")
		}
		if err != nil {
			return Receipt{}, fault.New(fault.KindOf(err), "ack at index %d: %v; nothing was acked or sent", i, err)
		}
		layout.remove(m)
	}
	plans := make([]sendPlan, len(commit.Sends))
	for i, send := range commit.Sends {
		var err error
		plans[i], err = d.planSend(send, &layout)
		if err != nil {
			return Receipt{}, err
		}
	}
	if err := d.checkRoom(&layout, commit.DiskFull, commit.IdempotencyKey != nil); err != nil {
		return Receipt{}, err
	}

	d.AckBatch(commit.Acks)
	var runs []event.Run
	for i := range plans {
		d.recordSend(&plans[i], new(event.Sent))
		runs = append(runs, plans[i].runs...)
	}
	if runs == nil { // A key is stored as the runs of its answer, so it needs one.
		runs = []event.Run{{First: commit.Acks[0].Seq}}
	}
	d.rememberAnswer(home, commit.IdempotencyKey, commit.Fingerprint, runs)
	return Receipt{Runs: runs}, nil
}

// homeOf returns the queue that remembers a commit's idempotency key, or nil if that is gone.
func (d *Decision) homeOf(commit *Commit) *queue {
	if len(commit.Sends) > 0 {
		return d.state.lookUp(commit.Sends[0])
	}
	return d.state.byID[commit.Acks[0].Queue]
}
