package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestShapesOfNewQueueAndSpool(t *testing.T) {
	r := newRig(t, "")
	stats := fmt.Sprintf(`{"startedAt":%[1]q,"sampledAt":%[1]q,
		"total":0,"dataBytes":0,"delayed":0,"visible":0,"pending":0,"failed":0,"unavailable":0,
		"addedTotal":0,"ackedTotal":0,"nackedTotal":0,"releasedTotal":0,"failedTotal":0,"discardedTotal":0,"expiredTotal":0}`, at(0))
	for i, body := range []string{"", "{}", `{"maxRetries":null,"effectiveRetentionSeconds":5}`, `{"recvRateLimit":{"intervalMicros":0,"burst":0}}`} {
		name := fmt.Sprint("Az09_:-", i)
		created := r.call("PUT /queues/"+name, body).Want(201)
		created.Has("", fmt.Sprintf(`{"name":%q,"uid":%q,"createdAt":%q,"state":"active","stats":%s,"settings":{
			"leaseTimeoutSeconds":300,"maxRetries":10,"dedupWindowSeconds":0,"retentionSeconds":0,"effectiveRetentionSeconds":0,
			"recvRateLimit":{"intervalMicros":0,"burst":0},"retryBackoff":{"initialSeconds":0,"maxSeconds":0},"fifo":false}}`,
			name, created.Text("uid"), at(0), stats))
		require.Equal(t, "application/json", created.Header.Get("Content-Type"))
		r.call("GET /queues/"+name, "").Want(200).Has("", created.Body)
		r.call("GET /queues?match="+name, "").Want(200).Has("", `{"items":[`+created.Body+`]}`)
	}
	r.call("GET ", "").Want(200).Has("", `{"name":"default","queueCount":5,"stats":`+stats+`}`)
	r.call("GET /queues/q/messages", "").Want(200).Has("", `{"items":[]}`)
	r.refused("409 queue_exists", "PUT /queues/q", `{"maxRetries":1}`)
	r.refused("404 queue_not_found", "GET /queues/Q", "").Has("details", `{"queue":"Q"}`)
}

func TestPatchKeepsWhatItDoesNotName(t *testing.T) {
	r := newRig(t, `{"maxRetries":3,"retentionSeconds":90,"recvRateLimit":{"intervalMicros":20000,"burst":2}}`)
	uid := r.queue().Text("uid")
	r.call("PATCH /queues/q?uid="+uid, `{"leaseTimeoutSeconds":0,"maxRetries":null}`).Want(204)
	r.queue().Has("settings.leaseTimeoutSeconds", "0").Has("settings.maxRetries", "3").
		Has("settings.effectiveRetentionSeconds", "90").Has("settings.recvRateLimit", `{"intervalMicros":20000,"burst":2}`)
	r.call("PATCH /queues/q", `{"recvRateLimit":{"intervalMicros":0,"burst":0}}`).Want(204)
	r.queue().Has("settings.recvRateLimit", `{"intervalMicros":0,"burst":0}`)

	r.refused("412 queue_replaced", "PATCH /queues/q?uid=other", `{"maxRetries":1}`).Has("details", `{"uid":`+quoted(uid)+`}`)
	r.refused("412 queue_replaced", "DELETE /queues/q?mode=force&uid=other", "")
	r.refused("404 queue_not_found", "PATCH /queues/none?uid="+uid, `{"maxRetries":1}`)
}

func TestQueuePages(t *testing.T) {
	r := newRig(t, "")
	for _, name := range []string{"b1", "a2", "Z", "a1"} {
		r.call("PUT /queues/"+name, "").Want(201)
	}
	for query, want := range map[string]string{
		"":                   "[Z a1 a2 b1 q] <nil>",
		"limit=2":            "[Z a1] a1",
		"limit=3&after=a1":   "[a2 b1 q] <nil>",
		"after=a15":          "[a2 b1 q] <nil>",
		"match=1&limit=1":    "[a1] a1",
		"match=%5Ea&limit=2": "[a1 a2] <nil>",
		"match=none":         "[] <nil>",
	} {
		page := r.call("GET /queues?"+query, "").Want(200)
		require.Equal(t, want, fmt.Sprintf("%v %v", column(page, "items", "name"), page.JSON("next")), query)
	}
	for i := range 96 {
		r.call(fmt.Sprint("PUT /queues/c", i), "").Want(201)
	}
	page := r.call("GET /queues", "")
	require.Len(t, page.JSON("items"), 100)
	require.Equal(t, []string{"q"}, column(r.call("GET /queues?after="+page.Text("next"), ""), "items", "name"))
}

