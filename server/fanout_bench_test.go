package server_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

// fanOut is a server whose topic "t" has some queues, each with the filter that is given for its number.
type fanOut struct {
	*client.Client
	spool  *engine.Spool
	queues []string
}

func newFanOut(b *testing.B, queues int, filter func(int) string) fanOut {
	node, address := benchServer(b)
	c, err := client.New("http://"+address, client.Options{})
	require.NoError(b, err)
	b.Cleanup(c.Close)
	f, topic := fanOut{Client: c, spool: node.Spools()[0]}, engine.TopicDeclaration{Name: "t"}
	for i := range queues {
		f.queues = append(f.queues, fmt.Sprint("q", i))
		_, err := f.spool.CreateQueue(b.Context(), f.queues[i], engine.DefaultSettings())
		require.NoError(b, err)
		topic.Subscriptions = append(topic.Subscriptions, engine.SubscriptionDeclaration{Queue: f.queues[i], Filter: filter(i)})
	}
	_, err = f.spool.DeclareTopic(b.Context(), topic)
	require.NoError(b, err)
	return f
}

func noFilter(int) string { return "" }

// atOnce has several callers each make some calls.
func atOnce(b *testing.B, callers, calls int, call func() error) {
	var all errgroup.Group
	for range callers {
		all.Go(func() (err error) {
			for i := 0; i < calls && err == nil; i++ {
				err = call()
			}
			return err
		})
	}
	require.NoError(b, all.Wait())
}

func randomBatch(count, size int) (batch []client.Message) {
	for range count {
		payload := make([]byte, size)
		_, _ = rand.Read(payload)
		batch = append(batch, client.Message{Payload: payload})
	}
	return batch
}

func errorOf[T any](_ T, err error) error { return err }

// bytesWritten counts all that this process has given the disk. It needs Linux.
func bytesWritten(b *testing.B) (bytes float64) {
	text, err := os.ReadFile("/proc/self/io")
	require.NoError(b, err)
	_, after, _ := strings.Cut(string(text), "\nwrite_bytes:")
	_, err = fmt.Sscan(after, &bytes)
	require.NoError(b, err)
	return bytes
}

// BenchmarkFanOutBytes publishes messages of 64 KiB to one queue and to ten, and then drains and checkpoints those.
func BenchmarkFanOutBytes(b *testing.B) {
	batch, written := randomBatch(10, 64<<10), map[int]float64{}
	servers := []fanOut{newFanOut(b, 1, noFilter), newFanOut(b, 10, noFilter)}
	for b.Loop() {
		for _, f := range servers {
			before := bytesWritten(b)
			atOnce(b, 4, 25, func() error { return errorOf(f.PublishBatch(b.Context(), "t", batch)) })
			for _, queue := range f.queues {
				atOnce(b, 1, 10, func() error { return drain(b, f.spool, queue) })
			}
			require.NoError(b, f.spool.Checkpoint(b.Context()))
			written[len(f.queues)] += bytesWritten(b) - before
		}
	}
	b.ReportMetric(written[10]/written[1], "bytes-of-ten-to-one")
}

func drain(b *testing.B, spool *engine.Spool, queue string) error {
	got, err := spool.Receive(b.Context(), queue, engine.ReceiveOptions{Max: 100})
	require.NoError(b, err)
	var leases []engine.Lease
	for _, d := range got {
		leases = append(leases, d.Lease)
	}
	return errorOf(spool.AckBatch(b.Context(), leases))
}

// BenchmarkFanOutRate compares batches of 100 messages of 256 bytes: sent to a queue, and published to ten.
func BenchmarkFanOutRate(b *testing.B) {
	batch, plain, ten := randomBatch(100, 256), newFanOut(b, 0, noFilter), newFanOut(b, 10, noFilter)
	b.ReportMetric(10*ratioOfRates(b,
		func() { atOnce(b, 16, 10, func() error { return errorOf(plain.SendBatch(b.Context(), "q", batch)) }) },
		func() { atOnce(b, 16, 10, func() error { return errorOf(ten.PublishBatch(b.Context(), "t", batch)) }) },
	), "deliveries-to-sends")
}

// BenchmarkFilters compares publishing to one filter, and to 1,000 of which one matches.
func BenchmarkFilters(b *testing.B) {
	filter := func(i int) string { return fmt.Sprintf(`{"kind":["paid"],"tenant":["t%d"]}`, i) }
	for _, size := range []int{1, 100} {
		b.Run(fmt.Sprint("batch", size), func(b *testing.B) {
			batch := randomBatch(size, 256)
			for i := range batch {
				batch[i].Headers = client.Headers{"kind": "paid", "tenant": "t0"}
			}
			load := func(f fanOut) func() {
				return func() { atOnce(b, 32, 10, func() error { return errorOf(f.PublishBatch(b.Context(), "t", batch)) }) }
			}
			b.ReportMetric(ratioOfRates(b, load(newFanOut(b, 1, filter)), load(newFanOut(b, 1000, filter))), "of-the-rate")
		})
	}
}
