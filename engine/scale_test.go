package engine_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// loadedSpool is on a disk in memory, so that no sync hides the cost of an index.
func loadedSpool(b *testing.B, fifo bool, count int, message func(number int) engine.Message) *engine.Spool {
	node, err := engine.Open(dataDir, engine.Options{FS: disktest.New()})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, node.Close()) })
	spool := node.Spools()[0]
	_, err = spool.CreateQueue(ctx, "q", engine.Settings{FIFO: fifo})
	require.NoError(b, err)
	messages := make([]engine.Message, count)
	for number := range messages {
		messages[number] = message(number)
	}
	for batch := range slices.Chunk(messages, 10_000) {
		_, err := spool.Send(ctx, "q", batch...)
		require.NoError(b, err)
	}
	return spool
}

// compare times an operation and its baseline by turns, so that both meet the same noise.
func compare(b *testing.B, baseline, operation func()) {
	var spent [2]time.Duration
	for b.Loop() {
		for i, run := range []func(){baseline, operation} {
			start := time.Now()
			for range 100 {
				run()
			}
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(spent[1].Nanoseconds())/float64(100*b.N), "ns/op")
	b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "x-baseline")
}

// behindBlocked returns a receive of the one message that no hold blocks.
func behindBlocked(b *testing.B, messages, groups int) func() {
	spool := loadedSpool(b, true, messages, func(number int) engine.Message { return engine.Message{Group: strconv.Itoa(number % groups)} })
	receive := func(length time.Duration) {
		deliveries, err := spool.Receive(ctx, "q", engine.ReceiveOptions{Visibility: &engine.Visibility{Timeout: length}})
		if err != nil || len(deliveries) != 1 {
			b.Fatal(len(deliveries), err)
		}
	}
	for range groups {
		receive(time.Hour)
	}
	_, err := spool.Send(ctx, "q", engine.Message{Group: "free"})
	require.NoError(b, err)
	return func() { receive(0) }
}

func BenchmarkFIFOReceive(b *testing.B) {
	b.Run("100,000 blocked groups", func(b *testing.B) { compare(b, behindBlocked(b, 0, 0), behindBlocked(b, 200_000, 100_000)) })
	b.Run("1,000,000 in a blocked group", func(b *testing.B) { compare(b, behindBlocked(b, 0, 0), behindBlocked(b, 1_000_000, 1)) })
}

// The baseline is the first page of 1,000,000 messages.
func BenchmarkListing(b *testing.B) {
	const count, pageSize = 1_000_000, 20
	spool := loadedSpool(b, false, count, func(number int) engine.Message {
		return engine.Message{Payload: []byte(`"hem"`), TTL: time.Hour, Sender: 1 + uint64(number/(count-pageSize))}
	})
	page := func(after, notFrom uint64) func() {
		query := engine.MessageQuery{States: []engine.State{engine.Visible}, After: engine.ID{Seq: after}, NotFrom: notFrom, Limit: pageSize}
		return func() {
			if found, err := spool.Read(ctx, "q", query); err != nil || len(found) != pageSize {
				b.Fatal(len(found), err)
			}
		}
	}
	b.Run("the last page", func(b *testing.B) { compare(b, page(0, 0), page(count-pageSize, 0)) })
	b.Run("past the reader's own", func(b *testing.B) { compare(b, page(0, 0), page(0, 1)) })
}

// BenchmarkMassChange reports the longest that a send to another queue waits
// while all of a large queue's messages change at once.
func BenchmarkMassChange(b *testing.B) {
	const count = 16_000_000
	for name, change := range map[string]func(*engine.Spool) error{
		"retention": func(spool *engine.Spool) error {
			return spool.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = time.Minute })
		},
		"purge":    func(spool *engine.Spool) error { return spool.Purge(ctx, "q", engine.PurgeOptions{}) },
		"deletion": func(spool *engine.Spool) error { return spool.DeleteQueue(ctx, "q", "") },
	} {
		b.Run(name, func(b *testing.B) {
			var longest time.Duration
			for b.Loop() {
				longest = max(longest, longestWaitDuring(b, count, change))
			}
			b.ReportMetric(float64(longest)/float64(time.Millisecond), "longest-ms")
		})
	}
}

func longestWaitDuring(b *testing.B, count int, change func(*engine.Spool) error) (longest time.Duration) {
	manual := clock.NewManual(epoch)
	node := must(engine.Open(b.TempDir(), engine.Options{Clock: manual}))
	defer func() { require.NoError(b, node.Close()) }()
	spool := node.Spools()[0]
	must(spool.CreateQueue(ctx, "q", engine.Settings{}))
	must(spool.CreateQueue(ctx, "other", engine.Settings{}))
	batch := make([]engine.Message, 10_000)
	for range count / len(batch) {
		must(spool.Send(ctx, "q", batch...))
	}
	manual.Advance(time.Hour)

	changed := inBackground(func() (engine.SpoolInfo, error) {
		if err := change(spool); err != nil {
			return engine.SpoolInfo{}, err
		}
		return spool.Describe(ctx) // This waits until every timer is recorded.
	})
	for done := false; !done; done = len(changed) > 0 {
		start := time.Now()
		must(spool.Send(ctx, "other", text("unrelated")))
		longest = max(longest, time.Since(start))
	}
	require.Less(b, (<-changed).Stats.Total, int64(count))
	return longest
}
