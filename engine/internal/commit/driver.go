package commit

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// The methods in this file are for the driver alone.

// Log is where entries are committed: a Raft group, as its leader sees it.
type Log interface {
	// NextIndex returns the index that Propose will give to the next entry.
	NextIndex() uint64
	// Propose appends an entry and syncs it here. It keeps no hold on data. If it
	// finds that the leadership is lost, it may call Abort before it returns.
	Propose(data []byte) error
	// Applied returns the index of the last entry that is committed and readable.
	Applied() uint64

	// StartBarrier asks a majority whether this node still leads. They have said
	// yes once PassedBarrier has reached the number that it returns.
	StartBarrier() uint64
	PassedBarrier() uint64
}

// inFlight is a sealed batch. It waits for an entry or for a read barrier, and the other number is 0.
type inFlight struct {
	batch          *batch
	index, barrier uint64
	sealedAt       time.Duration
}

// Seal proposes the open entry, or starts a read barrier if only reads wait for it.
// It does nothing while MaxInFlight batches are in flight. After an error the driver
// must call Abort. Seal takes the lock itself.
//
// Just after the swap, the owner's state is exactly what the log will hold as far
// as some index, which is the only moment to copy it for a checkpoint. Seal then calls
// atBoundary with that index, under the lock. It is 0 if nothing has been proposed.
func (p *Pipeline) Seal(log Log, atBoundary func(index uint64)) error {
	if len(p.inFlight) >= MaxInFlight {
		return nil
	}
	next := log.NextIndex()

	p.config.Lock.Lock()
	sealed, hasEvents, wantsBarrier := p.openBatch, p.open.Size() > 0, p.barrierWanted
	if hasEvents || wantsBarrier {
		p.lastSealed, p.openBatch = sealed, newBatch()
	}
	if hasEvents {
		p.open, p.spare = p.spare, p.open
		p.lastIndex, sealed.proposed = next, true
	}
	p.openWork, p.barrierWanted = 0, false
	atBoundary(p.lastIndex)
	p.config.Lock.Unlock()

	switch {
	case hasEvents:
		// The batch is listed first, so that an Abort from within Propose finds it.
		p.inFlight = append(p.inFlight, inFlight{batch: sealed, index: next, sealedAt: p.config.Clock.Elapsed()})
		return log.Propose(p.spare.Finish())
	case wantsBarrier:
		p.inFlight = append(p.inFlight, inFlight{batch: sealed, barrier: log.StartBarrier()})
	}
	return nil
}

// Complete finishes the batches whose entry is committed, or whose barrier has passed.
// It goes in order: a read behind an entry has seen that entry's events, so it waits
// for them even if its own barrier passes first. Complete takes the lock itself.
func (p *Pipeline) Complete(log Log) {
	for len(p.inFlight) > 0 {
		oldest := p.inFlight[0]
		if oldest.index > log.Applied() || oldest.barrier > log.PassedBarrier() {
			return
		}
		if oldest.index > 0 {
			p.config.Committed(p.config.Clock.Elapsed() - oldest.sealedAt)
		}
		if len(p.inFlight) == MaxInFlight {
			p.config.Wake() // Seal may have left an entry open for want of this place.
		}
		p.inFlight = slices.Delete(p.inFlight, 0, 1)

		p.config.Lock.Lock()
		if p.lastSealed == oldest.batch {
			p.lastSealed = nil
		}
		p.config.Lock.Unlock()
		oldest.batch.finish(nil)
	}
}

// Abort fails every future that is not done, drops the open entry, and refuses
// further commands with the cause. It reports whether any event that was added is not
// known to be committed, and so must be taken out of the owner's state. It needs the lock held.
func (p *Pipeline) Abort(log Log, cause error) (uncommitted bool) {
	uncommitted = p.open.Size() > 0 || p.lastIndex > log.Applied()
	for _, sealed := range p.inFlight {
		sealed.batch.finish(cause)
	}
	p.openBatch.finish(cause)

	p.refusal = cause
	p.open, p.openBatch, p.openWork, p.barrierWanted = new(event.Builder), newBatch(), 0, false
	p.lastSealed, p.inFlight, p.lastIndex = nil, nil, 0
	return uncommitted
}

// Idle reports whether every future is done. It needs the lock held.
func (p *Pipeline) Idle() bool {
	return len(p.inFlight) == 0 && p.open.Size() == 0 && !p.barrierWanted
}

// FreeBuffers lets go of the memory that the largest entry so far has left behind.
// It takes the lock itself.
func (p *Pipeline) FreeBuffers() {
	p.config.Lock.Lock()
	defer p.config.Lock.Unlock()
	p.spare = new(event.Builder)
	if p.open.Size() == 0 {
		p.open = new(event.Builder)
	}
}
