package primary

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal"
)

const (
	// tidyAfter is how long a spool must be idle before it gives back space.
	tidyAfter            = 2 * time.Second
	retryCheckpointAfter = 5 * time.Second
	maxPackBudget        = 256 << 20
)

// upkeep is the committer's account of checkpoints. One is written at a time,
// on a goroutine of its own.
type upkeep struct {
	load    store.Load
	running chan error // nil unless a checkpoint is being written
	// thoroughPasses counts the checkpoints to take whether they are due or
	// not. It takes two to free a file, as the last two are kept.
	thoroughPasses int
	notBefore      time.Duration

	requests       chan chan error
	asking, served []chan error

	tidyDue      chan struct{}
	cancelTidy   func() // nil unless the timer is set
	loggedAtTidy int64
	hasSpares    bool
}

// Checkpoint saves the state as it is now, and returns once that is on disk.
func (p *Primary) Checkpoint(ctx context.Context) error {
	outcome := make(chan error, 1)
	select {
	case p.committer.upkeep.requests <- outcome:
	case <-p.committer.stopped:
		return p.Health().Refusal
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *committer) wantsCheckpoint() bool {
	u := &c.upkeep
	if u.running != nil || c.stopping.Err() != nil {
		return false
	}
	return len(u.asking) > 0 || ((u.thoroughPasses > 0 || c.store.CheckpointDue(u.load)) && c.Clock.Elapsed() >= u.notBefore)
}

func (c *committer) startCheckpoint(image *state.Image) error {
	u := &c.upkeep
	thorough := u.thoroughPasses > 0 || len(u.asking) > 0
	if thorough {
		if err := c.shrink(); err != nil {
			return err
		}
	}
	cut, outcome := c.store.Cut(image), make(chan error, 1)
	u.running, u.served, u.asking = outcome, u.asking, nil
	go func() {
		err := c.store.Checkpoint(c.stopping, cut, min(c.Space.Volume().Free/2, maxPackBudget), thorough)
		if err == nil {
			err = c.Space.RestoreBallast()
		}
		outcome <- err
	}()
	return nil
}

func (c *committer) finishCheckpoint(failure error) (err error) {
	u := &c.upkeep
	u.running, u.hasSpares = nil, true
	switch {
	case failure != nil:
		c.Log.Warn().Err(failure).Msg("a checkpoint failed, and will be tried again")
		u.thoroughPasses, u.notBefore = 0, c.Clock.Elapsed()+retryCheckpointAfter
	case u.thoroughPasses > 1 && c.store.Wasteful(u.load):
		u.thoroughPasses--
	case u.thoroughPasses > 0 || len(u.served) > 0:
		u.thoroughPasses, err = 0, c.shrink()
	}
	for _, request := range u.served {
		request <- failure
	}
	u.served = nil
	return err
}

// shrink returns only an error that stops the log.
func (c *committer) shrink() error {
	c.upkeep.hasSpares = false
	err := c.store.Shrink()
	if err != nil && !errors.Is(err, wal.ErrFailed) {
		c.Log.Warn().Err(err).Msg("could not give back the log's spare space")
		return nil
	}
	return err
}

// scheduleTidy sets no timer on a spool that has nothing to give back.
func (c *committer) scheduleTidy() {
	u := &c.upkeep
	if u.cancelTidy == nil && u.running == nil && (u.hasSpares || c.store.Swollen() || c.store.Wasteful(u.load)) {
		u.loggedAtTidy = c.store.Logged()
		u.cancelTidy = c.Clock.At(c.Clock.Elapsed()+tidyAfter, func() { signal(u.tidyDue) })
	}
}

func (c *committer) tidy() error {
	u := &c.upkeep
	u.cancelTidy = nil
	idle := c.store.Logged() == u.loggedAtTidy
	if u.running != nil || (!idle && !c.Space.Low(c.checkpointRoom())) {
		return nil
	}
	if idle {
		c.releaseBuffers()
	}
	if c.store.Wasteful(u.load) {
		u.thoroughPasses = 2
		return nil
	}
	return c.shrink()
}

func (c *committer) endUpkeep() {
	u := &c.upkeep
	c.cancel()
	if u.running != nil {
		if err := <-u.running; err != nil && !errors.Is(err, context.Canceled) {
			c.Log.Warn().Err(err).Msg("the last checkpoint failed")
		}
	}
	if u.cancelTidy != nil {
		u.cancelTidy()
	}
	u.refuse(c.Health().Refusal)
}

// refuse answers every caller that waits for a checkpoint.
func (u *upkeep) refuse(refusal error) {
	for _, request := range append(u.served, u.asking...) {
		request <- refusal
	}
	u.served, u.asking = nil, nil
}
