package replica

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/commit"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Clients hear these. Any cause, which names files, goes to the log.
var (
	errClosed  = fault.New(fault.Unavailable, "the spool is closed")
	errStalled = fault.New(fault.Unavailable, "the spool cannot write to its disk, and keeps trying")
	errStopped = fault.New(fault.Unavailable, "the spool has stopped after a fault in its disk or its files; see the server's log")
)

// Replica is a running copy of a spool. It is safe for concurrent use.
type Replica struct {
	Config
	store       *store.Store
	history     *history.Recorder
	loop        *loop
	inline      inlineCommitter
	source      source
	maintenance *maintenance
	standbys    standbys
	// properties is nil until a caller asks for it, and again whenever the replica stops serving.
	properties atomic.Pointer[PropertyIndex]

	// mu guards the rest, and Config.Caps.
	mu       sync.Mutex
	state    *state.State
	stamps   stamper
	decision state.Decision
	pipeline *commit.Pipeline
	polls    parkedPolls
	// tasks run only while the replica takes commands.
	tasks *scheduler
	// trouble is why the replica could not serve even as the primary, or nil.
	trouble error
	status  Status
	// reconfigured is done once the last change to any queue's config is committed.
	reconfigured commit.Future
	// toldOfPushes is the state's PushChanges as of the last call of PushesChanged.
	toldOfPushes uint64
	// nextCommit is nil unless a reader of history waits for it to close.
	nextCommit chan struct{}
	// heldUntil and confirmedAt are the state's, as history last heard of them.
	heldUntil, confirmedAt event.Instant
}

// Image returns the state as it is in memory, which may be ahead of the disk.
func (r *Replica) Image() *state.Image {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Freeze()
}

// SetCaps puts the spool on another plan.
func (r *Replica) SetCaps(caps state.Caps) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if caps != r.Caps {
		r.Caps = caps
		r.state.SetCaps(caps)
		r.tasks.review()
	}
}

// ReserveWaiting counts a send until ReleaseWaiting, or refuses it if too many wait for the disk.
func (r *Replica) ReserveWaiting(bytes int64) error { return r.pipeline.Reserve(bytes) }

// ReleaseWaiting undoes a ReserveWaiting that succeeded.
func (r *Replica) ReleaseWaiting(bytes int64) { r.pipeline.Release(bytes) }

// ReserveSpace reports whether the disk has room for a send, and for a checkpoint
// after it. If so, the caller must release the bytes to the node's guard.
func (r *Replica) ReserveSpace(bytes int64) bool {
	return r.Space.Reserve(bytes, r.maintenance.checkpointRoom())
}

// Close ends parked receives, commits what it can without waiting for another
// node, and closes the files.
func (r *Replica) Close() error {
	r.mu.Lock()
	r.markTime()
	r.trouble = errClosed
	r.stopServing(errClosed, nil)
	r.mu.Unlock()

	r.releaseStandbys()
	r.loop.stop()
	r.maintenance.tasks.wait()
	if r.history != nil {
		r.history.Close()
	}
	return r.store.Close()
}

// stopServing refuses commands, stops the primary's tasks, and answers the parked
// receives, which return empty if toPolls is nil. It is called under the mutex.
func (r *Replica) stopServing(refusal, toPolls error) {
	r.pipeline.Refuse(refusal)
	r.properties.Store(nil)
	r.endPolls(toPolls)
	r.wakeHistoryReaders()
	r.tasks.stop()
}

// recordTrouble is called on the loop, under the mutex. A closed replica stays closed.
func (r *Replica) recordTrouble(trouble error) {
	if !errors.Is(r.trouble, errClosed) {
		r.trouble = trouble
	}
	if r.trouble != nil {
		r.maintenance.refuseAll(r.trouble)
	}
}
