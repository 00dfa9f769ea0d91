package load

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// backlog loads a multiple of the configured messages, and kills the server.
func backlog(multiple int) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		start := time.Now()
		if err := t.fill(ctx, multiple); err != nil {
			return nil, err
		}
		loading, loaded, disk := time.Since(start), t.server.usage(), t.server.diskBytes()
		restart, err := t.restart(ctx)
		if err != nil {
			return nil, err
		}
		restarted := t.server.usage()

		start = time.Now()
		deadline := time.AfterFunc(t.config.Duration, func() { t.stopped.Store(true) })
		err = t.flow(ctx, shape{consumers: 4, batch: 100})
		deadline.Stop()
		if err != nil {
			return nil, err
		}
		return []figure{
			{loadedUnit, loaded.resident / megabyte},
			{"resident MB, restarted", restarted.resident / megabyte},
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
	return cmp.Or(t.flow(ctx, send100), ctx.Err())
}

// restart returns the time from SIGKILL's end to the first message received.
func (t *trial) restart(ctx context.Context) (time.Duration, error) {
	t.server.kill()
	start := time.Now()
	if err := t.server.launch(ctx); err != nil {
		return 0, err
	}
	t.queue = t.server.Queue
	var receipts []string
	err := t.server.await(ctx, 0, func(ctx context.Context) (err error) {
		receipts, err = t.queue.Receive(ctx, 1, func(payload []byte) { t.ledger.checkOff([]uint64{t.ledger.identify(payload)}) })
		if err == nil && len(receipts) == 0 {
			return errors.New("the queue is empty after the restart")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	took := time.Since(start)
	t.acked.Add(1)
	return took, t.queue.Ack(ctx, receipts)
}

// bareSync times the least that a durable send can cost: one payload written
// over blocks that exist, and synced. The server stands by.
func bareSync(ctx context.Context, t *trial) (_ []figure, err error) {
	file, err := disk.OS().Create(filepath.Join(t.server.dir, "bare"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	write := func(bytes []byte, offset int) error {
		_, err := file.WriteAt(bytes, int64(offset))
		return cmp.Or(err, file.Sync(), ctx.Err())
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

func (t *trial) idle(ctx context.Context) { sleep(ctx, t.config.Duration) }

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
