package load

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// shape is who makes traffic. Each has a connection, and waits for every answer.
type shape struct{ producers, consumers, batch int }

// traffic is the messages of one run.
type traffic struct {
	queue  Queue
	ledger ledger
	// limit is how many to send in all, and ahead how many may wait unacked.
	limit, ahead uint64
	stopped      atomic.Bool
	sent, acked  atomic.Uint64

	mu        sync.Mutex
	sendTimes []time.Duration
}

func newTraffic(queue Queue) *traffic {
	return &traffic{queue: queue, limit: math.MaxUint64, ahead: math.MaxUint64}
}

// flow returns once it is stopped or, short of that, once the producers have
// reached the limit and the consumers find nothing more.
func (t *traffic) flow(ctx context.Context, s shape) error {
	t.stopped.Store(false)
	group, ctx := errgroup.WithContext(ctx)
	// A call that is cut off would leave its outcome unknown to the ledger.
	calls := context.WithoutCancel(ctx)
	going := func() bool { return !t.stopped.Load() && ctx.Err() == nil }
	var producing atomic.Int64
	producing.Store(int64(s.producers))
	for range s.producers {
		group.Go(func() error {
			defer producing.Add(-1)
			return t.produce(calls, s.batch, going)
		})
	}
	for range s.consumers {
		group.Go(func() error { return t.consume(calls, s.batch, going, &producing) })
	}
	return group.Wait()
}

func (t *traffic) produce(ctx context.Context, batch int, going func() bool) error {
	buffers := make([][]byte, batch)
	var times []time.Duration
	for going() {
		if acked := t.acked.Load(); t.ledger.issued.Load()-acked > t.ahead {
			time.Sleep(time.Millisecond)
			continue
		}
		payloads := t.ledger.issue(buffers, t.limit)
		if len(payloads) == 0 {
			break
		}
		start := time.Now()
		if err := t.queue.Send(ctx, payloads); err != nil {
			return err
		}
		times = append(times, time.Since(start))
		t.sent.Add(uint64(len(payloads)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sendTimes = append(t.sendTimes, times...)
	return nil
}

func (t *traffic) consume(ctx context.Context, batch int, going func() bool, producing *atomic.Int64) error {
	var numbers []uint64
	note := func(payload []byte) { numbers = append(numbers, t.ledger.identify(payload)) }
	for ; going(); numbers = numbers[:0] {
		allSent := producing.Load() == 0
		receipts, err := t.queue.Receive(ctx, batch, note)
		if err != nil || (len(receipts) == 0 && allSent) {
			return err
		}
		if len(receipts) == 0 {
			continue
		}
		if err := t.queue.Ack(ctx, receipts); err != nil {
			return err
		}
		t.ledger.checkOff(numbers)
		t.acked.Add(uint64(len(receipts)))
	}
	return nil
}

// drain takes back all that is left, and fails unless every message came back once.
func (t *traffic) drain(ctx context.Context) error {
	if foreign, ok := t.queue.(interface{ inBulk() Queue }); ok {
		t.queue = foreign.inBulk()
	}
	if err := t.flow(ctx, shape{consumers: 2, batch: 1000}); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return t.ledger.audit()
}

// sendMicros returns a quantile of the time that a send request took.
func (t *traffic) sendMicros(quantile float64) float64 {
	if len(t.sendTimes) == 0 {
		return 0
	}
	slices.Sort(t.sendTimes)
	return t.sendTimes[int(quantile*float64(len(t.sendTimes)-1))].Seconds() * 1e6
}
