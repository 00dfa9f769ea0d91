package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Config is what a Replica needs from its node.
type Config struct {
	Dir   string
	FS    disk.FS
	Clock clock.Clock
	Space *space.Guard
	Log   zerolog.Logger
	Meter *metrics.Meter

	// Copy is set on a log-shipping follower.
	Copy  bool
	Node  string
	Peers Peers
	// NotPrimary is the refusal of a replica that another node may serve in place of.
	NotPrimary error
	// Identity is given to a spool that has none yet.
	Identity event.Identity
	Caps     state.Caps
	// Watcher may be nil.
	Watcher Watcher
	// Ended hears, on the replica's goroutine, why it has stopped by itself.
	Ended func(error)
}

// Peers is a replica's way to the others of its spool. Only Dial may block.
type Peers interface {
	Send(node string, packet consensus.Packet)
	Broadcast(consensus.Packet)
	Standing(node string) (up, staying bool)
	// Announce says whether requests should come to this node.
	Announce(term uint64, primary bool)
	// Dial returns a connection that the other replica's Refill gets.
	Dial(ctx context.Context, node string) (net.Conn, error)
}

// Watcher follows a replica's committed state, on the replica's goroutine.
type Watcher interface {
	// Reset must keep no hold on the state.
	Reset(*state.State)
	Committed(event.Entry)
}

// Loaded is a replica whose files have been read, and not yet touched.
type Loaded struct {
	*store.Recovery
	replica *Replica
}

// Load reads the replica in config.Dir.
func Load(config Config) (*Loaded, error) {
	r := &Replica{Config: config, open: new(event.Builder), filling: newTicket(), refusal: config.NotPrimary, stamps: newStamper(config.Clock, 0)}
	r.loop = newLoop(r)
	r.polls.lines, r.keptLogs.all = map[event.QueueID]*line{}, map[uint64]*keptLog{}
	r.sweeper, r.prober, r.redriver = r.newAlarm(r.catchUp), r.newAlarm(r.probeUnavailable), r.newAlarm(r.stepRedrive)

	// Segments shrink with the disk, so that a small one holds many.
	segmentBytes := min(max(config.Space.Volume().Total/32, 64<<10), store.MaxSegmentBytes)
	found, err := store.Recover(config.Dir, store.Options{FS: config.FS, SegmentBytes: segmentBytes, RetryWrite: r.loop.retryWrite})
	if err != nil {
		return nil, err
	}
	return &Loaded{found, r}, nil
}

// Self returns the member that the files belong to.
func (l *Loaded) Self() consensus.Member {
	return consensus.Member{ID: l.Birth.ID, Node: l.replica.Node, Witness: l.Birth.Witness}
}

// Refound makes the replica the only member of a new generation, in a new
// epoch, and closes it.
func (l *Loaded) Refound(generation uint64) error {
	opened, err := l.Resume()
	if err != nil {
		return err
	}
	err = opened.Refound(l.State, consensus.Roster{Generation: generation, Members: []consensus.Member{l.Self()}}, func() {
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

// Start runs the replica. If it is the only voter, it is the primary by the time Start returns.
func (l *Loaded) Start(placement consensus.Placement, keep history.Settings) (_ *Replica, err error) {
	r := l.replica
	r.store, err = l.Resume()
	if err != nil {
		return nil, err
	}
	if l.Skipped != nil {
		r.Log.Warn().Err(l.Skipped).Msg("passed over a damaged checkpoint, and replayed the log in its place")
		r.loop.upkeep.thoroughPasses = 1
	}
	if tear := l.Tear; tear != nil {
		r.Log.Warn().Str("file", tear.Path).Int64("offset", tear.Offset).Str("savedAs", tear.SavedAs).
			Msg("dropped an unfinished write from the end of the log")
	}
	progress := r.store.Progress()
	r.loop.lostTail = l.LostTail
	r.loop.adopt(l.State)
	r.history = l.newRecorder(keep)
	r.loop.group, err = consensus.Resume(consensus.Config{Self: l.Self(), Log: &timedLog{Log: r.store, replica: r}, Host: host{r.loop, r.Peers}, Eager: r.Watcher != nil}, progress, placement)
	if err == nil {
		err = r.loop.start()
	}
	if r.history != nil && err == nil {
		r.history.Start()
	} else if r.history != nil {
		r.history.Close()
	}
	if err != nil {
		return nil, errors.Join(err, r.store.Close())
	}
	return r, nil
}
