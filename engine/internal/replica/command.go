package replica

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
	"github.com/bobbin-queue/bobbin/engine/internal/commit"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Submit decides a command and applies its events, and returns without waiting for
// the disk. Nothing that the command saw or did may be revealed until the Future has
// succeeded. One goroutine's commands take effect in the order in which it submits them.
//
// Submit blocks only while the open entry is full, or a queue that the command needs
// has timers overdue. The context bounds that wait alone: after it the command has
// happened. The command may be run more than once, and only its last run counts.
func (r *Replica) Submit(ctx context.Context, command func(*state.Decision) error) commit.Future {
	defer crashOnPanic()
	var result error
	err := r.decide(ctx, func() { result = command(&r.decision) })
	if errors.Is(err, ErrReadOnly) {
		return commit.Resolved(r.readCommitted(command))
	}
	if err != nil {
		return commit.Resolved(err)
	}
	changed := r.applyDecision()
	return r.finishCommand(eventloop.CallerOf(ctx), changed, result)
}

// Transact submits a command, and returns once its outcome is committed.
func (r *Replica) Transact(ctx context.Context, command func(*state.Decision) error) error {
	return r.conclude(eventloop.CallerOf(ctx), r.Submit(ctx, command))
}

// conclude waits for a command, unless its caller will hold the reply back. That caller ends
// its reservation of disk space before the bytes are written, which a nearly full disk cannot allow.
func (r *Replica) conclude(caller eventloop.Caller, outcome commit.Future) error {
	if r.Space.Tight() {
		return outcome.Await(caller)
	}
	return outcome.AwaitOrHold(caller)
}

// TransactEach decides several commands into one entry, each seeing the one before.
// Only the first can wait for overdue timers, so the rest must keep to its queue.
func (r *Replica) TransactEach(ctx context.Context, count int, command func(d *state.Decision, i int)) error {
	defer crashOnPanic()
	first := func() {
		if count > 0 {
			command(&r.decision, 0)
		}
	}
	if err := r.decide(ctx, first); err != nil {
		return err
	}
	changed := r.applyDecision()
	for i := 1; i < count; i++ {
		command(&r.decision, i)
		changed = r.applyDecision() || changed
	}
	caller := eventloop.CallerOf(ctx)
	return r.conclude(caller, r.finishCommand(caller, changed, nil))
}

// QueueConfig returns a queue's committed config. It waits for the disk only if
// some config has just changed, so a request can ask on its way to a command.
func (r *Replica) QueueConfig(ctx context.Context, name string) (config event.Config, revision state.Revision, err error) {
	r.mu.Lock()
	config, revision, found := r.state.Config(name)
	lastChange, serving := r.reconfigured, r.readRefusal() == nil
	r.mu.Unlock()
	if serving && found && lastChange.Await(eventloop.CallerOf(ctx)) == nil {
		return config, revision, nil
	}
	err = r.Transact(ctx, func(d *state.Decision) error {
		config, revision, _ = r.state.Config(name)
		_, err := d.Queue(name)
		return err
	})
	return config, revision, err
}

// Routes returns a topic's, which may not be committed yet: the command that uses them checks them.
func (r *Replica) Routes(ctx context.Context, topic string) (routes *state.Routes, err error) {
	r.mu.Lock()
	if r.pipeline.Refusal() == nil {
		routes = r.state.Routes(topic)
	}
	r.mu.Unlock()
	if routes != nil {
		return routes, nil
	}
	err = r.Transact(ctx, func(d *state.Decision) error {
		routes = r.state.Routes(topic)
		_, err := d.Topic(topic)
		return err
	})
	return routes, err
}

// tellOfPushes calls Config.PushesChanged if there may be more to push from than at its last call.
func (r *Replica) tellOfPushes() {
	if changes := r.state.PushChanges(); changes != r.toldOfPushes && r.PushesChanged != nil {
		r.toldOfPushes = changes
		r.PushesChanged()
	}
}

// crashOnPanic moves a panic to a goroutine where no caller can recover from
// it: the state may be half changed, and the mutex is held.
func crashOnPanic() {
	if cause := recover(); cause != nil {
		go panic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
		select {}
	}
}

// decide takes the mutex, and runs a command on r.decision. Unless it fails, the
// caller must go on to finishCommand, which releases the mutex.
//
// A command must not see a lease or a delay that has run out, so all timers that are
// due are recorded first. If one entry cannot take them all, the decision is guarded:
// a command that touches an overdue queue is void, and runs again after the next commit.
func (r *Replica) decide(ctx context.Context, command func()) error {
	for {
		if err := r.pipeline.Begin(ctx); err != nil {
			return err
		}
		if r.pipeline.Size() == 0 && r.clockWasSet() { // Once an entry is often enough, and costs a busy spool nothing.
			r.followClock()
		}
		now := r.stamps.now()
		swept := r.sweep(now)
		r.decision.Begin(r.state, now)
		if !swept {
			r.decision.Guard()
		}
		command()
		if !r.decision.MustWait() {
			return nil
		}

		r.decision.Begin(r.state, r.decision.Now()) // This voids the command's events.
		sweeping := r.finishCommand(nil, false, nil)
		eventloop.Leave(ctx)
		select {
		case <-sweeping.Done():
		case <-ctx.Done():
		}
	}
}

// applyDecision applies the events that have been decided, adds them to the open
// entry, and begins the next decision. It reports whether there were any.
func (r *Replica) applyDecision() (changed bool) {
	events := r.decision.Events()
	for _, ev := range events {
		r.pipeline.Add(ev)
		r.state.Apply(ev)
		r.properties.Load().follow(r.state, ev)
		r.polls.markChanged(ev.Target())
		switch e := ev.(type) {
		case *event.Sent:
			for _, route := range e.Routes() {
				r.polls.markChanged(route.Queue)
			}
		case *event.QueueCreated, *event.QueueUpdated:
			r.reconfigured = r.pipeline.Latest()
			r.tellOfPushes()
		}
	}
	r.decision.Begin(r.state, r.decision.Now())
	return len(events) > 0
}

// finishCommand records the timers and serves the polls that a command has made due,
// in the same entry. It releases the mutex, and returns the Future for all of that.
// The caller may be nil.
func (r *Replica) finishCommand(caller eventloop.Caller, changed bool, result error) commit.Future {
	now := r.decision.Now()
	swept := r.sweep(now)
	r.servePolls(now, swept)
	r.tasks.review()
	if caller == nil || !r.inline.pays() {
		return r.pipeline.Submit(changed, result)
	}
	future, needsSeal := r.pipeline.SubmitQuietly(changed, result)
	if needsSeal && !caller.Drive(&r.inline) {
		r.loop.wake()
	}
	return future
}
