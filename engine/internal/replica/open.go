package replica

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/commit"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/wal/crypt"
)

// Config is what a Replica needs from its node.
type Config struct {
	Dir   string
	FS    crypt.Files
	Clock clock.Clock
	Space *space.Guard
	Log   zerolog.Logger
	Meter *metrics.Meter
	// CountMessages, unless it is nil, is told the primary's counters before and after each entry.
	CountMessages func(before, after state.Counters)
	Observers     []Observer

	// Node is this node's name, or empty if it is in no cluster.
	Node string
	// NotPrimary is the refusal of a replica that another node may serve in place of.
	NotPrimary error
	// Identity is given to a spool that has none yet.
	Identity event.Identity
	Caps     state.Caps
	// Memory bounds the sends that have yet to be answered, and stops ticks while it is full. It may be nil.
	Memory *memory.Limit
	// TracksClock has a primary record jumps of the wall clock, and hold back retention
	// after one. Without it the wall clock is trusted.
	TracksClock bool
	// PushesChanged, unless it is nil, is called under the mutex when a primary may have more to push from.
	PushesChanged func()
	// Ended hears, on the loop, why the replica has stopped by itself.
	Ended func(error)
}

// Loaded is a replica whose files have been read, and not yet touched.
type Loaded struct {
	*store.Recovery
	replica *Replica
}

// Load reads the replica in config.Dir.
func Load(config Config) (*Loaded, error) {
	r := &Replica{Config: config, loop: newLoop(), stamps: newStamper(config.Clock, 0)}
	r.inline.r = r
	r.polls.lines, r.standbys.all = map[event.QueueID]*line{}, map[uint64]*standbyPin{}
	r.pipeline = commit.New(commit.Config{
		Lock: &r.mu, Wake: r.loop.wake, Clock: config.Clock, Committed: config.Meter.Committed, MaxWaitingBytes: config.Memory.SendBytes(),
	})
	r.pipeline.Refuse(config.NotPrimary)
	r.tasks = &scheduler{lock: &r.mu, at: config.Clock.At}
	r.tasks.afterRun = r.tasks.review
	r.tasks.add(sweeper{r}, redriver{r}, prober{r}, &ticker{r: r}, &replayer{r: r})

	// Segments shrink with the disk, so that a small one holds many.
	segmentBytes := min(max(config.Space.Volume().Total/32, 64<<10), store.MaxSegmentBytes)
	found, err := store.Recover(config.Dir, store.Options{FS: config.FS, SegmentBytes: segmentBytes, RetryWrite: r.retryWrite})
	if err != nil {
		return nil, err
	}
	return &Loaded{found, r}, nil
}

// Member returns the member that the files belong to.
func (l *Loaded) Member() consensus.Member {
	return consensus.Member{ID: l.Bootstrap.ID, Node: l.replica.Node, Witness: l.Bootstrap.Witness}
}

// ForceNewGroup makes the replica the only member of a new generation, in a new
// epoch, and closes it.
func (l *Loaded) ForceNewGroup(generation uint64) error {
	opened, err := l.Resume()
	if err != nil {
		return err
	}
	err = opened.ForceNewGroup(l.State, consensus.Membership{Generation: generation, Members: []consensus.Member{l.Member()}}, func() {
		var chance [2]byte
		_, _ = rand.Read(chance[:]) // It never fails.
		var d state.Decision
		// An old stamp stays, so that the next takeover sees how long the spool has stood.
		d.Begin(l.State, cmp.Or(l.State.Now(), newStamper(l.replica.Clock, 0).now()))
		d.LeapEpoch(l.replica.Identity, binary.LittleEndian.Uint16(chance[:]))
		for _, ev := range d.Events() {
			l.State.Apply(ev)
		}
	})
	return errors.Join(err, opened.Close())
}

// Run runs the replica on a source of entries. With nil settings it keeps no history.
func (l *Loaded) Run(entries Source, keep *history.Settings) (_ *Replica, err error) {
	r := l.replica
	r.store, err = l.Resume()
	if err != nil {
		return nil, err
	}
	if l.Skipped != nil {
		r.Log.Warn().Err(l.Skipped).Msg("passed over a damaged checkpoint, and replayed the log in its place")
	}
	if tear := l.TornWrite; tear != nil {
		r.Log.Warn().Str("file", tear.Path).Int64("offset", tear.Offset).Str("savedAs", tear.SavedAs).
			Msg("dropped an unfinished write from the end of the log")
	}
	r.resetObservers(l.State)
	r.replaceState(l.State)
	r.maintenance = newMaintenance(r, l.Recovery)
	r.history = l.newRecorder(keep)

	if err := l.startLoop(entries); err != nil {
		if r.history != nil {
			r.history.Close()
		}
		return nil, errors.Join(err, r.store.Close())
	}
	if r.history != nil {
		r.history.Start()
	}
	return r, nil
}

// startLoop takes the first step on the caller's goroutine, so that a disk that fails it fails the start.
func (l *Loaded) startLoop(entries Source) (err error) {
	r := l.replica
	r.source, err = entries.attach(r, l)
	if err != nil {
		return err
	}
	if err := r.source.step(); err != nil {
		r.endLoop(err)
		return err
	}
	// After an unclean stop, a primary has just logged a new epoch. If that entry could be
	// lost unnoticed, the next start would begin the same epoch again, and reuse its ids.
	if l.LostTail && r.Status().Primary {
		end := r.store.Synced()
		r.maintenance.logEnd.noteOutcome(end, r.store.RecordSynced(end))
	}
	r.maintenance.review()

	r.loop.started = true
	go func() {
		defer close(r.loop.stopped)
		err := r.runLoop()
		r.endLoop(err)
		if err != nil {
			r.Ended(err)
		}
	}()
	return nil
}
