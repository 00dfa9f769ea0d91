package replica

import (
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Survey gives a scrape the spool as it is in memory, if this replica is its
// primary. It is not a command, since that would wake the group for a read barrier.
// It takes the mutex anew for each page of queues, so that commands go on.
func (r *Replica) Survey(spool metrics.Spool, scrape *metrics.Scrape) {
	r.mu.Lock()
	status, now := r.status, r.stamps.now()
	spool.Gauges, spool.Counters = r.state.ShownGauges(), r.state.Counters()
	clock, timeline := r.clockStatus(), r.state.Timeline()
	r.mu.Unlock()
	if status.Primary {
		spool.Degraded, spool.Members = status.Degraded, status.Members
		spool.Waiting, spool.NeedsConfirmation, spool.Skew = clock.Waiting, clock.Waiting && clock.Until.IsZero(), clock.Skew
		spool.Timeline = timeline
		scrape.Add(spool, now, func(dst []state.Tally, after string) []state.Tally {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.state.Tallies(dst, after)
		})
		scrape.AddTopics(spool, func(dst []state.TopicTally, after string) []state.TopicTally {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.state.TopicTallies(dst, after)
		})
	}
}

// timedLog measures the syncs that have something to write.
type timedLog struct {
	consensus.Log
	replica *Replica
	dirty   bool
}

func (t *timedLog) Append(entry consensus.Entry, committed uint64) error {
	t.dirty = true
	return t.Log.Append(entry, committed)
}

func (t *timedLog) Sync() error {
	if !t.dirty {
		return t.Log.Sync()
	}
	start := t.replica.Clock.Elapsed()
	err := t.Log.Sync()
	t.dirty = false
	took := t.replica.Clock.Elapsed() - start
	t.replica.Meter.Synced(took)
	t.replica.inline.noteSync(took)
	return err
}
