package replica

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
)

// upkeep is the loop's account of checkpoints.
type upkeep struct {
	load   store.Load
	frozen *frozen
	// running is nil unless a checkpoint is being written, or a snapshot received.
	running *job
	served  wishes
	// thoroughPasses counts the checkpoints to take whether they are due or
	// not. It takes two to free a file, as the last two are kept.
	thoroughPasses int
	notBefore      time.Duration

	cancelTidy   func() // nil unless the timer is set
	loggedAtTidy int64
	hasSpares    bool
	// arrived is the snapshot that Raft is being offered.
	arrived *store.Received
}

// job is work on the store's files that takes a goroutine of its own. One runs at a time.
type job struct {
	cancel context.CancelFunc
	done   chan error
	// finish runs on the loop, and is told if the job had to make way.
	finish func(failure error, interrupted bool) error
}

func (l *loop) startJob(work func(context.Context) error, finish func(failure error, interrupted bool) error) {
	ctx, cancel := context.WithCancel(l.stopping)
	j := &job{cancel: cancel, done: make(chan error, 1), finish: finish}
	l.upkeep.running = j
	go func() {
		j.done <- work(ctx)
		l.post(func() error { return l.finishJob(j, false) })
	}()
}

func (l *loop) finishJob(j *job, interrupted bool) error {
	if j == nil || j != l.upkeep.running {
		return nil
	}
	j.cancel()
	l.upkeep.running = nil
	return j.finish(<-j.done, interrupted)
}

func (l *loop) interruptUpkeep() error { return l.finishJob(l.upkeep.running, true) }

func (l *loop) wantsCheckpoint() bool {
	u := &l.upkeep
	if u.running != nil || l.isStopping() {
		return false
	}
	return len(l.wishes.checkpoints) > 0 || ((u.thoroughPasses > 0 || l.store.CheckpointDue(u.load)) && l.Clock.Elapsed() >= u.notBefore)
}

func (l *loop) startCheckpoint(image *state.Image, asking []chan error) error {
	u := &l.upkeep
	u.served.checkpoints = asking
	thorough := u.thoroughPasses > 0 || len(asking) > 0
	if thorough {
		if err := l.shrink(); err != nil {
			return err
		}
	}
	cut, through := l.store.Cut(image), l.store.Progress().Applied.Index
	l.startJob(func(ctx context.Context) error {
		l.secureHistory(through)
		if err := l.store.Checkpoint(ctx, cut, l.Space.Volume().Free/2, thorough); err != nil {
			return err
		}
		return l.Space.RestoreBallast()
	}, l.finishCheckpoint)
	return nil
}

func (l *loop) finishCheckpoint(failure error, interrupted bool) (err error) {
	u := &l.upkeep
	switch u.hasSpares = true; {
	case interrupted:
		l.wish(u.served)
		u.served = wishes{}
	case failure != nil:
		l.Log.Warn().Err(failure).Msg("a checkpoint failed, and will be tried again")
		u.thoroughPasses, u.notBefore = 0, l.Clock.Elapsed()+retryCheckpointAfter
	case u.thoroughPasses > 1 && l.store.Wasteful(u.load):
		u.thoroughPasses--
	case u.thoroughPasses > 0 || len(u.served.checkpoints) > 0:
		u.thoroughPasses, err = 0, l.shrink()
	}
	u.served.refuse(failure)
	return err
}

// shrink returns only an error that stops the log.
func (l *loop) shrink() error {
	l.upkeep.hasSpares = false
	err := l.store.Shrink()
	if err != nil && !errors.Is(err, wal.ErrFailed) {
		l.Log.Warn().Err(err).Msg("could not give back the log's spare space")
		return nil
	}
	return err
}

// scheduleTidy sets no timer on a spool that has nothing to give back.
func (l *loop) scheduleTidy() {
	u := &l.upkeep
	if u.cancelTidy == nil && u.running == nil && (u.hasSpares || l.store.Swollen() || l.store.Wasteful(u.load)) {
		u.loggedAtTidy = l.store.Logged()
		u.cancelTidy = l.Clock.At(l.Clock.Elapsed()+tidyAfter, func() { l.post(l.tidy) })
	}
}

func (l *loop) tidy() error {
	u := &l.upkeep
	u.cancelTidy = nil
	idle := l.store.Logged() == u.loggedAtTidy
	if u.running != nil || (!idle && !l.Space.Low(l.checkpointRoom())) {
		return nil
	}
	if idle {
		l.releaseBuffers()
	}
	if l.store.Wasteful(u.load) {
		u.thoroughPasses = 2
		return nil
	}
	return l.shrink()
}

func (l *loop) endUpkeep() {
	if err := l.interruptUpkeep(); err != nil {
		l.Log.Warn().Err(err).Msg("could not clear up after the last checkpoint")
	}
	if l.upkeep.cancelTidy != nil {
		l.upkeep.cancelTidy()
	}
}
