package replica

import "github.com/bobbin-queue/bobbin/engine/fault"

// ticket is how callers wait for one entry. A nil ticket is already committed.
type ticket struct {
	done    chan struct{}
	failure error
	// dropped is set if the entry was never proposed, so that it is in no doubt.
	dropped bool
	// polls have their answer, and are woken only now, which spares each a
	// second wait.
	polls []*poll
	// sweepWork counts what timers have put into the entry, towards maxSweepWork.
	sweepWork int
}

func newTicket() *ticket { return &ticket{done: make(chan struct{})} }

// finish must be called once the ticket can gain no more polls.
func (t *ticket) finish(failure error) {
	if t == nil {
		return
	}
	t.failure = failure
	close(t.done)
	for _, answered := range t.polls {
		close(answered.ready)
	}
}

// wait tells a caller whose own events are in doubt from one that only saw them.
func (t *ticket) wait(changed bool) error {
	if t == nil {
		return nil
	}
	switch <-t.done; {
	case t.failure == nil:
		return nil
	case changed && !t.dropped:
		return fault.New(fault.Unconfirmed, "the change may or may not be stored: %v", t.failure)
	default:
		return t.failure
	}
}
