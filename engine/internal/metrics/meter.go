// Package metrics measures a node, and reports it in Prometheus's format.
// docs/metrics.md is the reference.
//
// Invariant: the number of series does not grow with the spools and queues.
package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// eventNames label the values of byEvent.
var eventNames = [...]string{"added", "acked", "nacked", "released", "failed", "discarded", "expired"}

func byEvent(c state.Counters) [len(eventNames)]int64 {
	return [...]int64{c.Added, c.Acked, c.Nacked, c.Released, c.Failed, c.Discarded, c.Expired}
}

// Meter is what a node's replicas record as they run. It takes no lock and allocates nothing.
type Meter struct {
	commits, syncs prometheus.Histogram
	// events counts what has happened to messages here. It cannot be summed from the
	// spools' counters, as the sum would fall whenever a spool's primary moves away.
	events [len(eventNames)]atomic.Int64
}

// NewMeter returns one that has seen nothing.
func NewMeter() *Meter {
	return &Meter{
		commits: latency("bobbin_commit_duration_seconds", "Time from sealing an entry of a spool's log until enough replicas have synced it."),
		syncs:   latency("bobbin_sync_duration_seconds", "Time that this node's disk takes to sync a spool's log."),
	}
}

func latency(name, help string) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: name, Help: help, Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})
}

// Committed records how long an entry took.
func (m *Meter) Committed(took time.Duration) { m.commits.Observe(took.Seconds()) }

// Synced records how long the disk took.
func (m *Meter) Synced(took time.Duration) { m.syncs.Observe(took.Seconds()) }

// Count records what has happened between two readings of a spool's counters.
func (m *Meter) Count(before, after state.Counters) {
	earlier := byEvent(before)
	for i, count := range byEvent(after) {
		if count > earlier[i] {
			m.events[i].Add(count - earlier[i])
		}
	}
}
