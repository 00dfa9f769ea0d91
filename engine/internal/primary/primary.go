// Package primary runs a spool: it orders commands, commits their events, keeps
// the timers, and wakes parked receives.
//
// A command is decided and applied under one mutex, on its caller's goroutine,
// and its events join the open entry. One goroutine commits entries, and the
// next fills while it syncs.
//
// Invariant: memory runs ahead of the disk, but no call returns until all that
// it saw is committed. That holds for reads and refusals too.
package primary

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// maxOpenBytes is the size of open entry at which commands wait for the disk.
const maxOpenBytes = 16 << 20

// Config is what a Primary needs from its node.
type Config struct {
	Dir   string
	FS    disk.FS
	Clock clock.Clock
	Caps  state.Caps
	Space *space.Guard
	Log   zerolog.Logger
}

// Primary is a running spool. It is safe for concurrent use.
type Primary struct {
	Config
	store     *store.Store
	stamps    stamper
	committer *committer
	// weight lets a send ask for disk space without taking the mutex.
	weight atomic.Int64

	mu       sync.Mutex
	state    *state.State
	decision state.Decision
	open     *event.Builder
	// filling is the open entry's ticket, and syncing that of the entry before
	// it, until that is committed.
	filling, syncing *ticket
	// refusal is why commands are not taken, if they are not.
	refusal  error
	polls    parkedPolls
	sweeper  alarm
	prober   alarm
	redriver alarm
	// redriving is set during a step of a redrive, so that one runs at a time.
	redriving bool
	// reconfigured is the ticket of the last change to any queue's config.
	reconfigured *ticket
}

// Loaded is a spool whose files have been read, and not yet touched.
type Loaded struct {
	*store.Recovery
	primary *Primary
}

// Load reads the spool in config.Dir.
func Load(config Config) (Loaded, error) {
	p := &Primary{Config: config, open: new(event.Builder), filling: newTicket()}
	p.committer = newCommitter(p)
	p.polls.lines = map[event.QueueID]*line{}
	p.sweeper, p.prober, p.redriver = p.newAlarm(p.catchUp), p.newAlarm(p.probeUnavailable), p.newAlarm(p.stepRedrive)

	// Segments shrink with the disk, so that a small one holds many.
	segmentBytes := min(max(config.Space.Volume().Total/32, 64<<10), 32<<20)
	found, err := store.Recover(config.Dir, store.Options{FS: config.FS, SegmentBytes: segmentBytes, RetryWrite: p.committer.retryWrite}, config.Caps)
	return Loaded{found, p}, err
}

// Start takes the spool over.
func (l Loaded) Start() (*Primary, error) {
	p, found := l.primary, l.Recovery
	opened, err := found.Resume()
	if err != nil {
		return nil, err
	}
	p.store, p.state, p.stamps = opened, found.State, newStamper(p.Clock, found.State.Now())
	p.report(found)
	if p.committer.group, err = consensus.Lead(opened, opened.Progress()); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	if err := p.takeOver(found); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Primary) report(found *store.Recovery) {
	if found.Skipped != nil {
		p.Log.Warn().Err(found.Skipped).Msg("passed over a damaged checkpoint, and replayed the log in its place")
	}
	if tear := found.Tear; tear != nil {
		p.Log.Warn().Str("file", tear.Path).Int64("offset", tear.Offset).Str("savedAs", tear.SavedAs).
			Msg("dropped an unfinished write from the end of the log")
	}
}

func (p *Primary) takeOver(found *store.Recovery) error {
	var identity event.Identity
	_, _ = rand.Read(identity.SpoolID[:]) // It never fails.
	_, _ = rand.Read(identity.TokenKey[:])

	// This precedes the first sweep, which could otherwise expire a backlog.
	p.decision.Begin(p.state, p.stamps.now())
	p.decision.Takeover(identity, found.LostTail)
	p.apply()
	p.committer.start(found.Skipped != nil)
	if err := p.Transact(context.Background(), func(*state.Decision) error { return nil }); err != nil {
		return err
	}
	for _, warning := range p.Health().Warnings {
		p.Log.Warn().Msg(warning)
	}
	return nil
}

// Identity returns the spool's id and token key.
func (p *Primary) Identity() event.Identity {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.Identity()
}

// Image returns the state as it is in memory, which may be ahead of the disk.
func (p *Primary) Image() *state.Image {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.Freeze()
}

// Transact decides a command, and returns once the outcome is committed. The
// context bounds only the wait for a turn: after that the command has happened.
func (p *Primary) Transact(ctx context.Context, command func(*state.Decision) error) error {
	defer crashOnPanic()
	if err := p.enter(ctx); err != nil {
		return err
	}
	refusal := command(&p.decision)
	changed := p.apply()
	if err := p.leave().wait(changed); err != nil {
		return err
	}
	return refusal
}

