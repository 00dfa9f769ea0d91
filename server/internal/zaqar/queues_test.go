package zaqar_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const reservedDefaults = `"_default_message_ttl":3600,"_max_messages_post_size":262144,"_default_message_delay":0,
	"_max_claim_count":null,"_dead_letter_queue":null,"_dead_letter_queue_messages_ttl":null,"_enable_encrypt_messages":false`

// shown is metadata with the given members, as the version shows it.
func (r rig) shown(members ...string) string {
	if r.version == v2 {
		members = append(members, reservedDefaults)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestAQueuesLife(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		name := "/queues/A.b_c-" + strings.Repeat("9", 58)
		require.Equal(t, r.version+name, r.call("PUT "+name, `{"a":1}`).Want(201).Header.Get("Location"))
		require.Equal(t, r.version+name, r.call("PUT "+name, `{"a":2}`).Want(204).Header.Get("Location"))
		r.on(v1).get(name+"/metadata").Want(200).Has("", pick(r, `{}`, `{"a":1}`))
		r.call("PUT "+name, "[").Want(pick(r, 204, 400))
		r.call("HEAD "+name, "").Want(pick(r, 204, 405))
		if got := r.get(name).Want(pick(r, 204, 200)); r.version != v1 {
			got.Has("", r.shown(`"a":1`))
		}
		for _, bad := range []string{name + "9", "/queues/a:b", "/queues/a%20b", "/queues/a%2Fb", "/queues/é"} {
			r.refused(400, "queue name", "PUT "+bad, "")
			r.refused(400, "queue name", "GET "+bad+"/stats", "")
		}

		r.post("1", "2")
		claim, _ := r.claim(1, aMinute)
		r.call("DELETE /queues/q", "").Want(204)
		r.call("PUT /queues/q", "").Want(201)
		r.wantCounts(0, 0)
		r.get("/queues/q/claims/" + claim).Want(404)
	})
}

func TestAMissingQueueOrProject(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		for _, project := range []string{inDefault, "X-Project-Id: unborn"} {
			for _, c := range []struct {
				line        string
				onV1, later int
				body        string
			}{
				{"GET ", 404, 200, r.shown()}, {"HEAD ", 404, 405, ""}, {"DELETE ", 204, 204, ""},
				{"GET /metadata", 404, 404, ""}, {"PUT /metadata", 404, 404, ""},
				{"GET /stats", 404, 200, `{"messages":{"free":0,"claimed":0,"total":0}}`},
				{"GET /messages", 404, 200, `{"messages":[],"links":[]}`}, {"GET /messages?ids=1-1", 204, 404, ""}, {"GET /messages/1-1", 404, 404, ""},
				{"DELETE /messages?ids=1-1", 204, 204, ""}, {"DELETE /messages/1-1?claim_id=1", 204, 204, ""}, {"DELETE /messages?pop=1", 400, 200, `{"messages":[]}`},
				{"POST /claims", 204, 204, ""}, {"GET /claims/1", 404, 404, ""}, {"PATCH /claims/1", 404, 404, ""}, {"DELETE /claims/1", 204, 204, ""},
			} {
				if got := r.call(strings.Replace(c.line, " ", " /queues/none", 1), aMinute, project).Want(pick(r, c.onV1, c.later)); got.Status == 200 {
					got.Has("", c.body)
				}
			}
			r.on(v2).call("POST /queues/none/purge", "", project).Want(204)
			r.on(v2).call("PATCH /queues/none", "[]", project, asPatch).Want(404)
		}
		require.Len(t, r.Node.Spools(), 1)
		require.Equal(t, "q", column(r.get("/queues"), "name"))
		r.call("POST /queues/none/messages", r.batch(message(60, "1"))).Want(pick(r, 404, 201))
	})
}

func TestListingQueues(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		for i := range 11 {
			r.on(v11).call(fmt.Sprintf("PUT /queues/%c", 'k'-i), `{"n":1}`).Want(201)
		}
		require.Equal(t, "a b c d e f g h i j", column(r.get("/queues"), "name"))
		r.get("/queues?marker=bb&limit=1").Has("queues", `[{"name":"c","href":"`+r.version+`/queues/c"}]`).Has("links.0.rel", `"next"`)
		page := r.get("/queues?limit=5&detailed=true")
		for _, want := range []string{"a b c d e", "f g h i j", "k q"} {
			require.Equal(t, want, column(page.Want(200).Has("queues.0.metadata", r.shown(`"n":1`)), "name"))
			page = r.follow("GET "+page.Text("links.0.href"), "")
		}
		if page.Want(pick(r, 204, 200)); r.version != v1 {
			page.Has("", `{"queues":[],"links":[]}`)
		}
		r.get("/queues?marker=k&detailed=1").Has("queues.0.metadata", r.shown())
	})
}

