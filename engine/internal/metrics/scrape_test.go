package metrics_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

const now = event.Instant(1e12)

// numberedQueues has each ranking favour other queues, so that the report is at its largest.
func numberedQueues(count int) func([]state.Tally, string) []state.Tally {
	return func(dst []state.Tally, after string) []state.Tally {
		last, _ := strconv.Atoi(after)
		for i := last + 1; i <= count && len(dst) < cap(dst); i++ {
			tally := state.Tally{Name: strconv.Itoa(i), OldestVisibleAt: event.Never}
			switch i % 3 {
			case 0:
				tally.Total = int64(i)
			case 1:
				tally.ByState[event.Failed] = int64(i)
			case 2:
				tally.OldestVisibleAt = now - event.Instant(i)*1e6
			}
			dst = append(dst, tally)
		}
		return dst
	}
}

func TestSeriesAreBoundedAndKeepTheWorst(t *testing.T) {
	scrape := metrics.NewScrape()
	for i := range 10_000 {
		spool, queues := metrics.Spool{Account: "a", Name: fmt.Sprint("s", i), Degraded: i == 5}, 1
		if spool.Total = int64(i); i == 7 {
			queues = 100_000
		}
		scrape.Add(spool, now, numberedQueues(queues))
	}
	var text strings.Builder
	require.NoError(t, scrape.Write(&text, metrics.Node{}, metrics.NewMeter()))
	require.Less(t, strings.Count(text.String(), "\nbobbin_"), 12_000)
	require.Equal(t, 600, strings.Count(text.String(), "\nbobbin_queue_payload_bytes"))
	for _, series := range []string{
		`bobbin_queues 109999`, `bobbin_primary_spools 10000`, `bobbin_degraded_spools 1`, `bobbin_oldest_visible_age_seconds 99998`,
		`bobbin_spool_degraded{account="a",spool="s5"} 1`,
		`bobbin_spool_degraded{account="a",spool="s9801"} 0`,
		`bobbin_queue_payload_bytes{account="a",queue="99999",spool="s7"} 0`,
		`bobbin_queue_messages{account="a",queue="100000",spool="s7",state="failed"} 100000`,
		`bobbin_queue_oldest_visible_age_seconds{account="a",queue="99998",spool="s7"} 99998`,
	} {
		require.True(t, strings.Contains(text.String(), "\n"+series+"\n"), series)
	}
}

func TestRecordingAllocatesNothing(t *testing.T) {
	meter := metrics.NewMeter()
	require.Zero(t, testing.AllocsPerRun(100, func() {
		meter.Committed(time.Millisecond)
		meter.Synced(time.Millisecond)
		meter.Count(state.Counters{}, state.Counters{Added: 1})
	}))
}

// BenchmarkRecordingAnEntry is what a commit pays, however many requests share it.
func BenchmarkRecordingAnEntry(b *testing.B) {
	meter := metrics.NewMeter()
	for b.Loop() {
		start := time.Now()
		meter.Count(state.Counters{}, state.Counters{Added: 1, Acked: 1})
		meter.Synced(time.Since(time.Now()))
		meter.Committed(time.Since(start))
	}
}
