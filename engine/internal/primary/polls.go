package primary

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
func (p *Primary) Receive(ctx context.Context, request Poll) (state.Grant, error) {
	defer crashOnPanic()
	if err := p.enter(ctx); err != nil {
		return state.Grant{}, err
	}
	var grant state.Grant
	logged := p.open.Size()
	queue, refusal := p.decision.Admit(request.Queue, request.Receive)
	if refusal == nil {
		grant = p.pick(queue, &request)
		p.grant(grant)
	}
	if changed := p.open.Size() > logged; refusal != nil || len(grant.Messages) > 0 || grant.Again || request.Wait <= 0 {
		if err := p.leave().wait(changed); err != nil {
			return state.Grant{}, err
		}
		return grant, refusal
	}
	parked := p.park(queue, request, grant.RetryAt)
	cancel := p.stamps.at(p.decision.Now().Add(request.Wait), func() { p.giveUp(parked, nil) })
	defer cancel()
	p.leave()
	return p.await(ctx, parked)
}

// pick decides a receive, once it has cleared the dead letters from its way. If
// those fill the open entry, the grant is empty and says Again.
func (p *Primary) pick(queue event.QueueID, request *Poll) state.Grant {
	for {
		grant := p.decision.Receive(queue, request.Receive, request.Buffer)
		if !grant.Again {
			return grant
		}
		if p.apply(); p.open.Size() >= maxOpenBytes {
			return grant
		}
	}
}

func (p *Primary) grant(picked state.Grant) {
	p.apply()
	p.decision.Granted(picked)
}

func (p *Primary) park(queue event.QueueID, request Poll, retryAt event.Instant) *poll {
	l := p.polls.lines[queue]
	if l == nil {
		l = &line{queue: queue, refill: p.newAlarm(func() { p.refilled(queue) })}
		p.polls.lines[queue] = l
	}
	l.refill.setBy(retryAt)
	parked := &poll{Poll: request, line: l, ready: make(chan struct{})}
	parked.place = l.polls.PushBack(parked)
	return parked
}

func (p *Primary) refilled(queue event.QueueID) {
	_ = p.Transact(context.Background(), func(*state.Decision) error { // A failure ends the polls.
		p.polls.stir(queue)
		return nil
	})
}

func (p *Primary) await(ctx context.Context, parked *poll) (state.Grant, error) {
	select {
	case <-parked.ready:
	case <-ctx.Done():
		p.giveUp(parked, ctx.Err())
		<-parked.ready
	}
	if err := parked.ticket.wait(len(parked.grant.Messages) > 0); err != nil {
		return state.Grant{}, err
	}
	return parked.grant, parked.err
}

func (p *Primary) giveUp(parked *poll, reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if parked.line != nil {
		p.answer(parked, reason)
	}
}

// answer takes a poll out of its line, to be woken by the next commit.
func (p *Primary) answer(parked *poll, err error) {
	l := parked.line
	if l.polls.Remove(parked.place); l.polls.Len() == 0 {
		l.refill.stop()
		delete(p.polls.lines, l.queue)
	}
	parked.line, parked.err, parked.ticket = nil, err, p.latest()
	if parked.ticket == nil {
		close(parked.ready)
	} else {
		parked.ticket.polls = append(parked.ticket.polls, parked)
	}
}

// servePolls puts a lease in the same entry as the event that made it possible.
func (p *Primary) servePolls(now event.Instant) {
	for i := 0; i < len(p.polls.stirred); i++ {
		l := p.polls.stirred[i]
		for l.polls.Len() > 0 && p.serve(l.polls.Front().Value.(*poll), now) {
			continue
		}
		l.stirred, p.polls.stirred[i] = false, nil
	}
	p.polls.stirred = p.polls.stirred[:0]
}

func (p *Primary) serve(parked *poll, now event.Instant) (answered bool) {
	l := parked.line
	if !p.state.Has(l.queue) {
		p.answer(parked, fault.New(fault.QueueNotFound, "queue %q was deleted during the wait", parked.Queue).About(parked.Queue))
		return true
	}
	p.decision.Begin(p.state, now)
	grant := p.pick(l.queue, &parked.Poll)
	if len(grant.Messages) == 0 && !grant.Again {
		l.refill.setBy(grant.RetryAt)
		return false
	}
	if parked.Alive == nil || parked.Alive() {
		p.grant(grant)
		parked.grant = grant
	}
	p.answer(parked, nil)
	return true
}

func (p *Primary) endPolls(reason error) {
	for _, l := range p.polls.lines {
		for l.polls.Len() > 0 {
			p.answer(l.polls.Front().Value.(*poll), reason)
		}
	}
}