func TestV2FiltersAndCountsQueues(t *testing.T) {
	r := start(t, v2)
	for name, metadata := range map[string]string{"eu.mail": `{"team":"a b","n":1}`, "eu.sms": `{"team":"c"}`, "us.mail": `{"team":"a b"}`} {
		r.call("PUT /queues/"+name, metadata).Want(201)
	}
	for query, want := range map[string]string{
		"name=mail": "eu.mail us.mail", "team=a+b": "eu.mail us.mail", "team=a+b&name=us": "us.mail", "n=1": "eu.mail", "team=c&limit=1": "eu.sms", "other=1": "",
	} {
		require.Equal(t, want, column(r.get("/queues?"+query).Want(200), "name"), query)
	}
	next := r.get("/queues?team=a+b&limit=1&with_count=true").Has("count", "4").Text("links.0.href")
	require.Equal(t, "us.mail", column(r.follow("GET "+next, ""), "name"))
	r.call("GET /queues?with_count=true", "", "X-Project-Id: empty").Has("", `{"queues":[],"links":[]}`)
	r.refused(400, "with_count", "GET /queues?with_count=maybe", "")
	require.Equal(t, "eu.mail eu.sms q us.mail", column(r.on(v11).get("/queues?name=x&with_count=true").Has("count", "null"), "name"))
}

func TestV1Metadata(t *testing.T) {
	r := start(t, v1)
	const put = "PUT /queues/q/metadata"
	require.Equal(t, "/v1/queues/q/metadata", r.call(put, `{"old":1}`).Want(204).Header.Get("Location"))
	kept := `{"deep":` + nested(255) + `,"n":9223372036854775807,"o":{"_inner":null}}`
	r.call(put, kept).Want(204)
	require.Equal(t, kept, r.get("/queues/q/metadata").Want(200).Body)
	for body, cause := range map[string]string{"": "object", "[]": "object", "null": "object", `{"_k":1}`: "reserved", `{"k":` + nested(256) + `}`: "256 levels"} {
		r.refused(400, cause, put, body)
	}
	r.call(put, "{}").Want(204)
	r.get("/queues/q/metadata").Has("", "{}")
}

func TestReservedMetadata(t *testing.T) {
	r := start(t, v2)
	r.patch(step("add", "_dead_letter_queue", `"dead"`)).Want(200)
	for key, values := range map[string]struct{ good, bad string }{
		"_default_message_ttl":            {"60 1209600", `59 1209601 "60" null`},
		"_max_messages_post_size":         {"1 262144", "0 262145 1.5"},
		"_default_message_delay":          {"0 900", "-1 901 true"},
		"_max_claim_count":                {"1 null 0 -1 1001 9223372036854775807", `"1" 1.0`},
		"_dead_letter_queue_messages_ttl": {"60 1209600 null", "59 1209601"},
		"_enable_encrypt_messages":        {"false", "true 0"},
		"_flavor":                         {`"gold" 1`, ""},
	} {
		for value := range strings.FieldsSeq(values.good) {
			require.Contains(t, r.patch(step("add", key, value)).Want(200).Body, `"`+key+`":`+value)
		}
		for value := range strings.FieldsSeq(values.bad) {
			r.refused(400, key, "PATCH /queues/q", "["+step("replace", key, value)+"]", asPatch)
			r.refused(400, key, "PUT /queues/new", `{"`+key+`":`+value+`}`)
			r.on(v11).refused(400, key, "PUT /queues/new", `{"`+key+`":`+value+`}`)
		}
	}
	for _, value := range []string{"1", `""`, `"a/b"`} {
		r.refused(400, "_dead_letter_queue", "PUT /queues/new", `{"_dead_letter_queue":`+value+`}`)
	}
}

