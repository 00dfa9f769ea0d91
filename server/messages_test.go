package server_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPayloadsComeBackUnaltered(t *testing.T) {
	r := newRig(t, "")
	for _, c := range []struct{ payload, header string }{
		{"", asJSON},
		{"\xef\xbb\xbf\x00\xff\r\n", asJSON},
		{"a=%zz&handle=true", "Content-Type: application/x-www-form-urlencoded"},
		{"no parts", "Content-Type: multipart/form-data; boundary=b"},
		{"--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b--", "Content-Type: multipart/form-data; boundary=b"},
		{"not gzip", "Content-Encoding: gzip"},
		{xs(65536), "Accept-Encoding: gzip"},
	} {
		sent := r.call("POST /queues/q/send", c.payload, c.header).Want(201)
		require.Empty(t, sent.Body)
		require.Regexp(t, `^\d+-\d+$`, id(sent))
		require.Equal(t, map[string]string{"Message-Id": id(sent)}, spoolerHeaders(sent))

		got := r.recv().Want(200)
		require.Equal(t, c.payload, got.Body)
		require.Equal(t, "application/octet-stream", got.Header.Get("Content-Type"))
		require.Equal(t, fmt.Sprint(len(c.payload)), got.Header.Get("Content-Length"))
		require.Equal(t, map[string]string{
			"Message-Id": id(sent), "Message-Retries": "0", "Message-Created-At": at(0),
			"Lease": got.Header.Get("Spooler-Lease"), "Lease-Expires-At": at(5 * time.Minute),
		}, spoolerHeaders(got))
	}
}

func TestEachWayToSettleWorksOnce(t *testing.T) {
	for _, c := range []struct {
		route           string
		headers         []string
		counter, result string
	}{
		{"ack", nil, "ackedTotal", "[] []"},
		{"discard", nil, "discardedTotal", "[] []"},
		{"nack", nil, "nackedTotal", "[visible] [1]"},
		{"fail", nil, "failedTotal", "[failed] [0]"},
		{"release", nil, "releasedTotal", "[visible] [0]"},
		{"release", []string{"Spooler-Delay-Seconds: 0"}, "releasedTotal", "[visible] [0]"},
		{"release", []string{"Spooler-Delay-Seconds: 5"}, "releasedTotal", "[delayed] [0]"},
		{"release", []string{"Spooler-Delay: 5s"}, "releasedTotal", "[delayed] [0]"},
	} {
		t.Run(c.route, func(t *testing.T) {
			r := newRig(t, "")
			held := r.leased("a")
			r.call("POST /"+c.route, "", append(c.headers, held)...).Want(204)
			r.queue().Has("stats."+c.counter, "1")
			require.Equal(t, c.result, fmt.Sprint(column(r.messages(), "items", "state"), column(r.messages(), "items", "retries")))
			for _, again := range []string{"ack", "nack", "fail", "release", "renew", "discard"} {
				r.refused("410 stale_token", "POST /"+again, "", held)
			}
		})
	}
}

func TestRenewUsesTheCurrentTimeout(t *testing.T) {
	r := newRig(t, "")
	held := r.leased("a")
	r.Clock.Advance(1500 * time.Millisecond)
	r.call("PATCH /queues/q", `{"leaseTimeoutSeconds":10}`).Want(204)
	r.messages().Has("items.0.leaseExpiresAt", quoted(at(5*time.Minute)))
	require.Equal(t, map[string]string{"Lease-Expires-At": at(11500 * time.Millisecond)}, spoolerHeaders(r.call("POST /renew", "", held).Want(204)))
	r.call("PATCH /queues/q", `{"leaseTimeoutSeconds":0}`).Want(204)
	require.Empty(t, spoolerHeaders(r.call("POST /renew", "", held).Want(204)))
	r.Clock.Advance(time.Hour)
	r.call("POST /ack", "", held).Want(204)
}

func TestHandleShowsAMessageAsItStands(t *testing.T) {
	r := newRig(t, `{"retentionSeconds":3600}`)
	sent := r.send("a", "Spooler-Delay-Seconds: 60")
	check := func(handle, state, header, field, when string) {
		t.Helper()
		headers := map[string]string{"Message-Id": id(sent), "Message-Retries": "0", "Message-Created-At": at(0), "Message-State": state, "Message-Expires-At": at(61 * time.Minute)}
		item := map[string]any{"id": id(sent), "retries": 0.0, "createdAt": at(0), "state": state, "expiresAt": at(61 * time.Minute)}
		if when != "" {
			headers[header], item[field] = when, when
		}
		got := r.call("POST /inspect", "", handle).Want(200)
		require.Equal(t, "a", got.Body)
		require.Equal(t, headers, spoolerHeaders(got))
		item["sqsMessageId"] = got.Header.Get("Bobbin-Sqs-Message-Id")
		require.Equal(t, item, r.call("GET /queues/q/messages?state="+state, "").JSON("items.0"))
	}
	check(handle(sent), "delayed", "Message-Visible-At", "visibleAt", at(time.Minute))
	r.Clock.Advance(time.Minute)
	check(handle(sent), "visible", "", "", "")
	held := lease(r.recv().Want(200))
	r.refused("410 stale_token", "POST /inspect", "", handle(sent))
	check(r.firstHandle(), "pending", "Lease-Expires-At", "leaseExpiresAt", at(6*time.Minute))
	r.call("POST /discard", "", r.firstHandle()).Want(204)
	r.refused("410 stale_token", "POST /ack", "", held)
}

