package state

import "github.com/bobbin-queue/bobbin/engine/fault"

// Seen is what a caller has seen of a queue. Package engine documents the fields.
type Seen struct {
	UID                     string
	AddedTotal, FailedTotal *int64
}

// CheckSeen refuses if a queue has been replaced, or has messages that the caller has not seen.
func (d *Decision) CheckSeen(name string, seen Seen) error {
	q, err := d.queueWithUID(name, seen.UID)
	switch {
	case err != nil:
		return err
	case seen.AddedTotal != nil && *seen.AddedTotal != q.counters.Added:
		return fault.New(fault.StaleToken, "messages have come to queue %q meanwhile: its addedTotal is %d, not %d", name, q.counters.Added, *seen.AddedTotal)
	case seen.FailedTotal != nil && *seen.FailedTotal != q.counters.Failed:
		return fault.New(fault.StaleToken, "messages of queue %q have failed meanwhile: its failedTotal is %d, not %d", name, q.counters.Failed, *seen.FailedTotal)
	}
	return nil
}
