package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// FuzzBodies reaches the parsers that only a request can: batches, settings, posts and patches.
func FuzzBodies(f *testing.F) {
	const asPatch = "Content-Type: application/openstack-messaging-v2.0-json-patch"
	routes := []struct{ line, header, seed string }{
		{inSpool("POST /queues/q/send-batch"), asFrames, framed("one", "")},
		{inSpool("POST /queues/q/send-batch"), asLines, "\xef\xbb\xbfone\r\n\ntwo"},
		{inSpool("POST /queues/q/send-batch"), asJSON, `{"messages":[{"body":"a","delaySeconds":1,"dedupKey":"k","group":"g"},{"bodyBase64":"AA=="}]}`},
		{inSpool("POST /ack-batch"), asLines, strings.Repeat("L", 44) + "\n"},
		{inSpool("PATCH /queues/q"), asJSON, `{"dedupWindowSeconds":5,"recvRateLimit":{"intervalMicros":10000,"burst":1},"retryBackoff":{"initialSeconds":1,"maxSeconds":2}}`},
		{inSpool("POST /queues/q/search"), asJSON, `{"text":"a","state":"visible","after":"1-1","limit":5}`},
		{"POST /v1/queues/q/messages", asJSON, `[{"ttl":60,"body":{"a":[1]}}]`},
		{"POST /v2/queues/q/messages", asJSON, `{"messages":[{"ttl":60,"delay":1,"body":"\u00e9"}]}`},
		{"PATCH /v2/queues/q", asPatch, `[{"op":"add","path":"/metadata/a~1b","value":1},{"op":"replace","path":"/metadata/_default_message_ttl","value":90}]`},
		{"POST /v2/queues/q/claims", asJSON, `{"ttl":60,"grace":60}`},
	}
	for i, route := range routes {
		f.Add(uint8(i), route.seed)
	}
	s, client := servertest.Start(f, servertest.Options{DiskCapacity: 16 << 20}), &http.Client{Transport: &http.Transport{}}
	f.Cleanup(client.CloseIdleConnections)
	do := func(t *testing.T, line, header, body string) (status int, reply []byte) {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequest(method, s.URL+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Content-Type", strings.TrimPrefix(header, "Content-Type: "))
		request.Header.Set("Client-Id", "3381af92-2b9e-11e3-b191-71861300734c")
		request.Header.Set("X-Project-Id", "default")
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		reply, err = io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, reply
	}
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		fuzztest.Bound(t, len(body), 32<<20) // The disk is in memory too.
		route := routes[int(which)%len(routes)]
		do(t, inSpool("PUT /queues/q"), asJSON, `{"dedupWindowSeconds":5}`)
		status, reply := do(t, route.line, route.header, body)
		require.Less(t, status, 500, "%s", reply)
		require.False(t, body == route.seed && !strings.HasSuffix(route.line, "ack-batch") && status >= 400, "a seed must get past the parser: %s", reply)
		do(t, inSpool("DELETE /queues/q?mode=force"), asJSON, "")
	})
}
