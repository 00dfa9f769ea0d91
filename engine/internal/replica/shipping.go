package replica

import (
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

const (
	maxFollowers = 16
	// forgetFollowerAfter lets go of the log that is kept for one which has not come back.
	forgetFollowerAfter = 24 * time.Hour
)

// keptLogs are the pins of the log-shipping followers, by their ids.
type keptLogs struct {
	mu  sync.Mutex
	all map[uint64]*keptLog
}

type keptLog struct {
	*store.Pin
	heardAt time.Duration
	cancel  func()
}

// KeepLog holds the entries from an index on for a follower, within a budget.
// Past 16 followers, the one that has been silent longest loses its hold.
func (r *Replica) KeepLog(follower, from uint64, budget int64) error {
	const stillThere = time.Minute
	k, now := &r.keptLogs, r.Clock.Elapsed()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.all[follower] == nil && len(k.all) == maxFollowers {
		id := k.quietest()
		if now-k.all[id].heardAt < stillThere {
			return fault.New(fault.Unavailable, "the spool has its maximum of %d followers (fixed bound, scope: spool)", maxFollowers)
		}
		r.dropKeptLog(id)
	}
	kept := k.all[follower]
	if kept == nil {
		kept = &keptLog{Pin: r.store.Pin(from, budget), cancel: func() {}}
		k.all[follower] = kept
	}
	kept.Move(from)
	kept.cancel()
	kept.heardAt, kept.cancel = now, r.Clock.At(now+forgetFollowerAfter, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.all[follower] == kept {
			r.dropKeptLog(follower)
		}
	})
	r.loop.nudge() // An idle spool can now free what the pin has left.
	return nil
}

func (k *keptLogs) quietest() (quietest uint64) {
	for id, kept := range k.all {
		if quietest == 0 || kept.heardAt < k.all[quietest].heardAt {
			quietest = id
		}
	}
	return quietest
}

func (r *Replica) dropKeptLog(follower uint64) {
	kept := r.keptLogs.all[follower]
	delete(r.keptLogs.all, follower)
	kept.cancel()
	r.Release(kept.Pin)
}

func (r *Replica) dropKeptLogs() {
	r.keptLogs.mu.Lock()
	defer r.keptLogs.mu.Unlock()
	for follower := range r.keptLogs.all {
		r.dropKeptLog(follower)
	}
}

// Term returns that of an entry, if the log can go on from it.
func (r *Replica) Term(index uint64) (term uint64, known bool) { return r.store.Term(index) }

// Entry returns a committed entry, less anything that concerns only Raft.
func (r *Replica) Entry(index uint64) (consensus.Entry, error) {
	entry, err := r.store.Entry(index)
	return consensus.Entry{Mark: entry.Mark, Data: eventsIn(entry)}, err
}
