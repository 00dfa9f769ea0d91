package chaos

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

// probeOnce probes a server that gives the statuses in turn, and then the last for ever. A status of 0 never comes.
func probeOnce(t *testing.T, limit time.Duration, statuses ...int) (*probe, error) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		status := statuses[min(int(requests.Add(1)), len(statuses))-1]
		if status == 0 {
			<-request.Context().Done()
			return
		}
		w.Header().Set("Spooler-Message-Id", "1-1")
		w.WriteHeader(status)
	}))
	defer server.Close()
	stop := make(chan struct{})
	close(stop)
	p := &probe{node: &fleet.Node{Name: "n1", Address: server.Listener.Addr().String()}, spool: "s"}
	return p, p.run(t.Context(), stop, limit)
}

func TestAProbeNeedsAnAnswerInTime(t *testing.T) {
	p, err := probeOnce(t, time.Minute, 503, 500, 201)
	require.NoError(t, err)
	require.Equal(t, 1, p.unconfirmed)
	require.GreaterOrEqual(t, p.longest, 2*probePause, "the wait runs from the first attempt")

	_, err = probeOnce(t, time.Minute, 507)
	require.NoError(t, err)
	for _, status := range []int{0, 503} {
		_, err = probeOnce(t, 30*time.Millisecond, status)
		require.ErrorContains(t, err, "no progress: spool s gave no answer through n1")
	}
}

func TestAScenarioFailsOnAStallAnElectionOrA500(t *testing.T) {
	steady, failover := scenario{limit: time.Second}, scenario{limit: time.Second, failsOver: true}
	require.NoError(t, steady.verify(observation{longest: time.Second}))
	require.ErrorContains(t, steady.verify(observation{longest: 2 * time.Second}), "waited 2s")
	require.ErrorContains(t, steady.verify(observation{primaryChanges: 1}), "deposed")
	require.ErrorContains(t, steady.verify(observation{unconfirmed: 1}), "got a 500")
	require.NoError(t, failover.verify(observation{primaryChanges: 1, unconfirmed: 1}))
	require.ErrorContains(t, failover.verify(observation{}), "not replaced")
}
