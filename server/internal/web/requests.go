package web

import (
	"maps"
	"strconv"
	"sync/atomic"
	"time"
	"unique"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"
)

// Operation names a route or an action in the metrics. It compares as a pointer does.
type Operation struct{ unique.Handle[operationLabels] }

type operationLabels struct {
	api, name string
	pace      Pace
}

// NewOperation must be given names from a front end's own table and never from a
// request, so that clients cannot make the number of series grow.
func NewOperation(api, name string, pace Pace) Operation {
	return Operation{unique.Make(operationLabels{api, name, pace})}
}

// Begin says which operation a request is. It is counted as that however it ends, and goes on at that one's pace.
func Begin(ctx *fasthttp.RequestCtx, operation Operation) {
	client, pace := connOf(ctx), operation.Value().pace
	client.operation, client.held.mayHold = operation, pace == QuickChange
	if pace == Slow {
		client.Leave()
	}
}

// durationBounds reach past the longest poll, which is 20 s.
var durationBounds = [...]time.Duration{
	500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, time.Second, 5 * time.Second, 25 * time.Second,
}

// outcome is the labels of one series.
type outcome struct {
	operation Operation
	status    int
}

// durations is a histogram. Prometheus's own takes twice the atomic operations, and its vector takes a lock.
type durations struct {
	// buckets are not cumulative. The last has what is past every bound.
	buckets [len(durationBounds) + 1]atomic.Uint64
	// microseconds is their sum. In nanoseconds, a few weeks of 10,000 long polls would overflow it.
	microseconds atomic.Uint64
}

func (d *durations) add(took time.Duration) {
	bucket := 0
	for bucket < len(durationBounds) && took > durationBounds[bucket] {
		bucket++
	}
	d.buckets[bucket].Add(1)
	d.microseconds.Add(uint64(took.Microseconds()))
}

// requests counts and times what clients ask. It takes no lock, and allocates only for an outcome's first request.
type requests struct {
	// byOutcome points to a map that is never changed, but replaced by a larger copy.
	byOutcome atomic.Pointer[map[outcome]*durations]
}

func newRequests() *requests {
	all := new(requests)
	all.byOutcome.Store(&map[outcome]*durations{})
	return all
}

func (all *requests) durationsOf(key outcome) *durations {
	for {
		known := all.byOutcome.Load()
		if found := (*known)[key]; found != nil {
			return found
		}
		grown := maps.Clone(*known)
		grown[key] = new(durations)
		all.byOutcome.CompareAndSwap(known, &grown)
	}
}

// count counts the request that has just been answered. One that is relayed is
// counted by the node that its client called, whose time includes the other's.
func (all *requests) count(client *conn, status int, took time.Duration) {
	operation := client.operation
	client.operation = Operation{}
	if operation == (Operation{}) && client.refused.status != 0 {
		operation = NewOperation(client.refused.api, "unknown", Slow)
	}
	if operation != (Operation{}) && !client.fromPeer {
		all.durationsOf(outcome{operation, status}).add(took)
	}
}

var (
	requestsDesc = prometheus.NewDesc("bobbin_requests_total", "Requests that this node's clients have had answered.", []string{"api", "operation", "code"}, nil)
	durationDesc = prometheus.NewDesc("bobbin_request_duration_seconds", "Time from having read a request until its reply is ready, with any long poll.", []string{"api", "operation"}, nil)
)

// collect reports the counts by status, and one histogram for all of an operation's statuses.
func (all *requests) collect(into chan<- prometheus.Metric) {
	histograms := map[operationLabels]histogram{}
	for key, recorded := range *all.byOutcome.Load() {
		labels := key.operation.Value()
		merged := histograms[labels]
		count := merged.add(recorded)
		histograms[labels] = merged
		into <- prometheus.MustNewConstMetric(requestsDesc, prometheus.CounterValue, float64(count), labels.api, labels.name, strconv.Itoa(key.status))
	}
	for labels, merged := range histograms {
		into <- merged.metric(labels)
	}
}

// histogram is a reading of durations.
type histogram struct {
	buckets             [len(durationBounds) + 1]uint64
	count, microseconds uint64
}

// add returns how many requests it has taken in.
func (h *histogram) add(recorded *durations) (count uint64) {
	for i := range h.buckets {
		inBucket := recorded.buckets[i].Load()
		h.buckets[i] += inBucket
		count += inBucket
	}
	h.count += count
	h.microseconds += recorded.microseconds.Load()
	return count
}

func (h *histogram) metric(labels operationLabels) prometheus.Metric {
	cumulative, within := map[float64]uint64{}, uint64(0)
	for i, bound := range durationBounds {
		within += h.buckets[i]
		cumulative[bound.Seconds()] = within
	}
	return prometheus.MustNewConstHistogram(durationDesc, h.count, float64(h.microseconds)/1e6, cumulative, labels.api, labels.name)
}
