// Package replica runs one node's copy of a spool. As the primary it orders
// commands, commits their events, keeps the timers, and wakes parked receives.
// As a follower it applies what the primary has committed.
//
// A command is decided and applied under one mutex, on its caller's goroutine,
// and its events join the open entry. One goroutine commits entries, and the
// next fills while it syncs.
//
// Invariant: a primary's memory runs ahead of the log, but no call returns until
// all that it saw is committed. That holds for reads and refusals too.
package replica

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// maxOpenBytes is the size of open entry at which commands wait for the disk.
const maxOpenBytes = 16 << 20

// Clients hear these. Any cause, which names files, goes to the log.
var (
	errClosed      = fault.New(fault.Unavailable, "the spool is closed")
	errStalled     = fault.New(fault.Unavailable, "the spool cannot write to its disk, and keeps trying")
	errStopped     = fault.New(fault.Unavailable, "the spool has stopped after a fault in its disk or its files; see the server's log")
	errShorthanded = fault.New(fault.Unavailable, "the spool is down to one copy, and refuses calls until it has two")
)

// Replica is a running copy of a spool. It is safe for concurrent use.
type Replica struct {
	Config
	store   *store.Store
	loop    *loop
	history *history.Recorder
	// weight lets a send ask for disk space without taking the mutex.
	weight atomic.Int64
	// properties is nil until a caller asks for it, and again whenever the replica stops serving.
	properties atomic.Pointer[PropertyIndex]
	keptLogs   keptLogs

	mu       sync.Mutex
	state    *state.State
	stamps   stamper
	decision state.Decision
	open     *event.Builder
	// filling is the open entry's ticket, and sealed that of the entry before
	// it, until that is committed.
	filling, sealed *ticket
	// shared is set if another node could have become the primary unnoticed, and
	// awaited once a call has to rule that out.
	shared, awaited bool
	// refusal is why commands are not taken, and trouble what is wrong with the replica.
	refusal, trouble error

	polls    parkedPolls
	sweeper  alarm
	prober   alarm
	redriver alarm
	// redriving is set during a step of a redrive, so that one runs at a time.
	redriving bool
	// catchingUp is set while catchUp waits between two parts of a sweep.
	catchingUp bool
	// reconfigured is the ticket of the last change to any queue's config.
	reconfigured *ticket
	wishes       wishes
	status       Status
	// nextCommit is nil unless a feed waits for it to close.
	nextCommit chan struct{}
}

// Image returns the state as it is in memory, which may be ahead of the disk.
func (r *Replica) Image() *state.Image {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Freeze()
}

// Transact decides a command, and returns once the outcome is committed. The
// context bounds only the wait for a turn: after that the command has happened.
// The command may be run more than once, and only its last run counts.
func (r *Replica) Transact(ctx context.Context, command func(*state.Decision) error) error {
	defer crashOnPanic()
	if r.Copy {
		return r.look(command)
	}
	var refusal error
	if err := r.decide(ctx, func() { refusal = command(&r.decision) }); err != nil {
		return err
	}
	changed := r.apply()
	if err := r.leave().wait(changed); err != nil {
		return err
	}
	return refusal
}

// TransactEach decides several commands in one turn, each seeing the one before.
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
	changed := r.apply()
	for i := 1; i < count; i++ {
		command(&r.decision, i)
		changed = r.apply() || changed
	}
	return r.leave().wait(changed)
}

// QueueConfig returns a queue's committed config. It waits for the disk only if
// some config has just changed, so a request can ask on its way to a command.
func (r *Replica) QueueConfig(ctx context.Context, name string) (config event.Config, revision state.Revision, err error) {
	r.mu.Lock()
	config, revision, found := r.state.Config(name)
	changed, serving := r.reconfigured, r.refusal == nil
	r.mu.Unlock()
	if serving && found && changed.wait(false) == nil {
		return config, revision, nil
	}
	err = r.Transact(ctx, func(d *state.Decision) error {
		config, revision, _ = r.state.Config(name)
		_, err := d.Queue(name)
		return err
	})
	return config, revision, err
}

