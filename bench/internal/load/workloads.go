package load

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

// figure is one measurement. The first of a run is shown as its progress.
type figure struct {
	unit  string
	value float64
}

type workload struct {
	name string
	run  func(context.Context, *trial) ([]figure, error)
	// payloadBytes is 256, and nodes is 1, unless set.
	payloadBytes, nodes int
	// long is for one that lasts longRun times the duration.
	long bool
	// ownServer is for one that must kill the server or see its disk.
	ownServer bool
	// onRequest keeps a slow one out of the default set.
	onRequest bool
	// bobbinOnly is for one that no peer can run.
	bobbinOnly bool
	// api is nil for the native API.
	api connector
	// variant, if set, changes how Bobbin is started and reached.
	variant func(System) (System, error)
	// base names the workload that Bobbin's figures are also compared with.
	base string
	// headline lists the units that a chart shows (default: the first).
	headline []string
}

// longRun multiplies the duration of a long workload: the race's 10 seconds become a minute.
const longRun = 6

var (
	send1    = shape{producers: 64, batch: 1}
	send100  = shape{producers: 8, batch: 100}
	cycle1   = shape{producers: 32, consumers: 32, batch: 1}
	cycle100 = shape{producers: 4, consumers: 4, batch: 100}
	paced    = shape{producers: 16, batch: 100, rate: 100_000}
)

var workloads = []workload{
	{name: "send1", run: timed(send1)},
	{name: "send100", run: timed(send100)},
	{name: "cycle1", run: timed(cycle1)},
	{name: "cycle100", run: timed(cycle100)},
	{name: "latency", run: timed(shape{producers: 1, batch: 1}), headline: []string{p50Unit, p99Unit}},
	{name: "backlog", run: backlog(1), ownServer: true, headline: []string{loadedUnit, restartUnit}},

	{name: "sync", run: bareSync, ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "paced", run: timed(paced), long: true, onRequest: true, headline: []string{p99Unit}},
	{name: "paced-cycle", run: timed(paced.with(4)), long: true, onRequest: true, headline: []string{p99Unit}},
	{name: "followed", run: withStandby(timed(paced.with(4))), long: true, ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "application", run: withStandby(application), long: true, ownServer: true, onRequest: true},
	{name: "send100-4k", run: timed(send100), payloadBytes: 4 << 10, onRequest: true},
	{name: "cycle100-4k", run: timed(cycle100), payloadBytes: 4 << 10, onRequest: true},
	{name: "send10-64k", run: timed(shape{producers: 8, batch: 10}), payloadBytes: MaxPayloadBytes, onRequest: true},
	{name: "cycle10-64k", run: timed(shape{producers: 4, consumers: 4, batch: 10}), payloadBytes: MaxPayloadBytes, onRequest: true},
	{name: "backlog-10x", run: backlog(10), base: "backlog", ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "queues", run: manyQueues, base: "cycle1", ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "send1-tls", run: timed(send1), base: "send1", variant: overTLS, ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "connections", run: manyConnections, base: "send1", ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "unpipelined", run: pipelined(1), ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "pipelined", run: pipelined(pipelineDepth), base: "unpipelined", ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "packed", run: packing{queues: 1, run: 1}.drain, ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "packed-runs", run: packing{queues: 1000, run: 100}.drain, base: "packed", ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "packed-mixed", run: packing{queues: 1000, run: 1}.drain, base: "packed", ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "packed-apart", run: packing{queues: 1000, run: 1, apart: true}.drain, base: "packed", ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "churn", run: churn, ownServer: true, onRequest: true},

	{name: "send1-r3", run: timed(send1), nodes: 3, ownServer: true, onRequest: true},
	{name: "send100-r3", run: timed(send100), nodes: 3, ownServer: true, onRequest: true},
	{name: "cycle1-r3", run: timed(cycle1), nodes: 3, ownServer: true, onRequest: true},
	{name: "cycle100-r3", run: timed(cycle100), nodes: 3, ownServer: true, onRequest: true},
	{name: "refill", run: refill, nodes: 3, ownServer: true, onRequest: true, bobbinOnly: true},
	{name: "refill-2k", run: refill, base: "refill", payloadBytes: 2 << 10, nodes: 3, ownServer: true, onRequest: true, bobbinOnly: true},

	{name: "sqs-send1", run: timed(send1), base: "send1", api: sqsAPI(false)},
	{name: "sqs-signed", run: signed(timed(send1)), base: "sqs-send1", api: sqsAPI(false), ownServer: true, onRequest: true},
	{name: "fifo-send1", run: timed(send1), base: "sqs-send1", api: sqsAPI(true)},
	{name: "sqs-send10", run: timed(shape{producers: 64, batch: 10}), base: "send1", api: sqsAPI(false)},
	{name: "fifo-send10", run: timed(shape{producers: 64, batch: 10}), base: "sqs-send10", api: sqsAPI(true)},
	{name: "sqs-cycle10", run: timed(shape{producers: 32, consumers: 32, batch: 10}), base: "send1", api: sqsAPI(false)},
	{name: "fifo-cycle10", run: timed(shape{producers: 32, consumers: 32, batch: 10}), base: "sqs-cycle10", api: sqsAPI(true)},
	{name: "zaqar-post20", run: timed(shape{producers: 64, batch: 20}), base: "send1", api: connectZaqar},
	{name: "spools", run: idleSpools, api: connectZaqar, ownServer: true, onRequest: true},
}

