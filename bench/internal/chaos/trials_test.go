package chaos

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/bench/internal/audit"
)

func TestOnlyAnExactPayloadOfTheQueueHasANumber(t *testing.T) {
	q, other := &auditedQueue{spool: "s", name: "q"}, &auditedQueue{spool: "s", name: "r"}
	payload := q.payload(32)
	require.Equal(t, 32, q.numberOf(payload))
	for _, wrong := range []string{"", payload[:len(payload)-2] + `!"`, payload + " ", other.payload(32), `"-1 s/q "`} {
		require.Equal(t, -1, q.numberOf(wrong))
	}
}

func TestEachAnswerHasItsOutcome(t *testing.T) {
	var status atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if status.Load() == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(int(status.Load()))
	}))
	d := endpoint{new(auditedQueue), &traffic{http: &http.Transport{DisableKeepAlives: true}}, server.URL}
	for code, want := range map[int64]audit.Outcome{0: audit.Unknown, 201: audit.Done, 404: audit.Unknown, 500: audit.Unknown, 503: audit.Refused, 507: audit.Refused} {
		status.Store(code)
		require.Equal(t, want, native{d}.send([]string{"1"}, "", ""), code)
	}
	server.Close()
	require.Len(t, d.traffic.violations, 1)
	require.ErrorContains(t, d.traffic.violations[0], "got 404")
}

func TestASoakTellsALeakFromASawtooth(t *testing.T) {
	series := make([][]float64, len(gauges))
	for i := range soakSamples {
		for g := range series {
			series[g] = append(series[g], float64(100+i%50))
		}
	}
	require.NoError(t, reportLevels(io.Discard, series, time.Hour))
	for i := range soakSamples {
		series[3][i] += float64(i) / 3
	}
	var report strings.Builder
	require.ErrorContains(t, reportLevels(&report, series, time.Hour), "goroutines has not levelled off")
	require.Regexp(t, "yes +yes +yes +no +yes", report.String())
}

// backloggedAPI stores every send, and delivers messages in order.
type backloggedAPI struct {
	api
	waiting []delivery
}

func (b *backloggedAPI) send(payloads []string, _, _ string) audit.Outcome {
	for _, payload := range payloads {
		b.waiting = append(b.waiting, delivery{payload: payload})
	}
	return audit.Done
}

func (b *backloggedAPI) receive(count int) (taken []delivery, _ time.Duration) {
	taken, b.waiting = b.waiting[:count], b.waiting[count:]
	return taken, time.Minute
}

func (*backloggedAPI) ack(delivery, func() bool) audit.Outcome { return audit.Done }

func TestTheSendersOfASoakWaitForItsWorkers(t *testing.T) {
	q, server, clients := &auditedQueue{steady: true}, new(backloggedAPI), new(traffic)
	for range 2 * maxSteadyBacklog {
		if !q.workersAreBehind() {
			clients.send(t.Context(), q, server, 0)
		}
	}
	require.InDelta(t, maxSteadyBacklog, len(server.waiting), 4)
	clients.work(q, server, 10, false)
	require.False(t, q.workersAreBehind())
}
