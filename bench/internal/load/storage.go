package load

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// backlog loads a multiple of the configured messages, and kills the server.
func backlog(multiple int) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		start := time.Now()
		if err := t.fill(ctx, multiple); err != nil {
			return nil, err
		}
		loading, loaded, disk := time.Since(start), t.server.Usage(), t.server.DiskBytes()
		restart, err := t.restart(ctx)
		if err != nil {
			return nil, err
		}
		restarted := t.server.Usage()

		start = time.Now()
		deadline := time.AfterFunc(t.config.Duration, func() { t.stopped.Store(true) })
		err = t.flow(ctx, shape{consumers: 4, batch: 100})
		deadline.Stop()
		if err != nil {
			return nil, err
		}
		return []figure{
			{loadedUnit, loaded.Resident / megabyte},
			{"resident MB, restarted", restarted.Resident / megabyte},
			{"disk MB", disk / megabyte},
			{restartUnit, restart.Seconds() * 1e3},
			{"sent " + rateUnit, float64(t.limit) / loading.Seconds()},
			{"taken " + rateUnit, float64(t.acked.Load()) / max(t.lastAck.Sub(start), time.Millisecond).Seconds()},
			{"longest call, ms", max(t.sendMicros(1)/1e3, t.longestTake.Seconds()*1e3)},
		}, t.drain(ctx)
	}
}

func (t *trial) fill(ctx context.Context, multiple int) error {
	t.limit = uint64(multiple * cmp.Or(t.config.Messages, 1_000_000))
	return t.complete(ctx, send100)
}

// restart returns the time from SIGKILL's end to the first message received.
func (t *trial) restart(ctx context.Context) (time.Duration, error) {
	opening, err := t.server.crash(ctx)
	if err != nil {
		return 0, err
	}
	t.queue = t.server.queue
	start := time.Now()
	var receipts []string
	err = t.server.await(ctx, 0, func(ctx context.Context) (err error) {
		receipts, err = t.queue.Receive(ctx, 1, func(payload []byte) { t.ledger.checkOff([]uint64{t.ledger.identify(payload)}) })
		if err == nil && len(receipts) == 0 {
			return errors.New("the queue is empty after the restart")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	took := opening + time.Since(start)
	t.acked.Add(1)
	return took, t.queue.Ack(ctx, receipts)
}

// bareSync times the least that a durable send can cost: one payload written
// over blocks that exist, and synced. The server stands by.
func bareSync(ctx context.Context, t *trial) (_ []figure, err error) {
	file, err := disk.OS().Create(filepath.Join(t.server.Nodes[0].Disk, "bare"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	write := func(bytes []byte, offset int) error {
		if _, err := file.WriteAt(bytes, int64(offset)); err != nil {
			return err
		}
		return errors.Join(file.Sync(), ctx.Err())
	}
	const page, fileBytes = 4 << 10, 1 << 20
	for offset := 0; offset < fileBytes && err == nil; offset += page {
		err = write(make([]byte, page), offset)
	}
	for offset, start := 0, time.Now(); err == nil && time.Since(start) < t.config.Duration; offset += defaultPayloadBytes {
		began := time.Now()
		err = write(noise()[offset%noiseBytes:][:defaultPayloadBytes], offset%fileBytes)
		t.sendTimes = append(t.sendTimes, time.Since(began))
	}
	return []figure{{"sync p50, µs", t.sendMicros(0.5)}, {"sync p99, µs", t.sendMicros(0.99)}}, err
}

// churn shows whether disk use follows the live data. One old message stays leased
// while many others come and go. Then the queue is filled, and deleted.
func churn(ctx context.Context, t *trial) ([]figure, error) {
	if err := t.pinOldMessage(ctx); err != nil {
		return nil, err
	}
	t.limit, t.ahead = uint64(cmp.Or(t.config.Messages, 10_000_000)), 50_000
	stopWatching := watchPeak(t.server.DiskBytes)
	err := t.flow(ctx, shape{producers: 4, consumers: 4, batch: 100})
	after, peak := t.server.DiskBytes(), stopWatching()
	if err != nil {
		return nil, err
	}
	if err := t.drain(ctx); err != nil {
		return nil, err
	}

	t.limit, t.ahead = t.limit+t.limit/5, t.limit
	if err := t.flow(ctx, shape{producers: 8, batch: 100}); err != nil {
		return nil, err
	}
	full := t.server.DiskBytes()
	if err := t.queue.Delete(ctx); err != nil {
		return nil, err
	}
	t.idle(ctx)
	return []figure{
		{"disk MB, at the end", after / megabyte},
		{"disk MB, at most", peak / megabyte},
		{"disk MB, refilled", full / megabyte},
		{"disk MB, deleted and idle", t.server.DiskBytes() / megabyte},
	}, ctx.Err()
}

func (t *trial) idle(ctx context.Context) { fleet.Sleep(ctx, t.config.Duration) }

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