// crashOnPanic moves a panic to a goroutine where no caller can recover from
// it: the state may be half changed, and the mutex is held.
func crashOnPanic() {
	if cause := recover(); cause != nil {
		go panic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
		select {}
	}
}

// enter takes the mutex, and begins a decision. If the open entry has no room for
// all the timers that are due, that decision is guarded.
func (r *Replica) enter(ctx context.Context) error {
	if r.Copy {
		return ErrReadOnly
	}
	for ctx.Err() == nil {
		r.mu.Lock()
		if refusal := r.refusal; refusal != nil {
			r.mu.Unlock()
			return refusal
		}
		if r.open.Size() == 0 && r.clockWasSet() { // Once an entry is often enough, and costs a busy spool nothing.
			r.followClock()
		}
		now := r.stamps.now()
		swept := r.sweep(now)
		if r.open.Size() < maxOpenBytes {
			r.decision.Begin(r.state, now)
			if !swept {
				r.decision.Guard()
			}
			return nil
		}
		select {
		case <-r.unlock().done:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// leave follows up what a command has caused, releases the mutex, and returns
// the ticket that covers all of it.
func (r *Replica) leave() *ticket {
	now := r.decision.Now()
	swept := r.sweep(now)
	r.servePolls(now, swept)
	if !r.catchingUp {
		r.sweeper.setBy(r.state.NextDue())
	}
	if !r.redriving {
		r.redriver.setBy(r.state.NextRedrive())
	}
	if r.state.Gauges().ByState[event.Unavailable] > 0 {
		r.prober.setBy(r.decision.Now().Add(probeEvery))
	}
	return r.unlock()
}

func (r *Replica) unlock() *ticket {
	covering := r.latest()
	if r.shared { // An entry that was sealed before the call began proves nothing.
		covering, r.awaited = r.filling, true
	}
	unsealed := covering == r.filling
	r.mu.Unlock()
	if unsealed {
		r.loop.nudge()
	}
	return covering
}

// latest returns the ticket of the last event, or nil if that is committed.
func (r *Replica) latest() *ticket {
	if r.open.Size() > 0 {
		return r.filling
	}
	return r.sealed
}

func (r *Replica) apply() (changed bool) {
	events := r.decision.Events()
	for _, ev := range events {
		r.open.Add(ev)
		r.state.Apply(ev)
		r.properties.Load().follow(r.state, ev)
		r.polls.stir(ev.Target())
		switch ev.(type) {
		case *event.QueueCreated, *event.QueueUpdated:
			r.reconfigured = r.filling
		}
	}
	r.decision.Begin(r.state, r.decision.Now())
	return len(events) > 0
}

// SetCaps puts the spool on another plan.
func (r *Replica) SetCaps(caps state.Caps) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if caps != r.Caps {
		r.Caps = caps
		r.state.SetCaps(caps)
		if r.refusal == nil {
			r.sweeper.setBy(r.state.NextDue())
		}
	}
}

// ClaimSpace reports whether the disk has room for a send, and for a checkpoint
// after it. If so, the caller must settle the claim with the node's guard.
func (r *Replica) ClaimSpace(bytes int64) bool { return r.Space.Claim(bytes, r.checkpointRoom()) }

// checkpointRoom is generous: on disk a message takes a few of its 64 bytes of weight.
func (r *Replica) checkpointRoom() int64 { return r.weight.Load() / 2 }

// Close ends parked receives, commits what it can without waiting for another
// node, and closes the files.
func (r *Replica) Close() error {
	r.mu.Lock()
	r.markTime()
	r.trouble = errClosed
	r.pause(errClosed, nil)
	r.mu.Unlock()
	r.dropKeptLogs()
	r.loop.stop()
	if r.history != nil {
		r.history.Close()
	}
	return r.store.Close()
}

// pause turns commands away, and answers the parked receives.
func (r *Replica) pause(refusal, toPolls error) {
	r.refusal = refusal
	r.properties.Store(nil)
	r.endPolls(toPolls)
	r.wakeFeeds()
	r.sweeper.stop()
	r.catchingUp = false
	r.prober.stop()
	r.redriver.stop()
}
