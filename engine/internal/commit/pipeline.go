package commit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/eventloop"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const (
	// MaxEntryBytes is the size at which the open entry takes no more commands. The
	// command that crosses it goes in whole.
	MaxEntryBytes = 16 << 20
	// MaxEntryWork bounds the messages that timers may change in one entry. Their
	// events are small, but that many take about a millisecond under the lock, and as
	// long again for each follower to apply.
	MaxEntryWork = 1024
	// MaxInFlight bounds the entries and read barriers that are sealed and not yet
	// complete. With two, the leader can sync one while its followers sync the other.
	MaxInFlight = 2
)

// Config is what a Pipeline needs from its owner.
type Config struct {
	// Lock guards the open entry, and the owner's state machine with it.
	Lock *sync.Mutex
	// Wake has the driver call Seal soon. It must not block.
	Wake  func()
	Clock clock.Clock
	// Committed is told how long each entry took from Seal to Complete.
	Committed func(took time.Duration)
	// MaxWaitingBytes bounds the sends that have yet to be answered.
	MaxWaitingBytes int64
}

// Pipeline is the entries of one log that are not yet committed. The methods in
// this file are for any goroutine. They need the lock held, unless they say otherwise.
type Pipeline struct {
	config       Config
	waitingBytes atomic.Int64

	// The lock guards these.
	refusal   error
	open      *event.Builder
	openBatch *batch
	openWork  int
	// lastSealed is nil unless the batch before the open one is still in flight.
	lastSealed *batch
	// barrierWanted is set once a command waits for the open batch, which must
	// then be sealed even if it has no events.
	barriersRequired, barrierWanted bool

	// These belong to the driver.
	spare    *event.Builder // changes places with open at each seal
	inFlight []inFlight
	// lastIndex is that of the last entry proposed, or 0 if there was none since Abort.
	lastIndex uint64
}

// New returns a pipeline that takes commands.
func New(config Config) *Pipeline {
	return &Pipeline{config: config, open: new(event.Builder), spare: new(event.Builder), openBatch: newBatch()}
}

// Reserve counts a send's bytes as waiting until Release, or refuses the send if
// too many are. Callers that wait in Begin hold their payloads, so without this
// a slow disk could fill the memory. Neither method needs the lock.
func (p *Pipeline) Reserve(bytes int64) error {
	waiting := p.waitingBytes.Add(bytes)
	if limit := p.config.MaxWaitingBytes; waiting > limit {
		p.Release(bytes)
		return fault.New(fault.Unavailable, "the spool has its maximum of %d MiB of sends waiting for the disk (scope: spool); try again", limit>>20)
	}
	return nil
}

// Release undoes a Reserve that succeeded.
func (p *Pipeline) Release(bytes int64) { p.waitingBytes.Add(-bytes) }

// Begin takes the lock for one command, once the open entry has room. Submit must
// follow. If it returns the refusal or the context's error, the lock is not held.
func (p *Pipeline) Begin(ctx context.Context) error {
	for ctx.Err() == nil {
		p.config.Lock.Lock()
		if refusal := p.refusal; refusal != nil {
			p.config.Lock.Unlock()
			return refusal
		}
		if !p.Full() {
			return nil
		}
		full := p.Submit(false, nil)
		eventloop.Leave(ctx)
		select {
		case <-full.Done():
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Add puts an event in the open entry, and keeps no hold on it or its payloads.
func (p *Pipeline) Add(ev event.Event) { p.open.Add(ev) }

// Submit ends a command, and releases the lock. Changed says whether the command
// added events of its own, and result is what its Future returns after the commit.
func (p *Pipeline) Submit(changed bool, result error) Future {
	future, needsSeal := p.SubmitQuietly(changed, result)
	if needsSeal {
		p.config.Wake()
	}
	return future
}

// SubmitQuietly is Submit without waking the driver. If it reports that a Seal is needed, the caller must see to that.
func (p *Pipeline) SubmitQuietly(changed bool, result error) (future Future, needsSeal bool) {
	defer p.config.Lock.Unlock()
	awaited := p.latest()
	if p.barriersRequired {
		awaited, p.barrierWanted = p.openBatch, true
	}
	return Future{batch: awaited, changed: changed, result: result}, awaited == p.openBatch
}

// latest returns the batch of the last event that was added, or nil if that is committed.
func (p *Pipeline) latest() *batch {
	if p.open.Size() > 0 {
		return p.openBatch
	}
	return p.lastSealed
}

// Latest returns a Future for the events that have been added so far. Unlike
// Submit it keeps the lock, does not wake the driver, and asks for no read barrier.
func (p *Pipeline) Latest() Future { return Future{batch: p.latest()} }

// Notify is Latest for a caller that is already asleep, as a long poll is. The listener
// is woken when the Future is done, so the caller wakes only once. That may be at once, so
// the Future is stored in outcome first.
func (p *Pipeline) Notify(listener eventloop.Waker, outcome *Future, changed bool, result error) {
	awaited := p.latest()
	*outcome = Future{batch: awaited, changed: changed, result: result}
	if awaited == nil || !awaited.listen(listener) {
		listener.Wake()
	}
}

// Size returns the bytes in the open entry.
func (p *Pipeline) Size() int { return p.open.Size() }

// Full reports whether the open entry has reached MaxEntryBytes.
func (p *Pipeline) Full() bool { return p.open.Size() >= MaxEntryBytes }

// AddWork counts messages that timers have changed in the open entry.
func (p *Pipeline) AddWork(messages int) { p.openWork += messages }

// HasRoomForWork reports whether timers may add more to the open entry.
func (p *Pipeline) HasRoomForWork() bool { return p.openWork < MaxEntryWork && !p.Full() }

// Refuse has Begin fail with an error, or succeed again if that is nil. The
// commands that have been submitted go on.
func (p *Pipeline) Refuse(refusal error) { p.refusal = refusal }

// Refusal returns what Refuse was last given.
func (p *Pipeline) Refusal() error { return p.refusal }

// BarriersRequired returns what RequireBarriers was last given.
func (p *Pipeline) BarriersRequired() bool { return p.barriersRequired }

// RequireBarriers says whether another node could become the leader unnoticed.
func (p *Pipeline) RequireBarriers(required bool) { p.barriersRequired = required }
