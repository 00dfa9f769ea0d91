package zaqar_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// form is a message on the wire, with the id that only later versions give.
func (r rig) form(id, query, rest string) string {
	return fmt.Sprintf(`{%s"href":"%s/queues/q/messages/%s%s",%s}`, pick(r, "", `"id":"`+id+`",`), r.version, id, query, rest)
}

func TestPostAndReadByID(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		posted := r.call("POST /queues/q/messages", r.batch(message(60, `{"a":1}`), message(90, "null"))).Want(201)
		a, b, prefix := path.Base(posted.Text("resources.0")), path.Base(posted.Text("resources.1")), r.version+"/queues/q/messages"
		require.Regexp(t, `^[\w-]+$`, a)
		posted.Has("", fmt.Sprintf(`{"resources":["%[1]s/%[2]s","%[1]s/%[3]s"]%[4]s}`, prefix, a, b, pick(r, `,"partial":false`, "")))
		require.Equal(t, prefix+"?ids="+a+","+b, posted.Header.Get("Location"))

		r.pass(59)
		first, second := r.form(a, "", `"ttl":60,"age":59,"body":{"a":1}`), r.form(b, "", `"ttl":90,"age":59,"body":null`)
		r.get("/queues/q/messages/"+a).Want(200).Has("", first)
		for _, ids := range []string{a + "," + b, a + "&ids=" + b, a + ",junk,9-99," + b + "," + a} {
			r.get("/queues/q/messages?ids="+ids).Want(200).Has("", r.batch(first, second))
		}
		r.call("PUT /queues/other", "").Want(201)
		r.get("/queues/other/messages/" + a).Want(404)
		r.call("DELETE /queues/other/messages?ids="+a, "").Want(204)
		r.call("DELETE /queues/other/messages/"+a, "").Want(204)
		r.wantCounts(2, 0)

		r.pass(1)
		r.wantCounts(1, 0)
		for _, id := range []string{a, "junk", "0" + b} {
			r.get("/queues/q/messages/" + id).Want(404)
			r.get("/queues/q/messages?ids=" + id).Want(pick(r, 204, 404))
		}
	})
}

func TestListingFollowsMarkers(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		ids := r.post(strings.Fields("1 2 3 4 5 6 7 8 9 10 11")...)
		require.Equal(t, "1 2 3 4 5 6 7 8 9 10", r.listed(""))
		page := r.get("/queues/q/messages?limit=4").Has("links.0.rel", `"next"`)
		r.call("DELETE /queues/q/messages/"+ids[3], "").Want(204)
		var next string
		for _, want := range []string{"5 6 7 8", "9 10 11", ""} {
			next = "GET " + page.Text("links.0.href")
			page = r.follow(next, "")
			require.Equal(t, want, column(page, "body"))
		}
		if page.Want(pick(r, 204, 200)); r.version != v1 {
			page.Has("", `{"messages":[],"links":[]}`)
		}
		r.post("12")
		require.Equal(t, "12", column(r.follow(next, ""), "body"))
		for _, marker := range []string{"junk", "1-18446744073709551615", "-1"} {
			require.Empty(t, r.listed("marker="+marker))
		}
	})
}

func TestListingFiltersBeforeItCounts(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		held := r.post("1")[0]
		r.call("POST /queues/q/messages", r.batch(message(60, "2")), strings.ReplaceAll(consumer, "0-", "0")).Want(201)
		r.post("3")
		claim, _ := r.claim(1, aMinute)
		for query, want := range map[string]string{"limit=1": "3", "echo=true": "2 3", "include_claimed=true": "1 3", "echo=1&include_claimed=1": "1 2 3"} {
			require.Equal(t, want, r.listed(query), query)
		}
		shown := r.form(held, pick(r, "", "?claim_id="+claim), `"ttl":3600,"age":0,"body":1`)
		r.get("/queues/q/messages?include_claimed=true").Has("messages.0", shown)
		r.get("/queues/q/messages/"+held).Has("", shown)
		_, got := r.claim(5, aMinute)
		require.Equal(t, "2 3", column(got, "body"), "a claim ignores who posted")
	})
}

func TestBulkDeleteIgnoresClaims(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		ids := r.post("1", "2", "3")
		claim, _ := r.claim(1, aMinute)
		r.refused(400, "ids", "DELETE /queues/q/messages", "")
		r.call("DELETE /queues/q/messages?ids="+ids[0]+",junk&ids="+ids[2], "").Want(204)
		require.Equal(t, "2", r.listed("include_claimed=true"))
		r.get("/queues/q/claims/"+claim).Want(200).Has("messages", "[]")
	})
}

