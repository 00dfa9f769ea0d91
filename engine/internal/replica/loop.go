package replica

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

const (
	retryWriteEvery = 250 * time.Millisecond
	// maxFlights bounds the entries that a primary has sealed and not yet committed.
	maxFlights = 2
	// followerLogBytes is the log that a primary keeps, beyond its checkpoints,
	// for a follower that is behind.
	followerLogBytes = 1 << 30
)

// loop is the goroutine that owns the log and the Raft group.
type loop struct {
	*Replica
	group  *consensus.Group
	mail   mailbox
	upkeep upkeep
	logEnd logEnd
	room   room
	role

	stopping context.Context
	cancel   context.CancelFunc
	stopped  chan struct{} // nil until the goroutine starts

	closing *event.Builder
	flights []flight
	counted state.Counters

	cancelTick  func() // nil unless a tick is on its way
	followerPin *store.Pin

	// probing is set while a timer's goroutine tries the unavailable payloads.
	probing atomic.Bool
}

// flight is a sealed ticket. It waits for its entry or, if its calls changed
// nothing, for word that this node is still the primary.
type flight struct {
	ticket      *ticket
	index, read uint64
	sealedAt    time.Duration
}

func newLoop(r *Replica) *loop {
	l := &loop{Replica: r, mail: mailbox{nudged: make(chan struct{}, 1)}, closing: new(event.Builder)}
	l.stopping, l.cancel = context.WithCancel(context.Background())
	return l
}

// start takes the first turn itself, so that a disk that fails it fails the start.
func (l *loop) start() error {
	l.followerPin = l.store.Pin(math.MaxUint64, followerLogBytes)
	l.publish()
	needsEpoch := l.lostTail
	if err := l.turn(); err != nil {
		l.end(err)
		return err
	}
	if needsEpoch && l.deciding {
		l.recordNewEpoch()
	}
	l.stopped = make(chan struct{})
	go func() {
		defer close(l.stopped)
		err := l.run()
		l.end(err)
		if err != nil {
			l.Ended(err)
		}
	}()
	return nil
}

func (l *loop) isStopping() bool { return l.stopping.Err() != nil }

func (l *loop) stop() {
	l.cancel()
	<-l.stopped
}

// run seals an entry as soon as the log can take it. There is no timer: the
// time of one sync is what gathers the next group.
func (l *loop) run() error {
	for {
		select {
		case <-l.mail.nudged:
			runtime.Gosched() // Callers that are ready to run can still join this entry.
		case <-l.stopping.Done():
			return errors.Join(l.turn(), l.group.SaveCommit())
		}
		if err := l.turn(); err != nil {
			return err
		}
	}
}

func (l *loop) turn() error {
	for _, step := range [...]func(*loop) error{(*loop).readMail, (*loop).advance, (*loop).seal, (*loop).advance} {
		if err := step(l); err != nil {
			return err
		}
	}
	if l.group.Awake() && l.cancelTick == nil && !l.Copy {
		l.cancelTick = l.Clock.At(l.Clock.Elapsed()+consensus.TickEvery, func() { l.post(l.tick) })
	}
	l.scheduleTidy()
	l.watchLogEnd()
	return nil
}

func (l *loop) tick() error {
	l.cancelTick = nil
	defer l.publish()
	return l.group.Tick()
}

func (l *loop) advance() error {
	if err := l.group.Advance(); err != nil {
		return err
	}
	l.land()
	return l.playRole()
}

func (l *loop) publish() {
	roster := l.group.Roster()
	if l.Copy { // Its group hears of nothing.
		roster = l.store.Progress().Roster
	}
	l.followerPin.Move(l.group.NeededFrom())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shared = roster.Voters() > 1
	l.status = Status{
		Primary: l.announced, Committed: l.store.Progress().Applied.Index, Roster: roster,
		Degraded: l.group.Leading() && l.group.Degraded(), Members: l.group.Standings(),
	}
}

// seal proposes the open entry, and freezes the state at its end if that is wanted.
func (l *loop) seal() error {
	if len(l.flights) >= maxFlights {
		return nil
	}
	l.watchRoom()
	var sealed *ticket
	l.mu.Lock()
	if l.open.Size() > 0 || l.awaited {
		l.open, l.closing = l.closing, l.open
		sealed, l.sealed, l.filling, l.awaited = l.filling, l.filling, newTicket(), false
		l.countMessages()
	}
	l.upkeep.load = store.Load{PayloadBytes: l.state.Gauges().Bytes, Weight: l.state.Weight()}
	l.freezeIfWanted()
	l.mu.Unlock()
	l.weight.Store(l.upkeep.load.Weight)

	if l.closing.Size() > 0 {
		return l.group.Propose(l.closing.Finish(), func(index uint64) {
			l.flights, l.decidedThrough = append(l.flights, flight{ticket: sealed, index: index, sealedAt: l.Clock.Elapsed()}), index
			l.upkeep.frozen.place(index)
		})
	}
	if sealed != nil {
		l.flights = append(l.flights, flight{ticket: sealed, read: l.group.Confirm()})
	}
	l.upkeep.frozen.place(l.decidedThrough)
	return l.cutIfCommitted()
}

// land answers, in order, the flights that have what they waited for.
func (l *loop) land() {
	for len(l.flights) > 0 && l.flights[0].index <= l.store.Progress().Applied.Index && l.flights[0].read <= l.group.Confirmed() {
		landed := l.flights[0].ticket
		l.timeCommit(l.flights[0])
		if len(l.flights) == maxFlights {
			l.nudge()
		}
		l.flights = slices.Delete(l.flights, 0, 1)
		l.mu.Lock()
		if l.sealed == landed {
			l.sealed = nil
		}
		l.mu.Unlock()
		landed.finish(nil)
	}
}

// retryWrite holds on to a failed write, as Raft has been told of it, and takes
// no commands until it succeeds.
func (l *loop) retryWrite(cause error) bool {
	if errors.Is(cause, syscall.ENOSPC) && l.Space.DropBallast() {
		return true
	}
	if l.stopped == nil {
		return false
	}
	due := make(chan struct{})
	cancel := l.Clock.At(l.Clock.Elapsed()+retryWriteEvery, func() { close(due) })
	defer cancel()
	if !l.stalled {
		l.stalled = true
		l.fail(errStalled)
		l.Log.Error().Err(cause).Msg("cannot write to the log; refusing requests until it works")
	}
	select {
	case <-due:
		return true
	case <-l.stopping.Done():
		return false
	}
}

func (l *loop) end(cause error) {
	if cause == nil {
		l.fail(errClosed)
	} else if l.fail(errStopped); !errors.Is(cause, consensus.ErrDismissed) {
		l.Log.Error().Err(cause).Msg("the replica has stopped")
	}
	l.cancel()
	l.mail.close()
	if l.cancelTick != nil {
		l.cancelTick()
	}
	l.endUpkeep()
	l.stopWatchingLogEnd()
	l.Space.KeepRoom(l.Dir, 0)
}

// releaseBuffers lets an idle spool forget the size of its largest entry.
func (l *loop) releaseBuffers() {
	l.closing = new(event.Builder)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open.Size() == 0 {
		l.open = new(event.Builder)
	}
}
