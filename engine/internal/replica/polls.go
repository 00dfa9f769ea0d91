package replica

import (
	"container/list"
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Poll is a receive that may wait.
type Poll struct {
	Queue   string
	Receive state.Receive
	Wait    time.Duration
	// Alive, if set, is asked before a parked poll is leased anything.
	Alive  func() bool
	Buffer []state.MessageView
}

type poll struct {
	Poll
	line  *line // nil once it has its answer
	place *list.Element

	ready  chan struct{}
	grant  state.Grant
	err    error
	ticket *ticket
}

// line is the polls parked on one queue, longest waiting first.
type line struct {
	queue   event.QueueID
	polls   list.List
	stirred bool
	// refill rings when the queue's rate limit allows another delivery.
	refill alarm
}

type parkedPolls struct {
	lines   map[event.QueueID]*line
	stirred []*line
}

// stir notes that a queue has changed. Any event may have made a message
// deliverable, so none is singled out, and none can be missed.
func (parked *parkedPolls) stir(queue event.QueueID) {
	if l := parked.lines[queue]; l != nil && !l.stirred {
		l.stirred, parked.stirred = true, append(parked.stirred, l)
	}
}

// Receive leases what is deliverable, or waits until something is. The context
// ends the wait with its own error.
func (r *Replica) Receive(ctx context.Context, request Poll) (state.Grant, error) {
	defer crashOnPanic()
	var queue event.QueueID
	var refusal error
	if err := r.decide(ctx, func() { queue, refusal = r.decision.Admit(request.Queue, request.Receive) }); err != nil {
		return state.Grant{}, err
	}
	var grant state.Grant
	logged := r.open.Size()
	if refusal == nil {
		grant = r.pick(queue, &request)
		r.grant(grant)
	}
	if changed := r.open.Size() > logged; refusal != nil || len(grant.Messages) > 0 || grant.Again || request.Wait <= 0 {
		if err := r.leave().wait(changed); err != nil {
			return state.Grant{}, err
		}
		return grant, refusal
	}
	parked := r.park(queue, request, grant.RetryAt)
	cancel := r.stamps.at(r.decision.Now().Add(request.Wait), func() { r.giveUp(parked, nil) })
	defer cancel()
	r.leave()
	return r.await(ctx, parked)
}

// pick decides a receive, once it has cleared the dead letters from its way. If
// those fill the open entry, the grant is empty and says Again.
func (r *Replica) pick(queue event.QueueID, request *Poll) state.Grant {
	for {
		grant := r.decision.Receive(queue, request.Receive, request.Buffer)
		if !grant.Again {
			return grant
		}
		r.apply()
		if r.open.Size() >= maxOpenBytes {
			return grant
		}
	}
}

func (r *Replica) grant(picked state.Grant) {
	r.apply()
	r.decision.Granted(picked)
}

func (r *Replica) park(queue event.QueueID, request Poll, retryAt event.Instant) *poll {
	l := r.polls.lines[queue]
	if l == nil {
		l = &line{queue: queue, refill: r.newAlarm(func() { r.refilled(queue) })}
		r.polls.lines[queue] = l
	}
	l.refill.setBy(retryAt)
	parked := &poll{Poll: request, line: l, ready: make(chan struct{})}
	parked.place = l.polls.PushBack(parked)
	return parked
}

func (r *Replica) refilled(queue event.QueueID) {
	_ = r.Transact(context.Background(), func(*state.Decision) error { // A failure ends the polls.
		r.polls.stir(queue)
		return nil
	})
}

func (r *Replica) await(ctx context.Context, parked *poll) (state.Grant, error) {
	select {
	case <-parked.ready:
	case <-ctx.Done():
		r.giveUp(parked, ctx.Err())
		<-parked.ready
	}
	if err := parked.ticket.wait(len(parked.grant.Messages) > 0); err != nil {
		return state.Grant{}, err
	}
	return parked.grant, parked.err
}

func (r *Replica) giveUp(parked *poll, reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if parked.line != nil {
		r.answer(parked, reason)
	}
}

// answer takes a poll out of its line, to be woken by the next commit.
func (r *Replica) answer(parked *poll, err error) {
	l := parked.line
	l.polls.Remove(parked.place)
	if l.polls.Len() == 0 {
		l.refill.stop()
		delete(r.polls.lines, l.queue)
	}
	parked.line, parked.err, parked.ticket = nil, err, r.latest()
	if parked.ticket == nil {
		close(parked.ready)
	} else {
		parked.ticket.polls = append(parked.ticket.polls, parked)
	}
}

// servePolls puts a lease in the same entry as the event that made it possible.
// Unless every queue has been swept, the overdue ones stay stirred for later.
func (r *Replica) servePolls(now event.Instant, swept bool) {
	var later []*line
	for i := 0; i < len(r.polls.stirred); i++ {
		l := r.polls.stirred[i]
		r.polls.stirred[i] = nil
		if !swept && r.state.Overdue(l.queue, now) {
			later = append(later, l)
			continue
		}
		for l.polls.Len() > 0 && r.serve(l.polls.Front().Value.(*poll), now) {
			continue
		}
		l.stirred = false
	}
	r.polls.stirred = append(r.polls.stirred[:0], later...)
}

func (r *Replica) serve(parked *poll, now event.Instant) (answered bool) {
	l := parked.line
	if !r.state.Has(l.queue) {
		r.answer(parked, fault.New(fault.QueueNotFound, "queue %q was deleted during the wait", parked.Queue).About(parked.Queue))
		return true
	}
	r.decision.Begin(r.state, now)
	grant := r.pick(l.queue, &parked.Poll)
	if len(grant.Messages) == 0 && !grant.Again {
		l.refill.setBy(grant.RetryAt)
		return false
	}
	if parked.Alive == nil || parked.Alive() {
		r.grant(grant)
		parked.grant = grant
	}
	r.answer(parked, nil)
	return true
}

func (r *Replica) endPolls(reason error) {
	for _, l := range r.polls.lines {
		for l.polls.Len() > 0 {
			r.answer(l.polls.Front().Value.(*poll), reason)
		}
	}
}
