package server_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func (r rig) withTopic(terms string) rig {
	r.call("PUT /topics/t", "").Want(201)
	r.call("PUT /topics/t/subscriptions/q", terms).Want(201)
	return r
}

func TestAPublishShowsWhereItWentAndWhatFilteredItOut(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir()}, "").withTopic(`{"filter":{"Kind":["paid"]}}`)
	r.call("PUT /queues/big", "").Want(201)
	r.call("PUT /topics/t/subscriptions/big", `{"filter":{"order":{"total":[{"numeric":[">",100]}]}},"filterOnBody":true}`).Want(201)
	r.call("PUT /topics/t/subscriptions/missing", "").Want(201)
	published := id(r.call("POST /topics/t/publish", `{"order":{"total":5}}`, "Bobbin-Header-Kind: paid").Want(201))

	got := r.recv().Want(200)
	require.Equal(t, []string{`{"order":{"total":5}}`, "paid"}, []string{got.Body, got.Header.Get("Bobbin-Header-Kind")})
	history := r.call("GET /topics/t/messages/"+published+"/history", "").Want(200).Has("filteredBy", `["big"]`)
	require.ElementsMatch(t, []string{"published", "sent", "dropped"}, column(history, "items", "kind"))
	r.call("GET /queues/q/messages/"+id(got)+"/history", "").Want(200).Has("items.0.topic", `"t"`).Has("items.0.original", quoted(published))
	r.call("GET /topics/t", "").Has("stats", `{"publishedTotal":1,"deliveredTotal":1,"filteredTotal":1,"deadLetteredTotal":0,"droppedTotal":1,"archived":0}`)

	feed := r.call("GET /events?from=oldest&follow=false&topic=t", "").Want(200).Body
	for _, kind := range []string{"topic_created", "subscription_set", "published", "dropped"} {
		require.Contains(t, feed, `"kind":"`+kind+`"`)
	}
	require.NotContains(t, feed, "#t")
	metrics := r.Do("GET /metrics", "").Body
	for _, event := range []string{"published", "filtered", "dropped"} {
		require.Regexp(t, `bobbin_topic_message_events_total\{[^}]*"`+event+`"[^}]*\} 1`, metrics)
	}
}

func TestBatchesAndCommitsArePublishedOnce(t *testing.T) {
	r := newRig(t, "").withTopic("")
	lines, once := strings.Repeat("a\n", 1000), "Bobbin-Idempotency-Key: k"
	first := r.call("POST /topics/t/publish-batch", lines, asLines, once).Want(201)
	require.Equal(t, first.Body, r.call("POST /topics/t/publish-batch", lines, asLines, once).Want(200).Body)
	r.refused("400 invalid_request", "POST /topics/t/publish-batch", lines+"a", asLines)
	r.refused("404 topic_not_found", "POST /commit", `{"send":[{"queue":"q","body":"a"},{"topic":"none","body":"a"}]}`)
	r.refused("400 invalid_request", "POST /commit", `{"send":[{"queue":"q","topic":"t","body":"a"}]}`)
	r.call("POST /commit", `{"send":[{"queue":"q","body":"a"},{"topic":"t","body":"b"}]}`).Want(201)
	r.queue().Has("stats.total", "1002")
}

func TestBadTopicRequestsAreRefused(t *testing.T) {
	r := newRig(t, "").withTopic("")
	r.call("PUT /queues/ordered", `{"fifo":true}`).Want(201)
	for _, refusal := range [][3]string{
		{"409 topic_exists", "PUT /topics/t", ""},
		{"400 invalid_request", "PUT /topics/a%20b", ""},
		{"400 invalid_request", "PATCH /topics/t", `{"fifo":true}`},
		{"400 invalid_request", "PATCH /topics/t", `{}`},
		{"404 topic_not_found", "POST /topics/none/publish", "a"},
		{"404 not_found", "POST /topics//publish", "a"},
		{"413 payload_too_large", "POST /topics/t/publish", xs(65537)},
		{"404 subscription_not_found", "DELETE /topics/t/subscriptions/none", ""},
		{"400 invalid_request", "PUT /topics/t/subscriptions/q", `{"filter":{"a":"b"}}`},
		{"400 invalid_request", "PUT /topics/t/subscriptions/q", `{"filter":"{}"}`},
		{"400 invalid_request", "PUT /topics/t/subscriptions/ordered", ""},
		{"400 invalid_request", "PUT /topics/t/subscriptions/http:%2F%2Fnever-called.test", ""},
	} {
		r.refused(refusal[0], refusal[1], refusal[2])
	}
	r.call("PATCH /topics/t", `{"maxMessageBytes":100000}`).Want(204)
	r.call("POST /topics/t/publish", xs(65537)).Want(201)
}

func TestANewSubscriberStartsFromThePast(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir()}, "")
	r.call("PATCH /history", `{"keepPayloads":true}`).Want(204)
	r.call("PUT /topics/t", "").Want(201)
	r.call("POST /topics/t/publish-batch", `{"n":1}`+"\n"+`{"n":2}`+"\n"+`{"n":3}`, asLines).Want(201)
	r.Restart()
	r.call("PUT /topics/t/subscriptions/q", `{"filter":{"n":[{"anything-but":2}]},"filterOnBody":true}`).Want(201)
	r.call("POST /topics/t/publish", `{"n":4}`).Want(201)
	r.call("POST /topics/t/subscriptions/q/replay", `{"dryRun":true}`).Want(200).Has("total", "3")
	require.Contains(t, r.call("POST /topics/t/subscriptions/q/replay", "").Want(200).Body, `"done":true`)
	require.Equal(t, []string{`{"n":4}`, `{"n":1}`, `{"n":3}`}, r.drain())
}

func TestPatternsBindWhereARequestLeads(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir()}, "").withTopic("")
	r.call("PUT /queues/mine", "").Want(201)
	r.call("PUT /topics/t/subscriptions/mine", "").Want(201)
	r.call("PATCH /history", `{"keepPayloads":true}`).Want(204)
	r.call("POST /topics/t/publish", "a").Want(201)
	u := r.narrowUser("default", "mine", "t")
	for _, use := range [][2]string{
		{"PATCH /queues/mine", `{"deadLetter":{"queue":"q","maxAttempts":1}}`},
		{"POST /queues/mine/redrive", `{"destination":"q"}`},
		{"POST /queues/mine/replay", `{"from":"2029-01-01T00:00:00Z","into":"q"}`},
		{"POST /commit", `{"send":[{"queue":"mine","body":"a"},{"queue":"q","body":"a"}]}`},
		{"PUT /topics/t/subscriptions/q", ""},
		{"PUT /topics/t/subscriptions/mine", `{"deadLetterQueue":"q"}`},
		{"DELETE /topics/t/subscriptions/q", ""},
		{"POST /topics/t/subscriptions/q/replay", ""},
	} {
		requireOutcome(t, "403 forbidden", u.native(inSpool(use[0]), use[1]), use)
	}
	for _, line := range []string{"GET /topics/t/subscriptions?limit=1", "GET /events?from=oldest&follow=false", "GET /queues"} {
		got := u.native(inSpool(line), "").Want(200).Body
		require.Contains(t, got, `"mine"`)
		require.NotContains(t, got, `"q"`)
	}
	u.native(inSpool("GET "), "").Has("queueCount", "1").Has("stats.total", "1")
}
