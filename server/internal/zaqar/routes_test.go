package zaqar_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestTheRootListsTheVersions(t *testing.T) {
	r := start(t, v2)
	got := r.Do("GET /", "").Want(300)
	for at, v := range map[string][3]string{"versions.0.": {"1", "DEPRECATED", "v1"}, "versions.1.": {"1.1", "DEPRECATED", "v1_1"}, "versions.2.": {"2", "CURRENT", "v2"}} {
		require.Equal(t, v[:2], []string{got.Text(at + "id"), got.Text(at + "status")})
		require.NotEmpty(t, got.Text(at+"updated"))
		got.Has(at+"links", `[{"href":"/v`+v[0]+`/","rel":"self"}]`).
			Has(at+"media-types", `[{"base":"application/json","type":"application/vnd.openstack.messaging-`+v[2]+`+json"}]`)
	}
	for _, method := range []string{"PUT", "DELETE", "PATCH", "HEAD"} {
		require.Equal(t, "GET", r.follow(method+" /", "").Want(405).Header.Get("Allow"))
	}
}

func TestHomeAndHealth(t *testing.T) {
	const later = "queues queue queue_stats messages post_messages messages_delete message_delete claim post_claim patch_claim delete_claim ping"
	keys := map[string]string{v1: "queues queue queue-metadata queue-stats messages post-messages claim", v11: later, v2: later + " queue_purge message_get queue_share subscriptions_get subscriptions_post subscription subscription_patch"}
	onEveryVersion(t, func(t *testing.T, r rig) {
		got := r.call("GET /", "", "Accept: application/json-home").Want(200)
		require.Equal(t, "application/json-home", got.Header.Get("Content-Type"))
		require.Equal(t, "max-age=86400", got.Header.Get("Cache-Control"))
		require.ElementsMatch(t, strings.Fields("rel/"+strings.ReplaceAll(keys[r.version], " ", " rel/")), slices.Collect(maps.Keys(got.JSON("resources").(map[string]any))))
		got.Has(pick(r, "resources.rel/post-messages", "resources.rel/post_messages"), `{"href-template":"`+r.version+`/queues/{queue_name}/messages",
			"href-vars":{"queue_name":"param/queue_name"},"hints":{"allow":["POST"],"formats":{"application/json":{}},"accept-post":["application/json"]}}`)
		for _, method := range []string{"GET ", "HEAD "} {
			r.call(method+pick(r, "/health", "/ping"), "").Want(204)
			r.Do(method+r.version+pick(r, "/health", "/ping"), "").Want(pick(r, 204, 400))
		}
	})
}

func TestRoutesThatAreNotServed(t *testing.T) {
	absent := map[string][]string{
		v1:  {"GET /ping", "POST /queues/q/purge", "POST /queues/q/share"},
		v11: {"GET /health", "GET /queues/q/metadata", "PUT /queues/q/metadata", "POST /queues/q/purge", "POST /queues/q/subscriptions"},
		v2:  {"GET /health", "GET /queues/q/metadata", "PUT /queues/q/metadata"},
	}
	onEveryVersion(t, func(t *testing.T, r rig) {
		for _, line := range append(absent[r.version], "GET /pools", "PUT /pools/p", "GET /flavors", "PUT /flavors/f", "GET /topics", "POST /topics/t/messages",
			"GET /queues/q/messages/1-1/more", "GET /queues%2Fq") {
			r.refused(404, "no such route", line, "")
		}
		allowed := map[string]string{
			"POST /queues": "GET", "PUT /queues/q/messages": "DELETE, GET, POST", "POST /queues/q/claims/c": "DELETE, GET, PATCH",
			"POST /queues/q": map[string]string{v1: "DELETE, GET, HEAD, PUT", v11: "DELETE, GET, PUT", v2: "DELETE, GET, PATCH, PUT"}[r.version],
		}
		for line, allow := range allowed {
			require.Equal(t, allow, r.refused(405, allow, line, "").Header.Get("Allow"))
		}
		r.call("PATCH /queues/q/claims", aMinute).Want(pick(r, 400, 405))
	})
}

