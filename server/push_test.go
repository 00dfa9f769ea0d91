package server_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const pushSecret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"

func pushTo(url, more string) string { return `{"push":{"url":"` + url + `"` + more + `}}` }

func TestAPushIsASignedDeliveryThatIsRetriedUnderOneID(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, pushTo(to.URL+"/hook?a=1", `,"secret":"`+pushSecret+`","headers":{"X-Team":"payments"}`))
	sent := id(r.send(`{"n":1}`, "Bobbin-Header-Trace: t1", "Bobbin-Group: g"))

	first := to.next().answer(503, "back soon", "Retry-After: 120")
	require.Equal(t, []string{"/hook?a=1", `{"n":1}`, "application/json", "payments", "t1", sent, "1"}, []string{
		first.RequestURI, first.body, first.Header.Get("Content-Type"), first.Header.Get("X-Team"), first.Header.Get("Bobbin-Header-Trace"),
		first.Header.Get("Bobbin-Message-Id"), first.Header.Get("Bobbin-Attempt"),
	})
	mac := hmac.New(sha256.New, []byte("012345678901234567890123"))
	fmt.Fprintf(mac, "%s.%d.%s", first.Header.Get("Webhook-Id"), servertest.Epoch.Unix(), first.body)
	require.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), first.Header.Get("Webhook-Signature"))

	r.awaitPushed()
	require.Regexp(t, "503.*back soon", r.messages().Has("items.0.visibleAt", quoted(at(2*time.Minute))).Text("items.0.lastError"))
	r.call("GET /pushes", "").Want(200).Has("items.0.backlog", "1").Has("items.0.lastStatus", "503").Has("items.0.failures", "1")
	require.Regexp(t, `bobbin_push_last_status\{[^}]*queue="q"[^}]*\} 503`, r.Do("GET /metrics", "").Body)

	r.Crash()
	r.Clock.Advance(2 * time.Minute)
	second := to.next().answer(204, "")
	require.Equal(t, []string{first.Header.Get("Webhook-Id"), "2"}, []string{second.Header.Get("Webhook-Id"), second.Header.Get("Bobbin-Attempt")})
	r.awaitPushed()
	r.queue().Has("stats.ackedTotal", "1")
}

func TestARedirectIsAFailedAttemptAndLeadsToTheDeadLetterQueue(t *testing.T) {
	to, elsewhere := newReceiver(t), newReceiver(t)
	r := newRig(t, "")
	r.call("PUT /queues/hooks", `{"deadLetter":{"queue":"q","maxAttempts":1},"push":{"url":"`+to.URL+`"}}`).Want(201)
	r.call("POST /queues/hooks/send", "a").Want(201)
	to.next().answer(307, "", "Location: "+elsewhere.URL)
	eventually(t, func() bool {
		r.Clock.Advance(time.Second)
		return r.queue().JSON("stats.total") == 1.0
	})
	require.Contains(t, r.messages().Text("items.0.lastError"), "307")
	require.Empty(t, elsewhere.calls)
}

func TestTheSecretsOfAPushAreShownNowhere(t *testing.T) {
	to, log := newReceiver(t), new(servertest.Log)
	r := newRigWith(t, servertest.Options{Dir: t.TempDir(), Server: server.Options{Logger: zerolog.New(log)}}, "")
	url := strings.Replace(to.URL, "://", "://ann:hunter22@", 1) + "/?token=sesame77"
	made := r.call("PATCH /queues/q", pushTo(url, `,"headers":{"X-Key":"swordfish"}`)).Want(200).Text("settings.push.secret")
	require.Regexp(t, "^whsec_", made)

	read := sure(json.Marshal(map[string]any{"push": r.queue().JSON("settings.push")}))(t)
	r.call("PATCH /queues/q", string(read)).Want(204)
	r.refused("400 invalid_request", "PATCH /queues/q", pushTo("http://elsewhere.test/", `,"headers":{"X-Key":"****"}`))

	r.send("a")
	call := to.next()
	_, password, _ := call.BasicAuth()
	require.Equal(t, []string{"hunter22", "sesame77", "swordfish"}, []string{password, call.FormValue("token"), call.Header.Get("X-Key")}, "writing back keeps them")
	call.answer(500, fmt.Sprint(url, call.Header))
	r.awaitPushed()
	shown := r.snapshot() + log.String() + r.call("GET /pushes", "").Body + r.call("GET /events?from=oldest&follow=false", "").Body +
		r.Do("GET /metrics", "").Body + r.Do("GET /admin/v1/audit", "").Body
	require.Contains(t, shown, "ann:****@")
	for _, secret := range []string{"hunter22", "sesame77", "swordfish", made, strings.TrimPrefix(call.Header.Get("Authorization"), "Basic ")} {
		require.NotContains(t, shown, secret)
	}
	r.call("PATCH /queues/q", `{"push":null}`).Want(204)
	require.Nil(t, r.queue().JSON("settings.push"))
}

