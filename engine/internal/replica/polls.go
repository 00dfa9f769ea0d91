package replica

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/commit"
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
	// Watch has the poll lease nothing. It ends, with an empty grant, once it could have.
	Watch bool
}

type poll struct {
	Poll
	line  *line // nil once it has its answer
	place *list.Element

	// ready is closed once it has its answer, and outcome is done. Any caller is then woken.
	ready   chan struct{}
	caller  eventloop.Caller
	grant   state.Grant
	outcome commit.Future
}

// Wake implements eventloop.Waker.
func (p *poll) Wake() {
	close(p.ready)
	if p.caller != nil {
		p.caller.Wake()
	}
}

// line is the polls parked on one queue, longest waiting first.
type line struct {
	queue event.QueueID
	polls list.List
	// changed is set while it is listed in parkedPolls.changed.
	changed bool
	// retry rings when the queue's rate limit allows another delivery.
	retry alarm
}

type parkedPolls struct {
	lines map[event.QueueID]*line
	// changed has the lines whose queues have had an event since they were last served.
	changed []*line
}

// markChanged notes that a queue has changed. Any event may have made a message
// deliverable, so none is singled out, and none can be missed.
func (parked *parkedPolls) markChanged(queue event.QueueID) {
	if l := parked.lines[queue]; l != nil && !l.changed {
		l.changed, parked.changed = true, append(parked.changed, l)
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
	sizeBefore := r.pipeline.Size()
	if refusal == nil {
		grant = r.pick(queue, &request)
	}
	answered := refusal != nil || len(grant.Messages) > 0 || grant.Again || request.Wait <= 0
	if request.Watch {
		r.decision.Begin(r.state, r.decision.Now()) // This voids the lease.
		grant.Messages = nil
	} else if refusal == nil {
		r.grant(grant)
	}
	caller := eventloop.CallerOf(ctx)
	if answered {
		outcome := r.finishCommand(caller, r.pipeline.Size() > sizeBefore, refusal)
		if err := outcome.Await(caller); err != nil {
			return state.Grant{}, err
		}
		return grant, nil
	}

	parked := r.park(queue, request, grant.RetryAt)
	parked.caller = caller
	cancel := r.Clock.At(r.stamps.elapsedAt(r.decision.Now().Add(request.Wait)), func() { r.giveUp(parked, nil) })
	defer cancel()
	r.finishCommand(caller, false, nil)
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
		r.applyDecision()
		if r.pipeline.Full() {
			return grant
		}
	}
}

func (r *Replica) grant(picked state.Grant) {
	r.applyDecision()
	r.decision.Granted(picked)
}

func (r *Replica) park(queue event.QueueID, request Poll, retryAt event.Instant) *poll {
	l := r.polls.lines[queue]
	if l == nil {
		l = &line{queue: queue, retry: alarm{at: r.Clock.At}}
		l.retry.ring = func() { r.retryLine(l) }
		r.polls.lines[queue] = l
	}
	l.retry.setBy(r.stamps.elapsedAt(retryAt))
	parked := &poll{Poll: request, line: l, ready: make(chan struct{})}
	parked.place = l.polls.PushBack(parked)
	return parked
}

// retryLine has a line served again, though its queue has had no event.
func (r *Replica) retryLine(l *line) {
	_ = r.Transact(context.Background(), func(*state.Decision) error { // A failure ends the polls.
		l.retry.stop()
		r.polls.markChanged(l.queue)
		return nil
	})
}

func (r *Replica) await(ctx context.Context, parked *poll) (state.Grant, error) {
	if parked.caller != nil {
		defer context.AfterFunc(ctx, func() { r.giveUp(parked, ctx.Err()) })()
		for !commit.IsClosed(parked.ready) {
			parked.caller.Park()
		}
	}
	select {
	case <-parked.ready:
	case <-ctx.Done():
		r.giveUp(parked, ctx.Err())
		<-parked.ready
	}
	if err := parked.outcome.Wait(); err != nil {
		return state.Grant{}, err
	}
	return parked.grant, nil
}

func (r *Replica) giveUp(parked *poll, reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if parked.line != nil {
		r.answer(parked, reason)
	}
}

// answer takes a poll out of its line. Its caller wakes once all events so far are committed.
func (r *Replica) answer(parked *poll, err error) {
	l := parked.line
	l.polls.Remove(parked.place)
	if l.polls.Len() == 0 {
		l.retry.stop()
		delete(r.polls.lines, l.queue)
	}
	parked.line = nil
	r.pipeline.Notify(parked, &parked.outcome, len(parked.grant.Messages) > 0, err)
}

// servePolls puts a lease in the same entry as the event that made it possible.
// Unless every queue has been swept, the overdue ones stay listed for later.
func (r *Replica) servePolls(now event.Instant, swept bool) {
	var later []*line
	for i := 0; i < len(r.polls.changed); i++ {
		l := r.polls.changed[i]
		r.polls.changed[i] = nil
		if !swept && r.state.Overdue(l.queue, now) {
			later = append(later, l)
			continue
		}
		for answered := true; answered && l.polls.Len() > 0; {
			answered = r.serve(l.polls.Front().Value.(*poll), now)
		}
		l.changed = false
	}
	r.polls.changed = append(r.polls.changed[:0], later...)
}

// serve tries a receive for the first poll of a line. A client that has gone is leased nothing.
func (r *Replica) serve(parked *poll, now event.Instant) (answered bool) {
	l := parked.line
	if !r.state.Has(l.queue) {
		r.answer(parked, fault.New(fault.QueueNotFound, "queue %q was deleted during the wait", parked.Queue).About(parked.Queue))
		return true
	}
	r.decision.Begin(r.state, now)
	grant := r.pick(l.queue, &parked.Poll)
	if len(grant.Messages) == 0 && !grant.Again {
		l.retry.setBy(r.stamps.elapsedAt(grant.RetryAt))
		return false
	}
	if !parked.Watch && (parked.Alive == nil || parked.Alive()) {
		r.grant(grant)
		parked.grant = grant
	}
	r.answer(parked, nil)
	return true
}

func (r *Replica) endPolls(reason error) {
	for _, queue := range slices.Sorted(maps.Keys(r.polls.lines)) { // In order, so that a simulation repeats.
		l := r.polls.lines[queue]
		for l.polls.Len() > 0 {
			r.answer(l.polls.Front().Value.(*poll), reason)
		}
	}
}
