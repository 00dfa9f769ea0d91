package server_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// requestCounts returns every series of bobbin_requests_total, by its labels.
func (r rig) requestCounts() map[string]float64 {
	counts := map[string]float64{}
	for series, count := range r.scrape() {
		if labels, found := strings.CutPrefix(series, "bobbin_requests_total"); found {
			counts[labels] = count
		}
	}
	return counts
}

func TestRequestsAreCountedByAPIOperationAndStatus(t *testing.T) {
	r := newRig(t, "")
	r.send("one")
	r.send("two")
	r.call("POST /queues/absent/send", "three").Want(404)
	r.Do("POST /?Action=GetQueueUrl&QueueName=q", "").Want(200)
	r.Do("POST /", "{}", "X-Amz-Target: AmazonSQS.GetQueueUrl").Want(400)
	r.Do("POST /?Action=ListTopics", "").Want(200)
	zaqarHeaders := []string{"Client-ID: 3381af92-2b9e-11e3-b191-71861300734c", "X-Project-Id: default"}
	r.Do("GET /v1.1/ping", "", zaqarHeaders...).Want(204)
	r.Do("GET /v2/ping", "", zaqarHeaders...).Want(204)
	r.Do("GET /healthz", "").Want(200)
	for _, madeUp := range []string{"This", "That"} {
		r.call("GET /"+madeUp, "").Want(404)
		r.call(strings.ToUpper(madeUp)+" /queues/q", "").Want(405)
		r.Do("POST /?Action="+madeUp, "").Want(400)
		r.Do("POST /?Version=2010-03-31&Action="+madeUp, "").Want(400)
		r.Do("GET /v2/"+madeUp, "").Want(404)
		r.Dial().Send(madeUp + "\r\n\r\n").Reply().Want(400)
	}

	require.Equal(t, map[string]float64{
		`{api="native",code="201",operation="PUT /v1/spools/*/queues/*"}`:       1,
		`{api="native",code="201",operation="POST /v1/spools/*/queues/*/send"}`: 2,
		`{api="native",code="404",operation="POST /v1/spools/*/queues/*/send"}`: 1,

		`{api="sqs",code="200",operation="GetQueueUrl"}`: 1,
		`{api="sqs",code="400",operation="GetQueueUrl"}`: 1,
		`{api="sns",code="200",operation="ListTopics"}`:  1,
		`{api="zaqar",code="204",operation="GET /ping"}`: 2,

		`{api="native",code="400",operation="unknown"}`: 2,
		`{api="native",code="404",operation="unknown"}`: 2,
		`{api="native",code="405",operation="unknown"}`: 2,
		`{api="sqs",code="400",operation="unknown"}`:    2,
		`{api="sns",code="400",operation="unknown"}`:    2,
		`{api="zaqar",code="404",operation="unknown"}`:  2,
	}, r.requestCounts())

	const sends = `{api="native",operation="POST /v1/spools/*/queues/*/send"}`
	r.requireMetrics(map[string]float64{"bobbin_request_duration_seconds_count" + sends: 3})
	require.Positive(t, r.scrape()["bobbin_request_duration_seconds_sum"+sends])
}

func TestARelayedRequestIsCountedOnceWhereItsClientCalled(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	onPrimary, want := c.primary.requestCounts(), c.other.requestCounts()
	c.other.send("native")
	c.other.Do("POST /?"+sendForm("sqs"), "").Want(200)
	c.other.call("POST /queues/absent/send", "").Want(404)

	maps.Copy(want, map[string]float64{
		`{api="native",code="201",operation="POST /v1/spools/*/queues/*/send"}`: 1,
		`{api="native",code="404",operation="POST /v1/spools/*/queues/*/send"}`: 1,
		`{api="sqs",code="200",operation="SendMessage"}`:                        1,
	})
	require.Equal(t, want, c.other.requestCounts())
	require.Equal(t, onPrimary, c.primary.requestCounts())
}
