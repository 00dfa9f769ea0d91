package zaqar_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAClaimsLife(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		require.Empty(t, r.call("POST /queues/q/claims", aMinute).Want(204).Header.Get("Location"))
		ids := r.post("1", "2", "3")
		id, got := r.claim(2, `{"ttl":100,"grace":60}`)
		claim := "/queues/q/claims/" + id
		held := func(i, age int) string {
			return r.form(ids[i], "?claim_id="+id, fmt.Sprintf(`"ttl":3600,"age":%d,"body":%d`, age, i+1))
		}
		require.Equal(t, r.version+claim, got.Has("", r.batch(held(0, 0), held(1, 0))).Header.Get("Location"))

		r.pass(99)
		r.call("DELETE /queues/q/messages/"+ids[0]+"?claim_id="+id, "", producer).Want(204)
		r.get(claim).Want(200).Has("", `{"age":99,"ttl":100,"href":"`+r.version+claim+`","messages":[`+held(1, 99)+`]}`)
		r.call("PUT /queues/other", "").Want(201)
		r.get("/queues/other/claims/" + id).Want(404)
		for _, ttl := range []string{"500", "60"} {
			r.call("PATCH "+claim, `{"ttl":`+ttl+`}`).Want(204)
			r.get(claim).Has("age", "0").Has("ttl", ttl)
			r.pass(59)
			r.wantCounts(1, 1)
		}
		r.pass(1)
		r.wantCounts(2, 0)

		released, _ := r.claim(1, aMinute)
		r.call("DELETE /queues/q/claims/"+released, "").Want(204)
		require.Equal(t, "2 3", r.listed(""))
		_, got = r.claim(5, aMinute)
		require.Equal(t, "2 3", column(got, "body"))
		for _, ended := range []string{id, released, "junk"} {
			r.refused(404, "claim", "GET /queues/q/claims/"+ended, "")
			r.refused(404, "claim", "PATCH /queues/q/claims/"+ended, aMinute)
			r.call("DELETE /queues/q/claims/"+ended, "").Want(204)
		}
		r.wantCounts(0, 2)
	})
}

func TestClaimTerms(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		for terms, want := range map[string]string{"": "360", "{}": "360", `{"ttl":100}`: "160", `{"grace":100}`: "400", `{"ttl":null,"grace":null}`: "360"} {
			r.postRaw(message(60, "1"))
			if got := r.call("POST /queues/q/claims", terms).Want(pick(r, 400, 201)); r.version != v1 {
				require.Equal(t, want, column(got, "ttl"), terms)
			}
		}
		r.post("1")
		id, _ := r.claim(1, aMinute)
		for _, terms := range []string{"[]", "{", `{"ttl":"60","grace":60}`, `{"ttl":60,"grace":60.0}`} {
			r.refused(400, "", "POST /queues/q/claims", terms)
			r.refused(400, "", "PATCH /queues/q/claims/"+id, terms)
		}
		for terms, status := range map[string]int{"": 400, "{}": pick(r, 400, 204), `{"ttl":60,"grace":1}`: 204, `{"ttl":60,"grace":-1}`: 204, `{"ttl":60,"grace":9223372036854775807}`: 204} {
			r.call("PATCH /queues/q/claims/"+id, terms).Want(status)
		}
	})
}

func TestAClaimExtendsOnlyMessagesThatItWouldOutlast(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		r.postRaw(message(60, "1"), message(150, "2"), message(5000, "3"))
		id, got := r.claim(3, `{"ttl":100,"grace":70}`)
		require.Equal(t, "170 150 5000", column(got, "ttl"))
		r.pass(90)
		claim, want := "/queues/q/claims/"+id, pick(r, "1000 1000 5000", "1060 1060 5000")
		for _, terms := range []string{`{"ttl":1000}`, `{"ttl":60}`} {
			r.call("PATCH "+claim, terms).Want(204)
			require.Equal(t, want, column(r.get(claim), "ttl"))
		}
		r.call("DELETE "+claim, "").Want(204)
		r.pass(pick(r, 999, 1059))
		require.Equal(t, want, column(r.get("/queues/q/messages"), "ttl"))
		r.pass(1)
		require.Equal(t, "3", r.listed(""))
	})
}