func TestMessagePages(t *testing.T) {
	r := newRig(t, "")
	ids := r.call("POST /queues/q/send-batch", strings.Repeat("a\n", 102), asLines).Want(201)
	first := r.call("GET /queues/q/messages", "").Want(200).Has("next", quoted(ids.Text("ids.99")))
	require.Len(t, first.JSON("items"), 100)
	r.call("GET /queues/q/messages?limit=2&after="+first.Text("next"), "").Has("items.1.id", quoted(ids.Text("ids.101"))).Has("next", "null")

	r.call("POST /ack", "", lease(r.recv())).Want(204)
	r.recv().Want(200)
	r.call("GET /queues/q/messages?state=pending&limit=1&after="+ids.Text("ids.0"), "").Has("items.0.id", quoted(ids.Text("ids.1"))).Has("next", "null")
}

func TestBothSpellingsOfDelayAndWait(t *testing.T) {
	r := newRig(t, "")
	for header, delay := range map[string]time.Duration{
		"Spooler-Delay-Seconds: 90": 90 * time.Second, "spooler-delay-seconds: 1": time.Second,
		"Spooler-Delay: 1h30m": 90 * time.Minute, "Spooler-Delay: 250ms": 250 * time.Millisecond, "Spooler-Delay: 7": 7 * time.Second,
	} {
		r.send(header, header)
		r.Clock.Advance(delay - time.Millisecond)
		r.recv().Want(204)
		r.Clock.Advance(time.Millisecond)
		r.call("POST /ack", "", lease(r.recv().Want(200))).Want(204)
	}
	for query, wait := range map[string]time.Duration{
		"": longestWait, "waitSeconds=3": 3 * time.Second, "wait=4": 4 * time.Second, "wait=250ms": 250 * time.Millisecond,
	} {
		for _, route := range []string{"recv", "recv-batch"} {
			poll := r.park("POST /queues/q/"+route+"?"+query, wait)
			r.Clock.Advance(wait)
			require.Empty(t, spoolerHeaders(poll().Want(204)))
		}
	}
	poll := r.park("POST /queues/q/recv", longestWait)
	r.send("wakes")
	require.Equal(t, "wakes", poll().Want(200).Body)
}

func TestDedupKeyAndItsHashCollide(t *testing.T) {
	r := newRig(t, `{"dedupWindowSeconds":60}`)
	first, sum := r.send("a", "Spooler-Dedup-String: k"), sha256.Sum256([]byte("k"))
	r.send("b", "Spooler-Dedup-String: K")
	r.Clock.Advance(59 * time.Second)
	r.Crash()
	for _, header := range []string{"Spooler-Dedup-String: k", fmt.Sprintf("Spooler-Dedup-Hash: %x", sum[:16]), fmt.Sprintf("Spooler-Dedup-Hash: %X", sum[:16])} {
		hit := r.call("POST /queues/q/send?handle=true", "other", header).Want(200)
		require.Equal(t, map[string]string{"Message-Id": id(first)}, spoolerHeaders(hit))
	}
	r.Clock.Advance(time.Second)
	r.send("c", "Spooler-Dedup-String: k")
	require.Equal(t, []string{"a", "b", "c"}, r.drain())
}

func TestAckAndSendDoesBothOrNeither(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/next", `{"dedupWindowSeconds":60}`).Want(201)
	holder, held := r.call("POST /queues/next/send", "x", "Spooler-Dedup-String: taken").Want(201), r.leased("a")
	r.refused("404 queue_not_found", "POST /ack-and-send", "b", held, "Spooler-Queue: none").Has("details", `{"queue":"none"}`)
	r.refused("400 dedup_disabled", "POST /ack-and-send", "b", held, "Spooler-Queue: q", "Spooler-Dedup-String: k")
	r.refused("409 dedup_claimed", "POST /ack-and-send", "b", held, "Spooler-Queue: next", "Spooler-Dedup-String: taken").Has("details", `{"id":`+quoted(id(holder))+`}`)

	headers := []string{held, "Spooler-Queue: next", "Spooler-Dedup-String: free", "Spooler-Delay: 5s", "Bobbin-Group: g"}
	sent := r.call("POST /ack-and-send?handle=true", "b", headers...).Want(201)
	r.Crash()
	r.refused("410 stale_token", "POST /ack-and-send", "b", headers...)
	r.queue().Has("stats.total", "0")
	got := r.call("POST /inspect", "", handle(sent)).Want(200)
	require.Equal(t, []string{"b", id(sent), "delayed", "g"}, []string{got.Body, id(got), got.Header.Get("Spooler-Message-State"), got.Header.Get("Bobbin-Group")})
}

func TestRecoverMakesTheHandleStale(t *testing.T) {
	r := newRig(t, "")
	r.call("POST /fail", "", r.leased("a")).Want(204)
	failed := r.firstHandle()
	r.call("POST /recover", "", failed, "Spooler-Delay: 1m").Want(204)
	r.messages().Has("items.0.visibleAt", quoted(at(time.Minute)))
	r.refused("410 stale_token", "POST /recover", "", failed)
}

func TestAReceiveNamesTheGroup(t *testing.T) {
	r := newRig(t, `{"fifo":true}`)
	r.send("a", "Bobbin-Group: g")
	require.Equal(t, "g", r.recv().Want(200).Header.Get("Bobbin-Group"))
}