func TestPop(t *testing.T) {
	onVersions(t, func(_ *testing.T, r rig) {
		ids := r.post("1", "2", "3", "4")
		r.claim(1, `{"ttl":300}`)
		r.claim(1, aMinute)
		r.pass(60)
		r.refused(400, "not both", "DELETE /queues/q/messages?pop=1&ids="+ids[0], "")
		r.on(v1).refused(400, "ids", "DELETE /queues/q/messages?pop=1", "")
		const popped = `{"id":%q,"ttl":3600,"age":60,"body":%d,"claim_count":%d,"claim_id":null}`
		r.call("DELETE /queues/q/messages?pop=2", "").Want(200).Has("", r.batch(fmt.Sprintf(popped, ids[1], 2, 1), fmt.Sprintf(popped, ids[2], 3, 0)))
		r.wantCounts(1, 1)
		r.call("DELETE /queues/q/messages?pop=2", "").Has("", r.batch(fmt.Sprintf(popped, ids[3], 4, 0)))
		r.call("DELETE /queues/q/messages?pop=2", "").Want(200).Has("", r.batch())
	}, v11, v2)
}

func TestTheDeleteTable(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		claimNew := func(terms string) (id, claim string) {
			id = r.post("1")[0]
			claim, _ = r.claim(20, terms)
			return id, claim
		}
		const long = `{"ttl":300,"grace":60}`
		_, expired := claimNew(aMinute)
		r.pass(60)
		_, released := claimNew(long)
		r.call("DELETE /queues/q/claims/"+released, "").Want(204)
		_, other := claimNew(long)
		held, own := claimNew(long)
		free := r.post("2")[0]
		line := func(id, claim string) string { return "DELETE /queues/q/messages/" + id + "?claim_id=" + claim }

		for _, dead := range []string{expired, released, "junk", "0", "00000000000000ff"} {
			r.refused(400, "claim", line(free, dead), "")
			r.refused(400, "claim", line(held, dead), "")
			r.call(line("9-99", dead), "").Want(204)
		}
		r.refused(400, "claim", line(free, other), "")
		r.refused(403, "holds", line(held, ""), "")
		r.refused(403, "holds", line(held, other), "")
		for _, request := range []string{line("junk", ""), line("9-99", other), line(free, ""), line(held, own), line(held, own)} {
			r.call(request, "").Want(204)
		}
		require.Empty(t, r.listed(""))
		r.wantCounts(0, 3)
	})
}

func TestDelays(t *testing.T) {
	r := start(t, v2)
	r.postRaw(`{"body":1,"delay":900}`, `{"body":2,"delay":"unchecked"}`)
	require.Equal(t, "1 2", column(r.call("DELETE /queues/q/messages?pop=5", ""), "body"), "with no default a delay is dropped")

	r.patch(step("add", "_default_message_delay", "30")).Want(200)
	for _, delay := range []string{"-1", "901", `"5"`, "null"} {
		r.refused(400, "delay", "POST /queues/q/messages", r.batch(`{"body":0,"delay":`+delay+`}`))
	}
	ids := r.postRaw(`{"body":3}`, `{"body":4,"delay":900}`, `{"body":5,"delay":0}`, `{"body":6,"delay":100,"ttl":60}`)
	r.on(v11).postRaw(`{"body":7,"delay":900}`)
	r.wantCounts(5, 0)
	require.Equal(t, "3 4 5 6 7", r.listed("include_delayed=true"))
	require.Equal(t, "5 7", r.on(v11).listed("include_delayed=true"))
	require.Equal(t, "5 7", column(r.call("DELETE /queues/q/messages?pop=5", ""), "body"))
	r.pass(29)
	r.call("POST /queues/q/claims", "").Want(204)
	r.get("/queues/q/messages/"+ids[0]).Want(200).Has("age", "29")
	r.pass(1)
	require.Equal(t, "3", r.listed(""))
	r.pass(30)
	require.Equal(t, "3 4", r.listed("include_delayed=true"), "a ttl runs from the post")
	r.call("DELETE /queues/q/messages/"+ids[1], "").Want(204)
	r.wantCounts(1, 0)
}
