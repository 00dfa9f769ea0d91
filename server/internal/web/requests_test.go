package web

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"
)

var sending = NewOperation("test", "send", Slow)

func TestEachRequestIsInTheBucketOfItsDuration(t *testing.T) {
	s := NewServer(Options{Polls: NewPolls(0, nil)})
	var clients sync.WaitGroup
	for i, took := range []time.Duration{0, time.Millisecond, time.Millisecond + time.Microsecond, time.Minute} {
		clients.Go(func() {
			for range 1000 {
				s.requests.count(&conn{operation: sending}, 200+i/2, took)
			}
		})
	}
	clients.Wait()

	registry := prometheus.NewRegistry()
	registry.MustRegister(s)
	families, err := registry.Gather()
	require.NoError(t, err)
	var scraped strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&scraped, family)
		require.NoError(t, err)
	}
	for _, line := range []string{
		`_total{api="test",code="200",operation="send"} 2000`,
		`_total{api="test",code="201",operation="send"} 2000`,
		`le="0.0005"} 1000`, `le="0.001"} 2000`, `le="0.0025"} 3000`, `le="25"} 3000`, `le="+Inf"} 4000`,
		`_sum{api="test",operation="send"} 60002.001`,
	} {
		require.Contains(t, scraped.String(), line+"\n")
	}
}

func TestCountingARequestAllocatesNothing(t *testing.T) {
	all, client := newRequests(), new(conn)
	require.Zero(t, testing.AllocsPerRun(100, func() {
		client.operation = sending
		all.count(client, 200, time.Millisecond)
	}))
}

// BenchmarkCountingARequest includes the one reading of the clock that only the metrics need.
func BenchmarkCountingARequest(b *testing.B) {
	all, client := newRequests(), new(conn)
	for status := range 100 {
		all.durationsOf(outcome{sending, 200 + status})
	}
	for b.Loop() {
		client.operation = sending
		all.count(client, 200, uptime()%time.Millisecond)
	}
}
