package primary

import (
	"context"
	"errors"
	"runtime"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

const retryWriteEvery = 250 * time.Millisecond

// Clients hear these; the cause, which names files, goes to the log.
var (
	errStalled = fault.New(fault.Unavailable, "the spool cannot write to its disk, and keeps trying")
	errStopped = fault.New(fault.Unavailable, "the spool has stopped after a disk failure; see the server's log, then restart it")
)

// committer is the goroutine that owns the log.
type committer struct {
	*Primary
	group  *consensus.Group
	upkeep upkeep

	nudged   chan struct{}
	stopping context.Context
	cancel   context.CancelFunc
	stopped  chan struct{} // nil until the goroutine starts

	sealed  *event.Builder
	encoded []byte
	stalled bool
}

func newCommitter(p *Primary) *committer {
	c := &committer{Primary: p, nudged: make(chan struct{}, 1), sealed: new(event.Builder)}
	c.stopping, c.cancel = context.WithCancel(context.Background())
	c.upkeep.tidyDue, c.upkeep.requests = make(chan struct{}, 1), make(chan chan error)
	return c
}

func (c *committer) start(withCheckpoint bool) {
	c.stopped = make(chan struct{})
	if withCheckpoint {
		c.upkeep.thoroughPasses = 1
	}
	go func() {
		defer close(c.stopped)
		if err := c.run(); err != nil {
			c.Log.Error().Err(err).Msg("the spool has stopped: it is unknown what its disk holds")
			c.refuse(errStopped)
		}
		c.endUpkeep()
	}()
}

func (c *committer) nudge() { signal(c.nudged) }

func signal(flag chan<- struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}

func (c *committer) stop() {
	c.cancel()
	<-c.stopped
}

// run seals an entry as soon as the log can take it. There is no timer: the
// time of one sync is what gathers the next group.
func (c *committer) run() (err error) {
	for err == nil {
		if err = c.commit(); err != nil {
			break
		}
		select {
		case <-c.nudged:
			runtime.Gosched() // Callers that are ready to run can still join this entry.
		case <-c.upkeep.tidyDue:
			err = c.tidy()
		case request := <-c.upkeep.requests:
			c.upkeep.asking = append(c.upkeep.asking, request)
		case outcome := <-c.upkeep.running:
			err = c.finishCheckpoint(outcome)
		case <-c.stopping.Done():
			return c.commit()
		}
	}
	return err
}

// commit writes the open entry, if there is one, and starts a checkpoint at
// its end if one is due.
func (c *committer) commit() error {
	c.mu.Lock()
	if c.open.Size() > 0 {
		c.open, c.sealed = c.sealed, c.open
		c.syncing, c.filling = c.filling, newTicket()
	}
	c.upkeep.load = store.Load{PayloadBytes: c.state.Gauges().Bytes, Weight: c.state.Weight()}
	var image *state.Image
	if c.wantsCheckpoint() {
		image = c.state.Freeze()
	}
	c.mu.Unlock()

	c.weight.Store(c.upkeep.load.Weight)
	if c.sealed.Size() > 0 {
		c.encoded = c.sealed.Finish(c.encoded[:0])
		if err := c.group.Commit(c.encoded); err != nil {
			return err
		}
		c.confirm()
	}
	if image != nil {
		return c.startCheckpoint(image)
	}
	c.scheduleTidy()
	return nil
}

func (c *committer) confirm() {
	c.mu.Lock()
	committed := c.syncing
	c.syncing = nil
	if c.stalled && errors.Is(c.refusal, errStalled) {
		c.refusal = nil
	}
	c.mu.Unlock()
	committed.finish(nil)
	if c.stalled {
		c.stalled = false
		c.Log.Info().Msg("the disk takes writes again")
		c.nudge()
		go c.catchUp()
	}
}

// retryWrite keeps a failed entry, since memory has applied it already, and
// takes no commands until it is written.
func (c *committer) retryWrite(cause error) bool {
	if errors.Is(cause, syscall.ENOSPC) && c.Space.DropBallast() {
		return true
	}
	if c.stopped == nil {
		return false
	}
	due := make(chan struct{})
	cancel := c.Clock.At(c.Clock.Elapsed()+retryWriteEvery, func() { close(due) })
	defer cancel()
	if !c.stalled {
		c.stalled = true
		c.refuse(errStalled)
		c.upkeep.refuse(errStalled)
		c.Log.Error().Err(cause).Msg("cannot write to the log; refusing requests until it works")
	}
	for {
		select {
		case request := <-c.upkeep.requests:
			request <- errStalled
		case <-due:
			return true
		case <-c.stopping.Done():
			return false
		}
	}
}

// refuse fails every waiting caller, and turns new ones away.
func (c *committer) refuse(refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(c.refusal, errClosed) {
		c.refusal = refusal
	}
	c.endPolls(refusal)
	c.syncing.finish(refusal)
	c.filling.finish(refusal)
	c.syncing, c.filling = nil, newTicket()
}

// releaseBuffers lets an idle spool forget the size of its largest entry.
func (c *committer) releaseBuffers() {
	c.sealed, c.encoded = new(event.Builder), nil
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Size() == 0 {
		c.open = new(event.Builder)
	}
}