// TransactEach decides several commands in one turn, each seeing the one before.
func (p *Primary) TransactEach(ctx context.Context, count int, command func(d *state.Decision, i int)) error {
	defer crashOnPanic()
	if err := p.enter(ctx); err != nil {
		return err
	}
	changed := false
	for i := range count {
		command(&p.decision, i)
		changed = p.apply() || changed
	}
	return p.leave().wait(changed)
}

// QueueConfig returns a queue's committed config. It waits for the disk only if
// some config has just changed, so a request can ask on its way to a command.
func (p *Primary) QueueConfig(ctx context.Context, name string) (config event.Config, revision state.Revision, err error) {
	p.mu.Lock()
	config, revision, found := p.state.Config(name)
	changed := p.reconfigured
	p.mu.Unlock()
	if found && changed.wait(false) == nil {
		return config, revision, nil
	}
	err = p.Transact(ctx, func(d *state.Decision) error {
		config, revision, _ = p.state.Config(name)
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

// enter takes the mutex, and begins a decision at a time when nothing is overdue.
func (p *Primary) enter(ctx context.Context) error {
	for ctx.Err() == nil {
		p.mu.Lock()
		if refusal := p.refusal; refusal != nil {
			p.mu.Unlock()
			return refusal
		}
		if now := p.stamps.now(); p.sweep(now) && p.open.Size() < maxOpenBytes {
			p.decision.Begin(p.state, now)
			return nil
		}
		select {
		case <-p.unlock().done:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// leave follows up what a command has caused, releases the mutex, and returns
// the ticket that covers all of it.
func (p *Primary) leave() *ticket {
	if now := p.decision.Now(); p.sweep(now) {
		p.servePolls(now)
	}
	p.sweeper.setBy(p.state.NextDue())
	if !p.redriving {
		p.redriver.setBy(p.state.NextRedrive())
	}
	if p.state.Gauges().ByState[event.Unavailable] > 0 {
		p.prober.setBy(p.decision.Now().Add(probeEvery))
	}
	return p.unlock()
}

func (p *Primary) unlock() *ticket {
	latest, unsealed := p.latest(), p.open.Size() > 0
	p.mu.Unlock()
	if unsealed {
		p.committer.nudge()
	}
	return latest
}

// latest returns the ticket of the last event, or nil if that is committed.
func (p *Primary) latest() *ticket {
	if p.open.Size() > 0 {
		return p.filling
	}
	return p.syncing
}

// sweep records what is due, and reports whether the open entry had room for it all.
func (p *Primary) sweep(now event.Instant) (done bool) {
	for p.state.Due(now) {
		if p.open.Size() >= maxOpenBytes {
			return false
		}
		p.decision.Begin(p.state, now)
		p.decision.Sweep()
		p.apply()
	}
	return true
}

func (p *Primary) apply() (changed bool) {
	events := p.decision.Events()
	for _, ev := range events {
		p.open.Add(ev)
		p.state.Apply(ev)
		p.polls.stir(ev.Target())
		switch ev.(type) {
		case *event.QueueCreated, *event.QueueUpdated:
			p.reconfigured = p.filling
		}
	}
	p.decision.Begin(p.state, p.decision.Now())
	return len(events) > 0
}

// SetCaps puts the spool on another plan.
func (p *Primary) SetCaps(caps state.Caps) {
	p.mu.Lock()
	p.state.SetCaps(caps)
	p.mu.Unlock()
	p.catchUp()
}

// catchUp lets timers act when no command does.
func (p *Primary) catchUp() {
	_ = p.Transact(context.Background(), func(*state.Decision) error { return nil }) // Health reports a failure.
}

// ClaimSpace reports whether the disk has room for a send, and for a checkpoint
// after it. If so, the caller must settle the claim with the node's guard.
func (p *Primary) ClaimSpace(bytes int64) bool { return p.Space.Claim(bytes, p.checkpointRoom()) }

// checkpointRoom is generous: on disk a message takes a few of its 64 bytes of weight.
func (p *Primary) checkpointRoom() int64 { return p.weight.Load() / 2 }

// Close ends parked receives, commits what is pending, and closes the files.
func (p *Primary) Close() error {
	p.mu.Lock()
	p.refusal = errClosed
	p.endPolls(nil)
	p.sweeper.stop()
	p.prober.stop()
	p.redriver.stop()
	p.mu.Unlock()
	p.committer.stop()
	return p.store.Close()
}

var errClosed = fault.New(fault.Unavailable, "the spool is closed")
