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

// shape says how many clients make traffic, and in what batches. Each client has
// its own connection, and waits for every answer.
type shape struct {
	producers, consumers, batch int
	// rate, if set, is how many messages are due each second, whether or not
	// the server keeps up. A send is then timed from when it was due.
	rate int
}

// schedule hands out the times at which sends are due.
type schedule struct {
	start    time.Time
	interval time.Duration
	taken    atomic.Int64
}

// await returns when the next send was due, which is now if there is no rate.
func (s *schedule) await() time.Time {
	if s.interval == 0 {
		return time.Now()
	}
	due := s.start.Add(time.Duration(s.taken.Add(1)-1) * s.interval)
	time.Sleep(time.Until(due))
	return due
}

// overdue returns how long each send that is due, and not begun, has waited so far.
func (s *schedule) overdue(now time.Time) (waits []time.Duration) {
	if s.interval == 0 {
		return nil
	}
	for wait := now.Sub(s.start) - time.Duration(s.taken.Load())*s.interval; wait > 0; wait -= s.interval {
		waits = append(waits, wait)
	}
	return waits
}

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
	// longestTake is the slowest ack, or the slowest receive that found messages.
	longestTake time.Duration
	lastAck     time.Time
}

func newTraffic(queue Queue, payloadBytes int) *traffic {
	return &traffic{queue: queue, ledger: ledger{payloadBytes: payloadBytes}, limit: math.MaxUint64, ahead: math.MaxUint64}
}

// flow runs producers and consumers. It returns when stopped is set or ctx ends,
// or when the producers have reached the limit and the consumers find nothing more.
func (t *traffic) flow(ctx context.Context, s shape) error {
	t.stopped.Store(false)
	group, ctx := errgroup.WithContext(ctx)
	// A call that is cut off would leave its outcome unknown to the ledger.
	calls := context.WithoutCancel(ctx)
	going := func() bool { return !t.stopped.Load() && ctx.Err() == nil }
	due := &schedule{start: time.Now()}
	if s.rate > 0 {
		due.interval = time.Duration(s.batch) * time.Second / time.Duration(s.rate)
	}
	var producing atomic.Int64
	producing.Store(int64(s.producers))
	for range s.producers {
		group.Go(func() error {
			times, err := t.produce(calls, s.batch, going, due)
			if producing.Add(-1) == 0 {
				times = append(times, due.overdue(time.Now())...)
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			t.sendTimes = append(t.sendTimes, times...)
			return err
		})
	}
	for range s.consumers {
		group.Go(func() error { return t.consume(calls, s.batch, going, &producing) })
	}
	return group.Wait()
}

func (t *traffic) produce(ctx context.Context, batch int, going func() bool, due *schedule) (times []time.Duration, err error) {
	buffers := make([][]byte, batch)
	for going() {
		if acked := t.acked.Load(); t.ledger.issued.Load()-acked > t.ahead {
			time.Sleep(time.Millisecond)
			continue
		}
		payloads := t.ledger.issue(buffers, t.limit)
		if len(payloads) == 0 {
			break
		}
		start := due.await()
		if err := t.queue.Send(ctx, payloads); err != nil {
			return times, err
		}
		times = append(times, time.Since(start))
		t.sent.Add(uint64(len(payloads)))
	}
	return times, nil
}

func (t *traffic) consume(ctx context.Context, batch int, going func() bool, producing *atomic.Int64) error {
	var numbers []uint64
	note := func(payload []byte) { numbers = append(numbers, t.ledger.identify(payload)) }
	for ; going(); numbers = numbers[:0] {
		allSent, asked := producing.Load() == 0, time.Now()
		receipts, err := t.queue.Receive(ctx, batch, note)
		if err != nil || (len(receipts) == 0 && allSent) {
			return err
		}
		if len(receipts) == 0 {
			continue
		}
		received := time.Now()
		if err := t.queue.Ack(ctx, receipts); err != nil {
			return err
		}
		t.mu.Lock()
		t.lastAck = time.Now()
		t.longestTake = max(t.longestTake, received.Sub(asked), t.lastAck.Sub(received))
		t.mu.Unlock()
		t.ledger.checkOff(numbers)
		t.acked.Add(uint64(len(receipts)))
	}
	return nil
}

// complete is a flow that must not be cut short: it fails if ctx ends.
func (t *traffic) complete(ctx context.Context, s shape) error {
	if err := t.flow(ctx, s); err != nil {
		return err
	}
	return ctx.Err()
}

// drain takes back all that is left, and fails unless every message came back once.
func (t *traffic) drain(ctx context.Context) error {
	if queue, ok := t.queue.(BulkQueue); ok {
		t.queue = queue.InBulk()
	}
	return t.drainWith(ctx, shape{consumers: 2, batch: min(1000, (4<<20)/t.ledger.payloadBytes)})
}

func (t *traffic) drainWith(ctx context.Context, consumers shape) error {
	// On a busy machine, a receive can time out before the server has looked.
	for before, idle := t.acked.Load(), 0; idle < 3; before = t.acked.Load() {
		if err := t.complete(ctx, consumers); err != nil {
			return err
		}
		if t.acked.Load() >= t.ledger.issued.Load() {
			break
		} else if t.acked.Load() == before {
			idle++
		}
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
