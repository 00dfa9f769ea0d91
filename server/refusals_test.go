package server_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func TestFixedBounds(t *testing.T) {
	r := newRig(t, `{"dedupWindowSeconds":60}`)
	r.call("PUT /queues/tuned", "").Want(201)
	r.call("PUT /queues/empty", "").Want(201)
	const send, patch = "POST /queues/q/send", "PATCH /queues/tuned"
	// The value takes the place of the @.
	for _, c := range []struct{ line, body, header, inside, outside, limit, scope string }{
		{"PUT /queues/@", "", "", xs(64), xs(65), "64", "name"},
		{"PUT /queues/@", "", "", "a", "", "1 to", "name"},
		{"PUT /queues/@", "", "", "a-b", "a.b", "A-Za-z0-9_:-", "name"},
		{patch, `{"leaseTimeoutSeconds":@}`, "", "31536000", "31536001", "31536000", "queue"},
		{patch, `{"leaseTimeoutSeconds":@}`, "", "0", "-1", "0 to", "queue"},
		{patch, `{"leaseTimeoutSeconds":@}`, "", "1", "18446744074", "31536000", "queue"},
		{patch, `{"maxRetries":@}`, "", "65535", "65536", "65535", "queue"},
		{patch, `{"maxRetries":@}`, "", "0", "-1", "0 to", "queue"},
		{patch, `{"dedupWindowSeconds":@}`, "", "300", "301", "300", "queue"},
		{patch, `{"dedupWindowSeconds":@}`, "", "0", "-1", "0 to", "queue"},
		{patch, `{"retentionSeconds":@}`, "", "60", "59", "60", "queue"},
		{patch, `{"retentionSeconds":@}`, "", "61", "0", "60", "queue"},
		{patch, `{"recvRateLimit":{"intervalMicros":@,"burst":1}}`, "", "10000", "9999", "10000", "queue"},
		{patch, `{"recvRateLimit":{"intervalMicros":10000,"burst":@}}`, "", "1", "0", "1 to", "queue"},
		{patch, `{"retryBackoff":{"initialSeconds":5,"maxSeconds":@}}`, "", "604800", "604801", "604800", "queue"},
		{patch, `{"retryBackoff":{"initialSeconds":5,"maxSeconds":@}}`, "", "5", "4", "from that", "queue"},
		{patch, `{"retryBackoff":{"initialSeconds":@,"maxSeconds":5}}`, "", "1", "0", "1 to", "queue"},
		{"PUT /queues/made", `{"maxRetries":@}`, "", "65535", "65536", "65535", "queue"},
		{send, "", "Spooler-Delay-Seconds: @", "604800", "604801", "604800", "message"},
		{send, "", "Spooler-Delay-Seconds: @", "0", "-1", "0 to", "message"},
		{send, "", "Spooler-Delay-Seconds: @", "0", "18446744074", "604800", "message"},
		{send, "", "Spooler-Delay: @", "168h", "168h1ms", "168h", "message"},
		{send, "", "Spooler-Delay: @", "0s", "-1ms", "0 to", "message"},
		{send, "", "Spooler-Dedup-String: @", xs(128), xs(129), "128", "message"},
		{send, "", "Spooler-Dedup-String: @", "! ~", "é", "printable ASCII", "message"},
		{send, "", "Bobbin-Group: @", xs(128), xs(129), "128", "message"},
		{send, "", "Bobbin-Idempotency-Key: @", xs(128), xs(129), "128", "request"},
		{"POST /queues/q/recv?waitSeconds=@", "", "", "20", "21", "20", "request"},
		{"POST /queues/q/recv?wait=@", "", "", "20s", "20001ms", "20s", "request"},
		{"POST /queues/empty/recv?waitSeconds=@", "", "", "0", "-1", "0 to", "request"},
		{"POST /queues/empty/recv?wait=@", "", "", "0s", "-1s", "0 to", "request"},
		{"POST /queues/empty/recv-batch?wait=0&max=@", "", "", "1000", "1001", "1000", "request"},
		{"POST /queues/empty/recv-batch?wait=0&max=@", "", "", "1", "0", "1 to", "request"},
		{"GET /queues?limit=@", "", "", "1000", "1001", "1000", "request"},
		{"GET /queues?limit=@", "", "", "1", "0", "1 to", "request"},
		{"GET /queues?match=@", "", "", xs(1024), xs(1025), "1024", "request"},
		{"GET /queues/q/messages?limit=@", "", "", "1000", "1001", "1000", "request"},
		{"GET /queues/q/messages?limit=@", "", "", "1", "0", "1 to", "request"},
	} {
		fill := func(value string) (string, string, string) {
			with := strings.NewReplacer("@", value).Replace
			return with(c.line), with(c.body), with(cmp.Or(c.header, "X-Ignored: 1"))
		}
		line, body, header := fill(c.outside)
		message := r.refused("400 invalid_request", line, body, header).Text("message")
		require.Contains(t, message, c.limit)
		require.Contains(t, message, "fixed bound, scope: "+c.scope)
		got := r.call(fill(c.inside))
		require.Less(t, got.Status, 300, "%.100v: %s", c, got.Body)
	}
}

