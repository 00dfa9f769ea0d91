package server_test

import (
	"fmt"
	"testing"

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
			"leaseTimeoutSeconds":300,"maxRetries":10,"delaySeconds":0,"dedupWindowSeconds":0,"retentionSeconds":0,"effectiveRetentionSeconds":0,
			"recvRateLimit":{"intervalMicros":0,"burst":0},"retryBackoff":{"initialSeconds":0,"maxSeconds":0},"fifo":false,
			"groupRateLimit":{"intervalMicros":0,"burst":0},"maxPending":0,"maxPendingPerGroup":0,"paused":false}}`,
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

func TestADrainingQueueSaysSo(t *testing.T) {
	r := newRig(t, "")
	r.send("a")
	r.call("DELETE /queues/q?mode=drain", "").Want(202)
	r.queue().Has("state", `"draining"`)
	r.refused("409 queue_deleting", "POST /queues/q/send-batch", "b", asLines)
}