func TestABadPushIsRefused(t *testing.T) {
	r := newRig(t, "")
	for _, more := range []string{
		`,"secret":"plain"`, `,"concurrency":1001`, `,"timeoutSeconds":-1`, `,"headers":{"Host":"a"}`, `,"headers":{"A":"b\r\nC: d"}`, `,"retries":1`,
	} {
		r.refused("400 invalid_request", "PATCH /queues/q", pushTo("http://never-called.test/", more))
	}
	r.refused("400 invalid_request", "PATCH /queues/q", pushTo("ftp://never-called.test/", ""))
	r.refused("400 invalid_request", "PATCH /queues/q", `{"push":{"concurrency":2}}`)
	r.refused("403 forbidden", "PATCH /queues/q", pushTo(r.URL+spool+"/queues/q/send", ""))
}

func TestAKeyEndsPushesToLoopbackUnlessThatIsListed(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, pushTo(to.URL, ""))
	u := r.user("default", engine.RoleAdmin, "")
	u.native(inSpool("POST /queues/q/send"), "a").Want(201)
	eventually(t, func() bool { return strings.Contains(u.native(inSpool("GET /pushes"), "").Body, "--push-allow") })
	require.Empty(t, to.calls)
	requireOutcome(t, "403 forbidden", u.native(inSpool("PUT /queues/other"), pushTo(to.URL, "")))

	listed := rig{servertest.Start(t, servertest.Options{Server: server.Options{PushAllow: []string{"127.0.0.0/8"}}}), t}
	u = listed.user("default", engine.RoleAdmin, "")
	u.native(inSpool("PUT /queues/q"), pushTo(to.URL, "")).Want(201)
	u.native(inSpool("POST /queues/q/send"), "b").Want(201)
	require.Equal(t, "b", to.next().answer(200, "").body)
}

func TestAReceiverThatHangsHoldsOneCallAndNoOtherQueue(t *testing.T) {
	hung, healthy := newReceiver(t), newReceiver(t)
	r := newRig(t, pushTo(healthy.URL, ""))
	r.call("PUT /queues/stuck", pushTo(hung.URL, "")).Want(201)
	r.call("POST /queues/stuck/send-batch", strings.Repeat("a\n", 100), asLines).Want(201)
	first := hung.next()
	r.call("POST /queues/q/send-batch", strings.Repeat("b\n", 100), asLines).Want(201)
	for range 100 {
		healthy.next().answer(200, "")
	}
	require.Empty(t, hung.calls)
	r.call("PATCH /queues/stuck", `{"paused":true}`).Want(204)
	first.answer(200, "")
	r.awaitPushed()
	r.call("GET /queues/stuck", "").Has("stats.visible", "99")
}

func TestHeldPushesWaitUntilTheyAreResumed(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, pushTo(to.URL, ""))
	require.Equal(t, 1, sure(sure(r.Node.Spool("default"))(t).HoldPushes(t.Context(), true))(t))
	r.send("a")
	r.Restart()
	r.call("PATCH /queues/q", pushTo(to.URL+"/new", "")).Want(204)
	r.call("GET /pushes", "").Has("items.0.held", "true").Has("items.0.backlog", "1")
	r.call("POST /pushes/resume", "").Want(200).Has("resumed", "1")
	require.Equal(t, "/new", to.next().answer(200, "").RequestURI)
}

func TestLargePayloadsWaitForRoomWithoutALease(t *testing.T) {
	const hungQueues = 33 // Their payloads are more than the budget of those that have yet to answer.
	hung, healthy := newReceiver(t), newReceiver(t)
	r := newRig(t, pushTo(healthy.URL, ""))
	r.call("PUT /topics/t", `{"maxMessageBytes":1048576}`).Want(201)
	for i := range hungQueues {
		r.call(fmt.Sprint("PUT /queues/hung", i), pushTo(hung.URL, "")).Want(201)
		r.call(fmt.Sprint("PUT /topics/t/subscriptions/hung", i), "").Want(201)
	}
	r.call("POST /topics/t/publish", xs(1<<20)).Want(201)
	first := hung.next()
	for range hungQueues - 2 {
		hung.next()
	}
	r.send("small")
	healthy.next().answer(200, "")
	eventually(t, func() bool { return r.queue().JSON("stats.total") == 0.0 })
	r.call("GET ", "").Has("stats.pending", fmt.Sprint(hungQueues-1)).Has("stats.visible", "1")
	first.answer(200, "")
	require.Len(t, hung.next().body, 1<<20)
}
