package main

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWorkRunsAFIFOGroupOneAtATime(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q --fifo")
	d.run("send q --group g 4 3 2 1")
	const script = `n=$(cat); echo start $n; sleep 0.0$n; echo end $n`
	require.Equal(t, "start 4\nend 4\nstart 3\nend 3\nstart 2\nend 2\nstart 1\nend 1\nbobbin: 4 acked, 0 not acked\n",
		d.startShift("--concurrency 4 --until-empty", script).finish())
}

func TestWorkBacksOffAfterAFailure(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q --max-retries 1")
	d.run("send q a")
	d.exits(0, "0 acked, 2 not acked", "work q --until-empty -- false")
	require.Regexp(t, ` nacked .*state=delayed`, d.run("history q 1-1"))

	d.run("send q b")
	d.exits(0, "0 acked, 2 not acked", "work q --until-empty --backoff off -- false")
	require.NotContains(t, d.run("history q 1-2"), "state=delayed")
}

func TestNackTakesADelay(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q --backoff 1h,1h")
	d.run("send q a b c")
	for _, flags := range []string{"--delay 1d", "", "--delay 0"} {
		lease := decode[struct{ Lease string }](t, d.run("receive q --json")).Lease
		d.run("nack "+flags, lease)
	}
	require.Regexp(t, `\n1-1 +delayed +1 .*\n1-2 +delayed +1 .*\n1-3 +visible +1 `, d.run("browse q"))
	first, err := d.client.Message(t.Context(), "q", "1-1")
	require.NoError(t, err)
	require.GreaterOrEqual(t, first.VisibleAt.Sub(first.CreatedAt), 24*time.Hour)
}

func TestSendRefusesAnIdempotencyKeyThatOtherMessagesHave(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	for range 2 {
		require.Equal(t, "sent 1 message, 1-1\n", d.run("send q --idempotency-key k", "pay A"))
	}
	d.exits(1, "422 idempotency_key_reused", "send q --idempotency-key k", "pay B")
	d.exits(2, "--idempotency-key is for", "send q --idempotency-key k")
	d.exits(2, "--idempotency-key is empty", "send q --idempotency-key= a")
	require.EqualValues(t, 1, d.stats("q").Total)
}

func TestAProxys503IsAnUnknownOutcome(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	d.run("send q a")
	server, err := url.Parse(d.server.url())
	require.NoError(t, err)
	backend := httputil.NewSingleHostReverseProxy(server)
	var posts atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet && !strings.HasSuffix(request.URL.Path, "/queues") {
			backend.ServeHTTP(w, request)
			return
		}
		posts.Add(1)
		backend.ServeHTTP(httptest.NewRecorder(), request)
		http.Error(w, `{"message":"Service Unavailable"}`, http.StatusServiceUnavailable)
	}))
	defer proxy.Close()

	d.exits(5, "the outcome is unknown", "queue purge q --yes --url", proxy.URL)
	require.EqualValues(t, 1, posts.Load(), "a second purge could take new messages")
	require.Zero(t, d.stats("q").Total)
	d.exits(4, "perhaps a proxy's", "queue list --url", proxy.URL)
	d.exits(4, "perhaps a proxy's", "browse q --url", proxy.URL)
}

func TestASettingThatDropsDataSaysHowMuch(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	d.run("send q a b")
	d.exits(2, "this expires 0 of the 2 messages in queue q at once, and the others when they are 1h old; give --yes", "queue update q --retention 1h")
	d.run("queue update q --retention 1h --yes")
	d.run("queue update q --retention 2h")

	d.run("spool history --keep-payloads")
	d.exits(2, "so far, and drops the history that is older than 1h, and drops the history beyond the newest 1MiB",
		"spool history --keep-payloads=false --max-age 1h --max-bytes 1MiB")
}

func TestNumbersAreDecimalAndUnitsAreReadOrRefused(t *testing.T) {
	d := newDesk(t)
	require.Contains(t, d.run("queue create q --retention 90d --json"), `"retentionSeconds": 7776000`)
	d.run("send q", strings.Fields("1 2 3 4 5 6 7 8 9 10")...)
	require.Contains(t, d.run("receive q --ack --max 010"), "acked 10 messages")
	d.exits(2, "is not a whole number", "redrive q --per-second 5k")
	d.exits(2, "whole microseconds", "queue update q --rate-limit 500ns,0")
}

func TestARedriveOfNothingIsNotRunning(t *testing.T) {
	d := newDesk(t)
	d.run("queue create dead")
	require.Regexp(t, ` completed +0 +0 `, d.run("redrive dead"))
}

func TestAQueueThatIsNotFIFOIsNotKeptInPlaceOfOne(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	d.exits(1, "exists and is not FIFO", "queue create q --fifo --if-missing")
}
