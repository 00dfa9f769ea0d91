package replica

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// roomStep is how far the room that a checkpoint needs, or the log, may change
// before the disk is looked at again.
const roomStep = 32 << 10

// maintenance looks after a replica's files. Its fields belong to the loop, unless they say otherwise.
type maintenance struct {
	r *Replica
	// tasks are reviewed on the loop, so their due may read all that belongs to it.
	tasks    *scheduler
	logEnd   *logEndRecorder
	scrubber *scrubber

	// load is the size of the state at the last seal, and weight a copy for any goroutine.
	load   store.LiveSize
	weight atomic.Int64
	// keptRoom is the space that the node keeps free for this replica's next checkpoints.
	keptRoom int64

	// A request is waiting, which the Replica's mutex guards, then frozen, and then,
	// if it is for a checkpoint, writing.
	waiting requests
	frozen  *frozenImage
	writing requests
	// job is nil unless a checkpoint is being written, or a snapshot received.
	job *job
	// retryAt is the time before which no task asks for a checkpoint, after one has failed.
	retryAt time.Duration
	// hasSpares is set if a checkpoint may have left the log with segments to reuse.
	hasSpares bool
}

// newMaintenance takes a checkpoint at once if the last was found damaged.
func newMaintenance(r *Replica, found *store.Recovery) *maintenance {
	m := &maintenance{r: r, logEnd: &logEndRecorder{r: r}}
	m.tasks = &scheduler{lock: new(sync.Mutex), afterRun: r.loop.wake, active: true}
	m.tasks.at = func(when time.Duration, run func()) func() {
		// A clock may ring its timers one after another, and these tasks can take minutes.
		return r.Clock.At(when, func() { go run() })
	}
	m.scrubber = newScrubber(r, found)
	m.tasks.add(&checkpointer{m: m, urgent: found.Skipped != nil}, &idleCompactor{m: m}, m.logEnd, m.scrubber)
	return m
}

// review follows each step of the loop.
func (m *maintenance) review() {
	m.keepRoom()
	m.tasks.lock.Lock()
	defer m.tasks.lock.Unlock()
	m.tasks.review()
}

// stop is the loop's last act.
func (m *maintenance) stop() {
	m.tasks.lock.Lock()
	m.tasks.stop()
	m.tasks.lock.Unlock()
	if err := m.interruptJob(); err != nil {
		m.r.Log.Warn().Err(err).Msg("could not clear up after the last checkpoint")
	}
	m.r.Space.KeepRoom(m.r.Dir, 0)
}

// checkpointRoom is the space that a send must leave, for any goroutine. It is
// generous: on disk a message takes a few of its 64 bytes of weight.
func (m *maintenance) checkpointRoom() int64 { return m.weight.Load() / 2 }

// keepRoom provides for two checkpoints, as one is written before the other goes.
// A message that nobody has touched takes a few bytes in each, but one that has
// been claimed on its own takes most of its weight. Long keys and properties can
// take more, which the size of the last checkpoint shows.
func (m *maintenance) keepRoom() {
	needed := 2 * max(m.load.Weight, m.r.store.CheckpointBytes())
	if change := needed - m.keptRoom; max(change, -change) > max(roomStep, needed/64) {
		m.keptRoom = needed
		m.r.Space.KeepRoom(m.r.Dir, needed)
	}
}

// job is work that has the store's checkpoints and packs to itself, on a goroutine of its own.
type job struct {
	cancel context.CancelFunc
	done   chan error
	// finish runs on the loop, and is told if the job had to make way. An error from it stops the replica.
	finish func(failure error, interrupted bool) error
}

// startJob first interrupts any job that is running.
func (m *maintenance) startJob(work func(context.Context) error, finish func(failure error, interrupted bool) error) error {
	if err := m.interruptJob(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(m.r.loop.stopping)
	j := &job{cancel: cancel, done: make(chan error, 1), finish: finish}
	m.job = j
	go func() {
		j.done <- work(ctx)
		m.r.loop.post(func() error { return m.finishJob(j, false) })
	}()
	return nil
}

// interruptJob cancels any job, and waits for it.
func (m *maintenance) interruptJob() error { return m.finishJob(m.job, true) }

func (m *maintenance) finishJob(j *job, interrupted bool) error {
	if j == nil || j != m.job { // It was interrupted, and has been finished already.
		return nil
	}
	j.cancel()
	m.job = nil
	return j.finish(<-j.done, interrupted)
}