func TestHeaderRules(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		for _, c := range []struct {
			onV1, later int
			headers     []string
		}{
			{200, 400, nil}, {200, 400, []string{consumer}}, {200, 400, []string{inDefault}},
			{200, 200, []string{consumer, "X-Auth-Token: any"}},
			{200, 200, []string{inDefault, "Client-ID: 3381AF922B9E11E3B19171861300734C"}},
			{400, 400, []string{inDefault, "Client-ID: worker-1"}}, {400, 400, []string{inDefault, "Client-ID: 3381af92"}},
			{400, 400, []string{consumer, "X-Project-Id:"}}, {400, 400, []string{consumer, "X-Project-Id: " + strings.Repeat("p", 257)}},
		} {
			require.Equal(t, pick(r, c.onV1, c.later), r.Do("GET "+r.version+"/queues/q/stats", "", c.headers...).Status, c.headers)
		}
		r.Do("GET "+r.version+"/queues/q/messages", "", inDefault).Want(400)
		r.Do("POST "+r.version+"/queues/q/messages", r.batch(message(60, "1")), inDefault).Want(400)

		for headers, status := range map[string]int{
			"Accept: */*": 201, "Accept: application/*": 201, "Accept: text/html, application/json;q=0.1": 201, "Accept: text/html, *; q=.2, */*; q=.2": 201,
			"Accept: text/html\nAccept: application/json": 201, "Accept: */*;q=0, application/json": 201,
			"Accept: text/html": 406, "Accept: application/json;q=0": 406, "Accept: application/json;q=0, */*": 406,
			"Content-Type: text/plain": 201, "Content-Type: application/json; charset=utf-8": 201, "Content-Type: multipart/form-data; boundary=b": 201,
			"Content-Type: application/x-www-form-urlencoded": 400,
		} {
			require.Equal(t, status, r.call("POST /queues/q/messages", r.batch(message(60, "1")), strings.Split(headers, "\n")...).Status, headers)
		}
		for _, target := range []string{"/queues?limit=1", "/queues/q", "/queues/q/stats", "/queues/q/messages?echo=true&limit=2", "/queues/q/messages"} {
			require.Equal(t, pick(r, v1+target, ""), r.get(target).Header.Get("Content-Location"))
		}
		require.Empty(t, r.get("/queues?marker=z").Header.Get("Content-Location"))
		require.Empty(t, r.get("/queues/q/messages/none").Want(404).Header.Get("Content-Location"))
	})
}

func TestQueryRules(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		r.call("POST /queues/q/messages", r.batch(message(60, "1"))).Want(201)
		for value, want := range map[string]string{"true": "1", "True": "1", "1": "1", "false": "", "False": "", "0": "", "": ""} {
			require.Equal(t, want, r.listed("limit=&marker=&ids=&echo="+value))
		}
		for _, query := range []string{"/q/messages?echo=yes", "/q/messages?include_claimed=2", "/q/messages?limit=1.0", "?detailed=no", "?limit=ten", "?limit=99999999999999999999"} {
			r.refused(400, "must be", "GET /queues"+query, "")
		}
	})
}

func TestMangledRequestsNeverGetA5xx(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		id := r.post("1", "2", "3")[0]
		claim, _ := r.claim(1, aMinute)
		samples := [][2]string{
			{"POST /queues/q/messages", r.batch(`{"ttl":60,"delay":5,"body":{"a":[1,"\u00e9"]}}`, message(61, "null"))},
			{"PUT /queues/new", `{"_max_claim_count":2,"_dead_letter_queue":"d","_dead_letter_queue_messages_ttl":60,"k":[]}`},
			{"PATCH /queues/q", "[" + step("add", "_max_claim_count", "1") + "," + step("add", "_dead_letter_queue", `"d"`) + "," + step("add", "a~1b", "{}") + "]"},
			{"PUT /queues/q/metadata", `{"a":{"b":1}}`}, {"POST /queues/q/purge", `{"resource_types":["messages"]}`},
			{"POST /queues/q/claims?limit=2", aMinute}, {"PATCH /queues/q/claims/" + claim, aMinute}, {"GET /queues/q/claims/" + claim},
			{"GET /queues/q/messages?limit=2&echo=true&marker=" + id}, {"GET /queues/q/messages?ids=" + id + ",1-2"}, {"GET /queues/q/stats"},
			{"DELETE /queues/q/messages/" + id + "?claim_id=" + claim}, {"DELETE /queues/q/messages?pop=1"}, {"GET /queues?detailed=1&k=v&marker=a"},
		}
		scraps := strings.Fields(`null - 0 9 999999999999999999 e9 . .. / // % %00 %ff %2F ? & = , : " \ \ud800 [ ] { } [] {} ~ é` + " \xff")
		random := rand.New(rand.NewPCG(1, 2))
		mangle := func(s string) string {
			at := random.IntN(len(s) + 1)
			return s[:at] + scraps[random.IntN(len(scraps))] + s[min(len(s), at+random.IntN(4)):]
		}
		statuses := map[int]int{}
		for range 600 {
			sample := samples[random.IntN(len(samples))]
			method, target, _ := strings.Cut(sample[0], " /")
			body := sample[1]
			if body == "" || random.IntN(4) == 0 {
				target = mangle(target)
			} else {
				body = mangle(body)
			}
			conn := r.Dial()
			got := conn.Send(servertest.Head(method+" "+r.version+"/"+target, consumer, inDefault, asPatch, lengthOf(body)) + body).Reply()
			require.NoError(t, conn.Close())
			require.Less(t, got.Status, 500, "%s %q %q: %s", method, target, body, got.Body)
			statuses[got.Status/100]++
		}
		require.Greater(t, min(statuses[2], statuses[4]), 50, "the mangling must reach both sides of the checks")
	})
}