func TestReservedMetadataShapesOnlyV2Posts(t *testing.T) {
	r := start(t, v2)
	r.patch(step("add", "_default_message_ttl", "77"), step("add", "_max_messages_post_size", "40")).Want(200)
	padded := func(size int) string { return fmt.Sprintf("%-*s", size, r.batch(`{"body":1}`)) }
	r.call("POST /queues/q/messages", padded(40), producer).Want(201)
	r.refused(400, "_max_messages_post_size", "POST /queues/q/messages", padded(41))
	r.on(v11).call("POST /queues/q/messages", padded(41), producer).Want(201)
	r.on(v1).refused(400, "ttl", "POST /queues/q/messages", `[{"body":1}]`)
	require.Equal(t, "77 3600", column(r.get("/queues/q/messages"), "ttl"))
}

func TestJSONPatch(t *testing.T) {
	r := start(t, v2)
	r.patch().Want(200).Has("", r.shown())
	r.patch(step("add", "a", "1"), step("add", "a", "2"), step("add", "b", "null"), step("replace", "b", "[3]"), step("add", "c~1~0", "null"),
		step("add", "gone", "1"), step("remove", "gone", "9"), `{"op":"remove","path":"/metadata/_default_message_ttl"}`,
		step("add", "_max_claim_count", "3"), step("remove", "_max_claim_count", "0"),
	).Want(200).Has("", r.shown(`"a":2,"b":[3],"c/~":null`))
	r.patch(step("replace", "_default_message_delay", "5")).Want(200)
	r.on(v11).get("/queues/q").Has("", `{"a":2,"b":[3],"c/~":null,"_default_message_delay":5}`)

	for bad, status := range map[string]int{
		step("replace", "none", "1"): 409, step("remove", "none", "1"): 409, step("move", "a", "1"): 400, `{"op":"add","path":"/metadata/a"}`: 400,
		step("add", "a/b", "1"): 400, step("add", "", "1"): 400, step("add", "a~2", "1"): 400, `{"op":"add","path":"/a","value":1}`: 400,
		`{"op":1}`: 400, "1": 400, step("add", "big", text(65536)): 400, step("add", "deep", nested(256)): 400,
	} {
		r.refused(status, "", "PATCH /queues/q", "["+step("add", "first", "1")+","+bad+"]", asPatch)
	}
	r.refused(400, "array", "PATCH /queues/q", "", asPatch)
	r.refused(400, "array", "PATCH /queues/q", step("add", "a", "1"), asPatch)
	r.refused(415, "json-patch", "PATCH /queues/q", "[]", "Content-Type: application/json")
	r.on(v1).refused(405, "", "PATCH /queues/q", "[]", asPatch)
	r.on(v11).refused(405, "", "PATCH /queues/q", "[]", asPatch)
}

func TestStats(t *testing.T) {
	onEveryVersion(t, func(_ *testing.T, r rig) {
		first := r.post("1", "2")[0]
		r.pass(10)
		last := r.post("3")[0]
		r.claim(1, aMinute)
		r.pass(5)
		r.get("/queues/q/stats").Want(200).Has("messages", fmt.Sprintf(`{"free":2,"claimed":1,"total":3,
			"oldest":{"href":"%[1]s/queues/q/messages/%[2]s","age":15,"created":"2030-01-01T00:00:00Z"},
			"newest":{"href":"%[1]s/queues/q/messages/%[3]s","age":5,"created":"2030-01-01T00:00:10Z"}}`, r.version, first, last))
		r.pass(3600)
		r.get("/queues/q/stats").Has("messages", `{"free":0,"claimed":0,"total":0}`)
	})
}

func TestPurgeSparesClaimsAndMetadata(t *testing.T) {
	r := start(t, v2)
	r.post("1", "2")
	claim, _ := r.claim(1, aMinute)
	r.patch(step("add", "_default_message_delay", "9")).Want(200)
	for _, body := range []string{"{}", "[]", `{"resource_types":"messages"}`, `{"resource_types":["messages","claims"]}`, `{"resource_types":[1]}`} {
		r.refused(400, "", "POST /queues/q/purge", body)
	}
	r.call("POST /queues/q/purge", `{"resource_types":["subscriptions"]}`).Want(204)
	r.wantCounts(1, 1)
	for _, body := range []string{"", `{"resource_types":["subscriptions","messages"]}`} {
		r.post("3")
		r.call("POST /queues/q/purge", body).Want(204)
		r.wantCounts(0, 1)
	}
	require.Equal(t, "1", column(r.get("/queues/q/claims/"+claim), "body"))
	r.get("/queues/q").Has("_default_message_delay", "9")
}