func TestBodyBounds(t *testing.T) {
	r := newRig(t, "")
	held := r.leased("a")
	for _, c := range []struct {
		line, start, scope string
		headers            []string
		status             int
	}{
		{"POST /queues/q/send", "", "message", nil, 201},
		{"POST /ack-and-send", "", "message", []string{held, "Spooler-Queue: q"}, 201},
		{"PUT /queues/new", "{}", "request", nil, 201},
		{"PATCH /queues/q", `{"maxRetries":1}`, "request", nil, 204},
	} {
		body := fmt.Sprintf("%-65536s", c.start)
		message := r.refused("413 payload_too_large", c.line, body+" ", c.headers...).Text("message")
		require.Regexp(t, "65536.*scope: "+c.scope, message)
		r.call(c.line, body, c.headers...).Want(c.status)
	}
}

func TestMalformedInput(t *testing.T) {
	r := newRig(t, `{"dedupWindowSeconds":60}`)
	held, hash := r.leased("a"), "Spooler-Dedup-Hash: "+strings.Repeat("0", 32)
	for _, line := range []string{
		"DELETE /queues/q", "DELETE /queues/q?mode=FORCE", "DELETE /queues/q?mode=force&uid=", "DELETE /queues/q?mode=force&uid",
		"GET /queues?match=(", "GET /queues?limit=", "GET /queues?limit=1.5", "GET /queues/a.b", "GET /queues/" + xs(8000),
		"GET /queues/q/messages?state=done", "GET /queues/q/messages?state=", "GET /queues/q/messages?after=x", "GET /queues/q/messages?handle=1",
		"POST /queues/q/send?handle=yes", "POST /queues/q/send?handle=", "POST /queues/q/send?handle=" + strings.Repeat("%00", 4000),
		"POST /queues/q/recv?wait=0&waitSeconds=0", "POST /queues/q/recv?waitSeconds=1s", "POST /queues/q/recv?waitSeconds=", "POST /queues/q/recv?wait=soon",
		"POST /ack", "POST /nack", "POST /fail", "POST /release", "POST /renew", "POST /inspect", "POST /recover", "POST /discard", "POST /ack-batch",
	} {
		r.refused("400 invalid_request", line, "")
	}
	for _, body := range []string{
		"", "{}", "null", "[]", "{", `{"maxRetries":null}`, `{"maxretries":1}`, `{"maxRetries":"1"}`, `{"maxRetries":1.5}`, `{"maxRetries":1} x`,
		`{"maxRetries":1,"maxRetries":2}`, `{"maxRetries":99999999999999999999}`, `{"fifo":"true"}`, `{"recvRateLimit":{"rate":1}}`, `{"` + xs(9000) + `":1}`,
	} {
		r.refused("400 invalid_request", "PATCH /queues/q", body)
	}
	for _, headers := range [][]string{
		{"Spooler-Delay: 1s", "Spooler-Delay-Seconds: 1"}, {"Spooler-Delay-Seconds: 1", "Spooler-Delay-Seconds: 1"},
		{"Spooler-Delay-Seconds: 1.5"}, {"Spooler-Delay: " + xs(8000)}, {"Spooler-Dedup-String:"}, {"Spooler-Dedup-Hash:"}, {"Bobbin-Group:"},
		{hash + "0"}, {hash + "00"}, {hash[:len(hash)-1] + "g"}, {hash, "Spooler-Dedup-String: k"},
	} {
		r.refused("400 invalid_request", "POST /queues/q/send", "a", headers...)
	}
	r.refused("400 invalid_request", "PATCH /queues/q?uid=", `{"maxRetries":1}`)
	r.refused("400 invalid_request", "POST /discard", "", held, r.firstHandle())
	r.refused("400 invalid_request", "POST /ack-and-send", "", held)
	r.refused("400 invalid_request", "POST /ack-and-send", "", "Spooler-Queue: q")
}

