package server_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/client"
)

// Each load has 32 senders of single messages, as cycle1 does, and lasts until all have been acked.
const pushSenders, pushesEach = 32, 100

// serveOnLoopback returns the URL of a receiver.
func serveOnLoopback(b *testing.B, handle fasthttp.RequestHandler) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	go func() { _ = fasthttp.Serve(listener, handle) }()
	b.Cleanup(func() { _ = listener.Close() })
	return "http://" + listener.Addr().String()
}

func (f fanOut) sendAndAwait(b *testing.B) func() {
	message := randomBatch(1, 256)[0]
	return func() {
		atOnce(b, pushSenders, pushesEach, func() error { return errorOf(f.Send(b.Context(), "q", message)) })
		require.Eventually(b, func() bool {
			queue, err := f.spool.Queue(b.Context(), "q")
			return err == nil && queue.Stats.Total == 0
		}, time.Minute, time.Millisecond)
	}
}

func pushing(b *testing.B, queues int) fanOut {
	f := newFanOut(b, queues, noFilter)
	require.NoError(b, errorOf(f.SetPush(b.Context(), "q", client.Push{URL: serveOnLoopback(b, func(*fasthttp.RequestCtx) {})})))
	return f
}

// BenchmarkPush compares 32 workers, who receive and ack one message at a time, with a push.
func BenchmarkPush(b *testing.B) {
	polled := newFanOut(b, 0, noFilter)
	ctx, stop := context.WithCancel(b.Context())
	var workers sync.WaitGroup
	for range pushSenders {
		workers.Go(func() {
			for ctx.Err() == nil {
				got, _ := polled.ReceiveBatch(ctx, "q", 1, time.Second)
				for _, d := range got {
					_ = polled.Ack(ctx, d.Lease) // A failure would leave the load waiting.
				}
			}
		})
	}
	b.ReportMetric(ratioOfRates(b, polled.sendAndAwait(b), pushing(b, 0).sendAndAwait(b)), "of-cycle1")
	stop()
	workers.Wait()
}

// BenchmarkPushBesideHungReceivers compares a push alone with one beside 1,000 whose receivers never answer.
// Both servers share a process, so it does not show what those cost the runtime as a whole.
func BenchmarkPushBesideHungReceivers(b *testing.B) {
	crowded, ended := pushing(b, 1000), make(chan struct{})
	defer close(ended)
	var hanging atomic.Int64
	hung := serveOnLoopback(b, func(*fasthttp.RequestCtx) {
		hanging.Add(1)
		<-ended
	})
	for _, queue := range crowded.queues {
		require.NoError(b, errorOf(crowded.SetPush(b.Context(), queue, client.Push{URL: hung + "/" + queue})))
	}
	require.NoError(b, errorOf(crowded.PublishBatch(b.Context(), "t", randomBatch(100, 256))))
	b.ReportMetric(ratioOfRates(b, pushing(b, 0).sendAndAwait(b), crowded.sendAndAwait(b)), "of-the-rate")
	b.ReportMetric(float64(hanging.Load()), "calls-hung")
}