func (s shape) with(consumers int) shape {
	s.consumers = consumers
	return s
}

// suits reports whether a system can run the workload.
func (w workload) suits(s System) bool {
	switch {
	case w.ownServer && (s.Command == nil || s.Ceiling):
		return false
	case w.nodes > 1 && !s.Replicates:
		return false
	}
	return s.url != nil || (!w.bobbinOnly && w.api == nil)
}

// trial is one run of one workload on one server.
type trial struct {
	*traffic
	server *server
	config Config
}

const (
	megabyte = 1e6
	// More is better in a unit that ends in rateUnit, and less in any other.
	rateUnit    = "messages/s"
	cpuUnit     = "server CPU, µs a message"
	p50Unit     = "send p50, µs"
	p99Unit     = "send p99, µs"
	loadedUnit  = "resident MB, loaded"
	restartUnit = "restart to first receive, ms"
)

func timed(s shape) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		figures, err := t.measure(ctx, s)
		if err != nil || t.server.system.Ceiling {
			return figures, err
		}
		return figures, t.drain(ctx)
	}
}

// measure counts acked messages if there are consumers, and else sent ones.
func (t *trial) measure(ctx context.Context, s shape) ([]figure, error) {
	counter := &t.sent
	if s.consumers > 0 {
		counter = &t.acked
	}
	figures, err := t.during(ctx, counter.Load, func() error { return t.flow(ctx, s) })
	figures = append(figures, figure{p50Unit, t.sendMicros(0.5)}, figure{p99Unit, t.sendMicros(0.99)})
	if s.rate > 0 {
		figures = append(figures, figure{"send p99.9, µs", t.sendMicros(0.999)}, figure{"longest send, µs", t.sendMicros(1)})
	}
	return figures, err
}

// during stops the traffic after the duration, and returns its rate and cost until then.
func (t *trial) during(ctx context.Context, count func() uint64, flow func() error) ([]figure, error) {
	server, harness := t.server.Usage(), fleet.UsageOf(os.Getpid())
	start, measured := time.Now(), make(chan []figure, 1)
	defer time.AfterFunc(t.config.Duration, func() {
		messages, elapsed := float64(count()), time.Since(start)
		each := func(after, before fleet.Usage) float64 {
			return (after.CPU - before.CPU).Seconds() * 1e6 / max(messages, 1)
		}
		measured <- []figure{
			{rateUnit, messages / elapsed.Seconds()},
			{cpuUnit, each(t.server.Usage(), server)},
			{"client CPU, µs a message", each(fleet.UsageOf(os.Getpid()), harness)},
		}
		t.stopped.Store(true)
	}).Stop()
	err := flow()
	if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	return <-measured, nil
}