func TestConcurrentClaimsShareNoMessage(t *testing.T) {
	r := start(t, v2)
	ids := r.post(slices.Repeat([]string{"1"}, 40)...)
	var replies []func() *reply
	for range 8 {
		replies = append(replies, r.Go("POST /v2/queues/q/claims?limit=3", "", consumer, inDefault), r.Go("DELETE /v2/queues/q/messages?pop=2", "", consumer, inDefault))
	}
	var taken []string
	for _, wait := range replies {
		taken = append(taken, strings.Fields(column(wait(), "id"))...)
	}
	require.ElementsMatch(t, ids, taken)
}

func TestDeadLetters(t *testing.T) {
	for ttl, lives := range map[string]struct{ shown, left int }{"null": {3600, 3540}, "100": {100, 100}} {
		t.Run(ttl, func(t *testing.T) {
			r := start(t, v2)
			r.patch(step("add", "_max_claim_count", "2"), step("add", "_dead_letter_queue", `"dead"`), step("add", "_dead_letter_queue_messages_ttl", ttl)).Want(200)
			id := r.post("1")[0]
			claim, _ := r.claim(1, aMinute)
			r.call("DELETE /queues/q/claims/"+claim, "").Want(204)
			r.claim(1, aMinute)
			r.pass(60)
			r.on(v1).get("/queues/dead").Want(404)
			r.call("POST /queues/q/claims", "").Want(204)
			r.wantCounts(0, 0)
			r.get("/queues/dead/messages").Has("messages", fmt.Sprintf(`[{"id":%[1]q,"href":"/v2/queues/dead/messages/%[1]s","ttl":%[2]d,"age":60,"body":1}]`, id, lives.shown))
			r.pass(lives.left - 1)
			r.get("/queues/dead/messages/" + id).Want(200)
			r.pass(1)
			r.get("/queues/dead/messages/" + id).Want(404)
		})
	}
}

func TestACrashLosesNothing(t *testing.T) {
	for _, from := range []string{"log", "checkpoint"} {
		t.Run(from, func(t *testing.T) {
			r := start(t, v2)
			r.postRaw(message(60, "1"), message(3600, "2"), message(3600, "3"), message(100, "4"))
			r.call("POST /queues/q/messages", r.batch(message(3600, "5"))).Want(201)
			r.call("PUT /queues/theirs", `{"k":1}`, "X-Project-Id: a b").Want(201)
			claim, _ := r.claim(2, aMinute)
			released, _ := r.claim(1, aMinute)
			r.pass(10)
			r.call("PATCH /queues/q/claims/"+claim, `{"ttl":200,"grace":70}`).Want(204)
			r.call("DELETE /queues/q/claims/"+released, "").Want(204)
			r.patch(step("add", "k", `"é"`), step("add", "_default_message_delay", "900"), step("add", "_max_claim_count", "1"), step("add", "_dead_letter_queue", `"dead"`)).Want(200)
			r.post("6")
			view := func() (bodies []string) {
				for _, target := range []string{"", "/stats", "/messages", "/messages?echo=1&include_claimed=1&include_delayed=1", "/claims/" + claim} {
					bodies = append(bodies, r.get("/queues/q"+target).Want(200).Body)
				}
				return bodies
			}
			before := view()
			if from == "checkpoint" {
				for _, spool := range r.Node.Spools() {
					require.NoError(t, spool.Checkpoint(t.Context()))
				}
			}
			r.Crash()
			require.Equal(t, before, view())
			r.get("/queues/q/claims/" + released).Want(404)
			r.call("GET /queues/theirs", "", "X-Project-Id: a b").Has("k", "1")

			for _, c := range []struct {
				after int
				free  string
			}{{89, "3 4 5"}, {1, "3 5"}, {109, "3 5"}, {1, "1 2 3 5"}, {69, "1 2 3 5"}, {1, "2 3 5"}} {
				r.pass(c.after)
				require.Equal(t, c.free, r.listed("echo=true"))
			}
			_, got := r.claim(5, aMinute)
			require.Equal(t, "5", column(got, "body"))
			require.Equal(t, "2 3", column(r.get("/queues/dead/messages"), "body"))
		})
	}
}
