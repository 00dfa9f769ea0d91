package state

import "github.com/bobbin-queue/bobbin/engine/fault"

// Seen is what a caller has seen of a queue. Package engine documents the fields.
type Seen struct {
	UID                                  string
	AddedTotal, FailedTotal, NackedTotal *int64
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
	case seen.NackedTotal != nil && *seen.NackedTotal != q.counters.Nacked:
		return fault.New(fault.StaleToken, "messages of queue %q have been nacked meanwhile: its nackedTotal is %d, not %d", name, q.counters.Nacked, *seen.NackedTotal)
	}
	return nil
}

// CheckTopicSeen refuses if a topic has been replaced. An empty uid is not checked.
func (d *Decision) CheckTopicSeen(name, uid string) error {
	q, err := d.topic(name)
	if err != nil || uid == "" {
		return err
	}
	if current := d.state.uid(q); current != uid {
		return fault.New(fault.QueueReplaced, "topic %q has uid %s, not the one given", name, current).About(current)
	}
	return nil
}
