package load

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRatiosAreToTheBestDurablePeer(t *testing.T) {
	var results Results
	w := workload{name: "send1"}
	for _, rate := range []float64{900, 400, 100} {
		results.add(w, System{Name: "ours"}, []figure{{rateUnit, rate}, {p99Unit, 30}})
	}
	results.add(w, System{Name: "steady"}, []figure{{rateUnit, 100}, {p99Unit, 60}})
	results.add(w, System{Name: "quick"}, []figure{{rateUnit, 200}, {p99Unit, 90}})
	results.add(w, System{Name: "empty", Ceiling: true}, []figure{{rateUnit, 1600}, {p99Unit, 10}})

	var later Results
	later.add(workload{name: "queues", base: "send1"}, System{Name: "ours"}, []figure{{rateUnit, 300}})
	var table strings.Builder
	require.NoError(t, later.Over(results).WriteTable(&table))
	for _, want := range []string{"400 (100 to 900)", "2.00 x quick, 0.25 x empty\n", "0.50 x steady, 3.00 x empty\n", "0.75 x send1\n"} {
		require.Contains(t, table.String(), want)
	}
	require.Len(t, later.Over(later), 1, "a new race replaces a workload's rows")
}

// stuckQueue answers no send until its run is over.
type stuckQueue struct {
	Queue
	release func()
}

func (q stuckQueue) Send(context.Context, [][]byte) error {
	q.release()
	return nil
}

func TestAnOpenLoopCountsTheSendsThatAStallKeptBack(t *testing.T) {
	var run *traffic
	run = newTraffic(stuckQueue{release: func() {
		time.Sleep(20 * time.Millisecond)
		run.stopped.Store(true)
	}}, defaultPayloadBytes)
	require.NoError(t, run.flow(t.Context(), shape{producers: 1, batch: 1, rate: 1000}))
	require.EqualValues(t, 1, run.sent.Load())
	require.GreaterOrEqual(t, len(run.sendTimes), 20)
	require.GreaterOrEqual(t, run.sendMicros(0.5), 9000.0)
}
