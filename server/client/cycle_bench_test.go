package client_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// BenchmarkCycle100 shows what the features for jobs cost, beside a plain queue. Four producers
// and four consumers move batches of 100 through a server on a real disk. An operation is a batch.
func BenchmarkCycle100(b *testing.B) {
	groups := make([]string, 100_000)
	for i := range groups {
		groups[i] = fmt.Sprint("tenant-", i)
	}
	for _, c := range []cycle{
		{name: "plain"},
		{name: "10 priorities", dress: func(m *client.Message, n int) { m.Priority = n % 10 }},
		{
			name: "100,000 capped groups", settings: client.Settings{MaxPendingPerGroup: new(1)},
			dress: func(m *client.Message, n int) { m.Group = groups[n%len(groups)] },
		},
		{name: "beside later messages and schedules", prepare: addLaterWork},
	} {
		b.Run(c.name, c.run)
	}
}

type cycle struct {
	name     string
	settings client.Settings
	// dress gives the nth message its options. It and prepare may be nil.
	dress   func(m *client.Message, n int)
	prepare func(b *testing.B, c *client.Client, now time.Time)
}

// addLaterWork gives the queue 1,000,000 messages that are due next month, and 10,000 schedules.
func addLaterWork(b *testing.B, c *client.Client, now time.Time) {
	later := make([]client.Message, 1000)
	for i := range later {
		later[i].DeliverAt = now.AddDate(0, 1, 0)
	}
	var group errgroup.Group
	group.SetLimit(64)
	for i := range 10_000 {
		group.Go(func() (err error) {
			if i < 1000 {
				_, err = c.SendBatch(ctx, "q", later)
			}
			if err == nil {
				_, err = c.SetSchedule(ctx, "q", client.Schedule{Name: fmt.Sprint(i), Cron: "@daily"})
			}
			return err
		})
	}
	require.NoError(b, group.Wait())
}

func (c cycle) run(b *testing.B) {
	const size, lead = 100, 40 // The producers keep within so many batches of the consumers.
	server := servertest.Start(b, servertest.Options{Dir: b.TempDir()})
	bobbin, err := client.New(server.URL, client.Options{})
	require.NoError(b, err)
	defer bobbin.Close()
	_, err = bobbin.CreateQueue(ctx, "q", c.settings)
	require.NoError(b, err)
	if c.prepare != nil {
		c.prepare(b, bobbin, server.Clock.Wall())
	}

	var batches, acked atomic.Int64
	ahead := make(chan struct{}, lead)
	group, running := errgroup.WithContext(ctx)
	consuming, done := context.WithCancel(running)
	defer done()
	produce := func() error {
		batch := make([]client.Message, size)
		payloads := make([]byte, size*256)
		_, _ = rand.Read(payloads) // It never fails.
		for n := int(batches.Add(1)); n <= b.N; n = int(batches.Add(1)) {
			for i := range batch {
				batch[i].Payload = payloads[i*256:][:256]
				if c.dress != nil {
					c.dress(&batch[i], n*size+i)
				}
			}
			ahead <- struct{}{}
			if _, err := bobbin.SendBatch(running, "q", batch); err != nil {
				return err
			}
		}
		return nil
	}
	consume := func() error {
		for {
			got, err := bobbin.ReceiveBatch(consuming, "q", size, 20*time.Second)
			if consuming.Err() != nil {
				return running.Err()
			}
			leases := make([]string, len(got))
			for i := range got {
				leases[i] = got[i].Lease
			}
			if err == nil {
				_, err = bobbin.AckBatch(running, leases)
			}
			if err != nil {
				return err
			}
			total := int(acked.Add(int64(len(got))))
			for range total/size - (total-len(got))/size {
				<-ahead
			}
			if total == b.N*size {
				done()
			}
		}
	}
	b.ResetTimer()
	for range 4 {
		group.Go(produce)
		group.Go(consume)
	}
	require.NoError(b, group.Wait())
	b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "messages/s")
}
