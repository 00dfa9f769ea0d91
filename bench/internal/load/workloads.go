package load

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// figure is one measurement. A table compares systems by the first of a run.
type figure struct {
	unit  string
	value float64
}

type workload struct {
	name string
	run  func(context.Context, *trial) ([]figure, error)
	// ownServer is for one that must kill the server or see its disk.
	ownServer bool
	// onRequest keeps a slow one out of the default set.
	onRequest bool
	// dialect is nil for one that any system can run.
	dialect dialect
}

var workloads = []workload{
	{name: "send1", run: timed(shape{producers: 64, batch: 1})},
	{name: "send100", run: timed(shape{producers: 8, batch: 100})},
	{name: "cycle1", run: timed(shape{producers: 32, consumers: 32, batch: 1})},
	{name: "cycle100", run: timed(shape{producers: 4, consumers: 4, batch: 100})},
	{name: "latency", run: timed(shape{producers: 1, batch: 1})},
	{name: "backlog", run: backlog, ownServer: true},
	{name: "churn", run: churn, ownServer: true, onRequest: true},

	{name: "sqs-send1", run: timed(shape{producers: 64, batch: 1}), dialect: sqsDialect(false)},
	{name: "fifo-send1", run: timed(shape{producers: 64, batch: 1}), dialect: sqsDialect(true)},
	{name: "sqs-send10", run: timed(shape{producers: 64, batch: 10}), dialect: sqsDialect(false)},
	{name: "fifo-send10", run: timed(shape{producers: 64, batch: 10}), dialect: sqsDialect(true)},
	{name: "sqs-cycle10", run: timed(shape{producers: 32, consumers: 32, batch: 10}), dialect: sqsDialect(false)},
	{name: "fifo-cycle10", run: timed(shape{producers: 32, consumers: 32, batch: 10}), dialect: sqsDialect(true)},
	{name: "zaqar-post20", run: timed(shape{producers: 64, batch: 20}), dialect: zaqarDialect},
	{name: "spools", run: idleSpools, dialect: zaqarDialect, ownServer: true, onRequest: true},
}

// trial is one run of one workload on one server.
type trial struct {
	*traffic
	server *server
	config Config
}

const (
	megabyte = 1e6
	rateUnit = "messages/s"
	cpuUnit  = "server CPU, µs a message"
)

// timed counts acked messages if there are consumers, and else sent ones.
func timed(s shape) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		counter := &t.sent
		if s.consumers > 0 {
			counter = &t.acked
		}
		cpuBefore, _ := t.server.usage()
		start, measured := time.Now(), make(chan []figure, 1)
		defer time.AfterFunc(t.config.Duration, func() {
			count, elapsed := float64(counter.Load()), time.Since(start)
			cpu, _ := t.server.usage()
			t.stopped.Store(true)
			measured <- []figure{{rateUnit, count / elapsed.Seconds()}, {cpuUnit, (cpu - cpuBefore).Seconds() * 1e6 / max(count, 1)}}
		}).Stop()
		if err := cmp.Or(t.flow(ctx, s), ctx.Err()); err != nil {
			return nil, err
		}
		figures := append(<-measured, figure{"send p50, µs", t.sendMicros(0.5)}, figure{"send p99, µs", t.sendMicros(0.99)})
		return figures, t.drain(ctx)
	}
}

func backlog(ctx context.Context, t *trial) ([]figure, error) {
	t.limit = uint64(cmp.Or(t.config.Messages, 1_000_000))
	if err := t.flow(ctx, shape{producers: 8, batch: 100}); err != nil {
		return nil, err
	}
	_, loaded := t.server.usage()
	disk := t.server.diskBytes()

	t.server.kill()
	start := time.Now()
	if err := t.server.launch(ctx); err != nil {
		return nil, err
	}
	t.queue = t.server.Queue
	receipts, err := t.queue.Receive(ctx, 1, func(payload []byte) { t.ledger.checkOff([]uint64{t.ledger.identify(payload)}) })
	restart := time.Since(start)
	if err != nil || len(receipts) == 0 {
		return nil, cmp.Or(err, errors.New("the queue is empty after the restart"))
	}
	_, restarted := t.server.usage()
	return []figure{
		{"resident MB, loaded", loaded / megabyte},
		{"resident MB, restarted", restarted / megabyte},
		{"disk MB", disk / megabyte},
		{"restart to first receive, ms", restart.Seconds() * 1e3},
	}, cmp.Or(t.queue.Ack(ctx, receipts), t.drain(ctx))
}

// churn passes many messages by one that stays leased, and then deletes a
// full queue, to see whether the disk follows the live data.
func churn(ctx context.Context, t *trial) ([]figure, error) {
	if err := t.pinOldMessage(ctx); err != nil {
		return nil, err
	}
	t.limit, t.ahead = uint64(cmp.Or(t.config.Messages, 10_000_000)), 50_000
	stopWatching := watchPeak(t.server.diskBytes)
	err := t.flow(ctx, shape{producers: 4, consumers: 4, batch: 100})
	after, peak := t.server.diskBytes(), stopWatching()
	if err := cmp.Or(err, t.drain(ctx)); err != nil {
		return nil, err
	}

	t.limit, t.ahead = t.limit+t.limit/5, t.limit
	if err := t.flow(ctx, shape{producers: 8, batch: 100}); err != nil {
		return nil, err
	}
	full := t.server.diskBytes()
	if err := t.queue.Delete(ctx); err != nil {
		return nil, err
	}
	t.idle(ctx)
	return []figure{
		{"disk MB, at the end", after / megabyte},
		{"disk MB, at most", peak / megabyte},
		{"disk MB, refilled", full / megabyte},
		{"disk MB, deleted and idle", t.server.diskBytes() / megabyte},
	}, ctx.Err()
}

func (t *trial) idle(ctx context.Context) {
	select {
	case <-time.After(t.config.Duration):
	case <-ctx.Done():
	}
}

func (t *trial) pinOldMessage(ctx context.Context) error {
	if err := t.queue.Send(ctx, [][]byte{[]byte("the one that stays")}); err != nil {
		return err
	}
	_, err := t.queue.Receive(ctx, 1, func([]byte) {})
	return err
}

func watchPeak(measure func() float64) (stop func() float64) {
	result := make(chan float64)
	go func() {
		for peak := 0.0; ; {
			peak = max(peak, measure())
			select {
			case result <- peak:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}