func TestForceDeleteFreesTheName(t *testing.T) {
	r := newRig(t, "")
	uid, held := r.queue().Text("uid"), r.leased("a")
	poll := r.park("POST /queues/q/recv", longestWait)
	r.call("DELETE /queues/q?mode=force&uid="+uid, "").Want(204)
	requireError(t, "404 queue_not_found", poll())
	r.refused("404 queue_not_found", "POST /queues/q/send", "a")
	r.call("GET ", "").Has("queueCount", "0").Has("stats.total", "0").Has("stats.addedTotal", "1").Has("stats.discardedTotal", "0")

	require.NotEqual(t, uid, r.call("PUT /queues/q", "").Want(201).Has("stats.total", "0").Text("uid"))
	r.refused("410 stale_token", "POST /ack", "", held)
	r.call("DELETE /queues/q?mode=drain", "").Want(204)
	r.call("GET /queues/q", "").Want(404)
}

func TestDrainWaitsForEveryMessage(t *testing.T) {
	r := newRig(t, "")
	held := r.leased("a")
	r.call("DELETE /queues/q?mode=drain", "").Want(202)
	r.call("DELETE /queues/q?mode=drain", "").Want(202)
	r.refused("409 queue_deleting", "POST /queues/q/send", "b")
	r.refused("409 queue_deleting", "POST /queues/q/send-batch", "b", asLines)
	r.refused("409 queue_deleting", "POST /ack-and-send", "b", held, "Spooler-Queue: q")
	r.refused("409 queue_deleting", "PUT /queues/q", "")
	r.call("PATCH /queues/q", `{"maxRetries":1}`).Want(204)
	r.call("POST /fail", "", held).Want(204)
	r.queue().Has("state", `"draining"`)
	r.call("POST /discard", "", r.firstHandle()).Want(204)
	r.call("GET /queues/q", "").Want(404)
}

func TestRetentionCountsFromFirstVisible(t *testing.T) {
	r := newRig(t, `{"retentionSeconds":60}`)
	r.send("a", "Spooler-Delay-Seconds: 10")
	r.Clock.Advance(69 * time.Second)
	r.queue().Has("stats.visible", "1").Has("stats.oldestVisibleAt", quoted(at(10*time.Second)))
	r.Clock.Advance(time.Second)
	r.queue().Has("stats.total", "0").Has("stats.expiredTotal", "1").Has("stats.oldestVisibleAt", "null")
}

func TestReceiveRateLimitWaitsAndNeverRefuses(t *testing.T) {
	r := newRig(t, `{"recvRateLimit":{"intervalMicros":1000000,"burst":2}}`)
	r.call("POST /queues/q/send-batch", "a\nb\nc", asLines).Want(201)
	require.Equal(t, []string{"a", "b"}, r.drain())
	poll := r.park("POST /queues/q/recv", longestWait)
	r.Clock.Advance(time.Second)
	require.Equal(t, "c", poll().Want(200).Body)
}

func TestBackoffDoublesUpToItsMaximum(t *testing.T) {
	r := newRig(t, `{"retryBackoff":{"initialSeconds":8,"maxSeconds":20}}`)
	r.queue().Has("settings.retryBackoff", `{"initialSeconds":8,"maxSeconds":20}`)
	held := r.leased("a")
	for _, delay := range []time.Duration{8 * time.Second, 16 * time.Second, 20 * time.Second} {
		r.call("POST /nack", "", held).Want(204)
		r.Clock.Advance(delay*3/4 - time.Millisecond)
		r.recv().Want(204)
		r.Clock.Advance(delay/4 + time.Millisecond)
		held = lease(r.recv().Want(200))
	}
	r.call("PATCH /queues/q", `{"retryBackoff":{"initialSeconds":0,"maxSeconds":0}}`).Want(204)
	r.call("POST /nack", "", held).Want(204)
	r.recv().Want(200)
}

func TestFIFOGroupHasOneHolderAtATime(t *testing.T) {
	r := newRig(t, `{"fifo":true}`)
	r.call("POST /queues/q/send-batch", "a1\na2", asLines, "Bobbin-Group: a").Want(201)
	r.send("b1", "Bobbin-Group: b")
	first := r.recv().Want(200)
	require.Equal(t, "a1 a", first.Body+" "+first.Header.Get("Bobbin-Group"))
	require.Equal(t, []string{"b1"}, r.drain())
	r.call("POST /ack", "", lease(first)).Want(204)
	require.Equal(t, []string{"a2"}, r.drain())
	r.refused("400 invalid_request", "PATCH /queues/q", `{"fifo":false}`)
	r.call("PATCH /queues/q", `{"fifo":true}`).Want(204)
}