func TestEachRouteTakesOnlyItsOwnHeaders(t *testing.T) {
	r := newRig(t, "")
	const delay, dedup = " Delay Delay-Seconds", " Dedup-String Dedup-Hash"
	for line, taken := range map[string]string{
		"GET ": "", "GET /queues": "", "GET /queues/q": "", "PUT /queues/new": "", "PATCH /queues/q": "", "DELETE /queues/q?mode=force": "",
		"GET /queues/q/messages": "", "POST /queues/q/recv": "", "POST /queues/q/recv-batch": "", "POST /ack-batch": "",
		"POST /queues/q/send": delay + dedup, "POST /queues/q/send-batch": delay, "POST /ack-and-send": "Lease Queue" + delay + dedup,
		"POST /ack": "Lease", "POST /nack": "Lease", "POST /fail": "Lease", "POST /renew": "Lease", "POST /release": "Lease" + delay,
		"POST /inspect": "Handle", "POST /recover": "Handle" + delay, "POST /discard": "Lease Handle",
	} {
		for name := range strings.FieldsSeq("Lease Handle Queue Priority" + delay + dedup) {
			if !slices.Contains(strings.Fields(taken), name) {
				r.refused("400 unknown_header", line, "", "Spooler-"+name+": 1").Has("details", `{"header":"Spooler-`+name+`"}`)
			}
		}
	}
	r.refused("400 unknown_header", "GET ", "", "Spooler-"+xs(8000)+": 1")
	r.send("a", "X-Request-Id: 1", "Authorization: Bearer any")
}

func TestTokensAreOfOneKindAndOneSpool(t *testing.T) {
	r := newRig(t, "")
	held := r.leased("a")
	leaseText, handleText := strings.Fields(held)[1], strings.Fields(r.firstHandle())[1]
	for _, token := range []string{"garbage", handleText, leaseText[1:], leaseText + "A"} {
		got := r.refused("400 invalid_token", "POST /ack", "", "Spooler-Lease: "+token)
		require.NotContains(t, got.Body, token)
	}
	r.refused("400 invalid_token", "POST /inspect", "", "Spooler-Handle: "+leaseText)
	_, err := r.Node.CreateSpool("other")
	require.NoError(t, err)
	requireError(t, "400 invalid_token", r.Do("POST /v1/spools/other/ack", "", held))
	r.call("POST /ack", "", held).Want(204)
}

func TestUnknownRoutesAndMethods(t *testing.T) {
	r := newRig(t, "")
	for _, path := range []string{"/v3", "/v1/spoolsx", spool + "/", spool + "/stats", spool + "/queues/q/", spool + "/queues/q/send/more"} {
		requireError(t, "404 not_found", r.Do("GET "+path, ""), path)
	}
	require.Equal(t, "POST", r.refused("405 method_not_allowed", "GET /queues/q/recv", "").Header.Get("Allow"))
	require.Equal(t, "DELETE, GET, PATCH, PUT", r.refused("405 method_not_allowed", "POST /queues/q", "").Header.Get("Allow"))
}

// Each request has two faults, and the earlier of them must be the one reported.
func TestErrorPrecedence(t *testing.T) {
	r := newRig(t, "")
	stale := r.leased("a")
	r.call("POST /release", "", stale).Want(204)
	r.call("DELETE /queues/q?mode=drain", "").Want(202)
	requireError(t, "404 spool_not_found", r.Do("POST /v1/spools/none/ack", "", "Spooler-Other: 1"))
	r.refused("400 unknown_header", "POST /queues/q/send", "", "Spooler-Delay:", "Spooler-Other: 1")
	r.refused("400 invalid_request", "POST /release", "", "Spooler-Lease: garbage", "Spooler-Delay: x")
	r.refused("400 invalid_request", "POST /recover", "", "Spooler-Handle: garbage", "Spooler-Delay: x")
	r.refused("400 invalid_request", "POST /ack-and-send", "", "Spooler-Lease: garbage", "Spooler-Queue: a.b")
	r.refused("400 invalid_request", "POST /ack-and-send", "", stale, "Spooler-Queue: a.b")
	r.refused("400 invalid_request", "PATCH /queues/none", `{"maxRetries":-1}`)
	r.refused("400 invalid_request", "POST /queues/none/send", "", "Spooler-Dedup-String: "+xs(129))
	r.refused("400 invalid_request", "GET /queues/none/messages?state=done", "")
	r.refused("400 invalid_token", "POST /ack-and-send", "", "Spooler-Lease: garbage", "Spooler-Queue: none")
	r.refused("410 stale_token", "POST /ack-and-send", "", stale, "Spooler-Queue: none")
	r.refused("404 queue_not_found", "DELETE /queues/none?mode=force&uid=other", "")
	r.refused("412 queue_replaced", "DELETE /queues/q?mode=drain&uid=other", "")
	r.refused("409 queue_deleting", "POST /queues/q/send", "", "Spooler-Dedup-String: k")
}

func TestQueueNamedByAnotherAPIIsAddressable(t *testing.T) {
	r := newRig(t, "")
	_, err := r.Node.Spools()[0].CreateQueue(t.Context(), "jobs.fifo", engine.DefaultSettings())
	require.NoError(t, err)
	held := r.leased("a")
	r.call("POST /ack-and-send", "b", held, "Spooler-Queue: jobs.fifo").Want(201)
	r.refused("410 stale_token", "POST /ack-and-send", "b", held, "Spooler-Queue: jobs.fifo")
	r.call("GET /queues/jobs.fifo", "").Want(200).Has("stats.total", "1")
}
