package push

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-queue/bobbin/engine"
)

// Status is how a target's calls have gone, since this node began to push to it.
type Status struct {
	// LastAt is zero before the first call. LastStatus is 0 if that had no reply.
	LastAt     time.Time
	LastStatus int
	// LastError is that of the latest failure, even if calls have succeeded since.
	LastError   string
	LastErrorAt time.Time
	// Failures counts the calls in a row that have failed.
	Failures int
}

func (s *Status) note(result Result, now time.Time) {
	s.LastAt, s.LastStatus = now.UTC(), result.Status
	if result.Succeeded() {
		s.Failures = 0
	} else {
		s.Failures, s.LastError, s.LastErrorAt = s.Failures+1, result.Error, s.LastAt
	}
}

// Status returns that of the target with a key.
func (p *Pusher) Status(spool *engine.Spool, target string) Status {
	p.mu.Lock()
	w := p.workers[workerKey{spool, target}]
	p.mu.Unlock()
	if w == nil {
		return Status{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

type outcome int

const (
	succeeded outcome = iota
	failed
	givenUp
	outcomeCount
)

var outcomeNames = [outcomeCount]string{"succeeded", "failed", "given_up"}

func outcomeOf(result Result, verdict Verdict) outcome {
	switch {
	case result.Succeeded():
		return succeeded
	case verdict.GiveUp:
		return givenUp
	}
	return failed
}

// maxReported bounds the targets that have metrics of their own.
const maxReported = 200

var (
	targetLabels = []string{"account", "spool", "queue", "topic", "subscription"}

	callsTotal     = prometheus.NewDesc("bobbin_push_calls_total", "Attempts to push a message, by how they ended.", []string{"outcome"}, nil)
	targets        = prometheus.NewDesc("bobbin_push_targets", "URLs that this node pushes to.", nil, nil)
	failingTargets = prometheus.NewDesc("bobbin_push_failing_targets", "URLs whose last call failed.", nil, nil)
	targetBacklog  = prometheus.NewDesc("bobbin_push_backlog", "Messages that are yet to be pushed to the URL.", targetLabels, nil)
	targetStatus   = prometheus.NewDesc("bobbin_push_last_status", "HTTP status of the last call to the URL, or 0 if it had no reply or there was none.", targetLabels, nil)
	targetFailures = prometheus.NewDesc("bobbin_push_failures", "Calls in a row to the URL that have failed.", targetLabels, nil)
)

// Describe implements prometheus.Collector. It describes nothing, which lets Collect report what it likes.
func (*Pusher) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector. It reports the targets that fail most, and then those with most backlog.
func (p *Pusher) Collect(into chan<- prometheus.Metric) {
	for outcome, name := range outcomeNames {
		into <- prometheus.MustNewConstMetric(callsTotal, prometheus.CounterValue, float64(p.counts[outcome].Load()), name)
	}
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		into <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	all, failing := p.survey(), 0
	for i, t := range all {
		failing += min(t.Failures, 1)
		if i < maxReported {
			gauge(targetBacklog, t.backlog, t.labels...)
			gauge(targetStatus, int64(t.LastStatus), t.labels...)
			gauge(targetFailures, int64(t.Failures), t.labels...)
		}
	}
	gauge(targets, int64(len(all)))
	gauge(failingTargets, int64(failing))
}

type surveyed struct {
	labels  []string
	backlog int64
	Status
}

func (p *Pusher) survey() (all []surveyed) {
	p.mu.Lock()
	workers := slices.Collect(maps.Values(p.workers))
	p.mu.Unlock()
	for _, w := range workers {
		w.mu.Lock()
		target, status := w.latest, w.status
		w.mu.Unlock()
		labels := []string{w.account.Info().Name, w.spool.Name(), target.Source.Queue, target.Source.Topic, ""}
		if target.Subscription != nil {
			labels[4] = target.Subscription.ID
		}
		all = append(all, surveyed{labels, w.spool.PushBacklog(w.target), status})
	}
	slices.SortFunc(all, func(a, b surveyed) int {
		return cmp.Or(cmp.Compare(b.Failures, a.Failures), cmp.Compare(b.backlog, a.backlog), slices.Compare(a.labels, b.labels))
	})
	return slices.CompactFunc(all, func(a, b surveyed) bool { return slices.Equal(a.labels, b.labels) })
}
