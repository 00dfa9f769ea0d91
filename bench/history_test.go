package bench_test

import (
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/bench"
	"github.com/bobbin-queue/bobbin/engine"
)

// BenchmarkHistoryCost runs cycle100 with and without history by turns, so that
// both meet the same noise, and reports the medians.
func BenchmarkHistoryCost(b *testing.B) {
	const length = 3 * time.Second
	url, node := startServer(b)
	spool, rates := node.Spools()[0], map[bool][]float64{}
	for turn := 0; b.Loop(); turn++ {
		for _, enabled := range []bool{turn%2 == 0, turn%2 != 0} {
			require.NoError(b, spool.ConfigureHistory(b.Context(), func(s *engine.HistorySettings) { s.Enabled = enabled }))
			before, err := spool.Describe(b.Context())
			require.NoError(b, err)
			require.NoError(b, bench.Run(b.Context(), io.Discard, bench.Options{URL: url, Workloads: []string{"cycle100"}, Duration: length}))
			after, err := spool.Describe(b.Context())
			require.NoError(b, err)
			elapsed := after.Stats.SampledAt.Sub(before.Stats.SampledAt)
			rates[enabled] = append(rates[enabled], float64(after.Stats.AckedTotal-before.Stats.AckedTotal)/elapsed.Seconds())
		}
	}
	with, without := median(rates[true]), median(rates[false])
	b.ReportMetric(with, "msg/s-with")
	b.ReportMetric(without, "msg/s-without")
	b.ReportMetric(100*(1-with/without), "%-cost")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkMessageHistory looks up one message among 10,000,000 events, after a restart.
func BenchmarkMessageHistory(b *testing.B) {
	const batch, messages = 1000, 3_334_000 // Each is sent, leased and acked.
	for name, shape := range map[string]struct{ backlog, groups int }{
		"in order":             {},
		"behind a backlog":     {backlog: 1_000_000},
		"1,000 uneven tenants": {backlog: 200_000, groups: 1000},
	} {
		b.Run(name, func(b *testing.B) {
			ctx, dir := context.Background(), b.TempDir()
			node, err := engine.Open(dir, engine.Options{})
			require.NoError(b, err)
			spool := node.Spools()[0]
			_, err = spool.CreateQueue(ctx, "q", engine.DefaultSettings())
			require.NoError(b, err)
			for sent, acked := 0, 0; acked < messages; {
				if sent < messages {
					sendBatch(b, spool, batch, shape.groups)
					sent += batch
				}
				if sent > shape.backlog {
					acked += ackBatch(b, spool, batch)
				}
			}
			require.NoError(b, node.Close())
			node, err = engine.Open(dir, engine.Options{})
			require.NoError(b, err)
			defer func() { require.NoError(b, node.Close()) }()
			opened := time.Now()
			_, err = node.Spools()[0].History(ctx) // It waits while history checks itself against the log.
			require.NoError(b, err)
			ready, slowest := time.Since(opened), time.Duration(0)
			for b.Loop() {
				start := time.Now()
				history, err := node.Spools()[0].MessageHistory(ctx, "q", engine.ID{Epoch: 1, Seq: 1 + rand.Uint64N(messages)}, engine.Position{})
				slowest = max(slowest, time.Since(start))
				if err != nil || !history.Complete || len(history.Events) != 3 {
					b.Fatal(history, err)
				}
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
			b.ReportMetric(ready.Seconds()*1000, "ms-until-ready")
		})
	}
}

func sendBatch(b *testing.B, spool *engine.Spool, count, groups int) {
	messages := make([]engine.Message, count)
	for i := range messages {
		messages[i].Payload = []byte("hem")
		if groups > 0 {
			messages[i].Group = strconv.Itoa(rand.IntN(1 + rand.IntN(groups)))
		}
	}
	_, err := spool.Send(b.Context(), "q", messages...)
	require.NoError(b, err)
}

func ackBatch(b *testing.B, spool *engine.Spool, count int) int {
	deliveries, err := spool.Receive(b.Context(), "q", engine.ReceiveOptions{Max: count})
	require.NoError(b, err)
	leases := make([]engine.Lease, len(deliveries))
	for i := range deliveries {
		leases[i] = deliveries[i].Lease
	}
	_, err = spool.AckBatch(b.Context(), leases)
	require.NoError(b, err)
	return len(leases)
}
