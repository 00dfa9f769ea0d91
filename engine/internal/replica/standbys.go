package replica

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

const (
	maxStandbys = 16
	// forgetStandbyAfter lets go of the log that is kept for one which has not come back.
	forgetStandbyAfter = 24 * time.Hour
)

// standbys are the pins that keep the log for the standbys which read it, by their ids.
type standbys struct {
	mu  sync.Mutex
	all map[uint64]*standbyPin
}

type standbyPin struct {
	*store.Pin
	heardAt time.Duration
	cancel  func()
}

// KeepLog pins the entries from an index on for a standby, within a budget.
// Past maxStandbys, the one that has been silent longest loses its pin.
func (r *Replica) KeepLog(standby, from uint64, budget int64) error {
	const stillThere = time.Minute
	k, now := &r.standbys, r.Clock.Elapsed()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.all[standby] == nil && len(k.all) == maxStandbys {
		id := k.quietest()
		if now-k.all[id].heardAt < stillThere {
			return fault.New(fault.Unavailable, "the spool has its maximum of %d followers (fixed bound, scope: spool)", maxStandbys)
		}
		r.releaseStandby(id)
	}
	kept := k.all[standby]
	if kept == nil {
		kept = &standbyPin{Pin: r.store.Pin(from, budget), cancel: func() {}}
		k.all[standby] = kept
	}
	kept.Move(from)
	kept.cancel()
	kept.heardAt, kept.cancel = now, r.Clock.At(now+forgetStandbyAfter, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.all[standby] == kept {
			r.releaseStandby(standby)
		}
	})
	r.loop.wake() // An idle spool can now free what the pin has left.
	return nil
}

// Standbys returns the ids of those that the log is kept for.
func (r *Replica) Standbys() []uint64 {
	r.standbys.mu.Lock()
	defer r.standbys.mu.Unlock()
	return slices.Sorted(maps.Keys(r.standbys.all))
}

func (k *standbys) quietest() (quietest uint64) {
	for id, kept := range k.all {
		if quietest == 0 || kept.heardAt < k.all[quietest].heardAt {
			quietest = id
		}
	}
	return quietest
}

func (r *Replica) releaseStandby(standby uint64) {
	kept := r.standbys.all[standby]
	delete(r.standbys.all, standby)
	kept.cancel()
	r.Release(kept.Pin)
}

func (r *Replica) releaseStandbys() {
	r.standbys.mu.Lock()
	defer r.standbys.mu.Unlock()
	for standby := range r.standbys.all {
		r.releaseStandby(standby)
	}
}

// Term returns the term of an entry, if the log still has all the entries after it.
func (r *Replica) Term(index uint64) (term uint64, known bool) { return r.store.Term(index) }

// Entry returns a committed entry, less anything that concerns only Raft.
func (r *Replica) Entry(index uint64) (consensus.Entry, error) {
	entry, err := r.store.Entry(index)
	return consensus.Entry{EntryID: entry.EntryID, Data: eventsIn(entry)}, err
}
