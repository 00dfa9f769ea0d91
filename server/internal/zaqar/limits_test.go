package zaqar_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func idList(count int) string { return strings.Join(slices.Repeat([]string{"msg1"}, count), ",") }

func TestTheExamplesOfMarconisLimitsPage(t *testing.T) {
	r, fine := start(t, v1), message(300, `"msg"`)
	r.post("1")
	for _, c := range []struct{ limit, line, body string }{
		{"queue_paging_uplimit", "GET /queues?limit=30", ""},
		{"message_paging_uplimit", "POST /queues/q/messages", r.batch(slices.Repeat([]string{fine}, 21)...)},
		{"message_paging_uplimit", "GET /queues/q/messages?limit=21", ""},
		{"message_paging_uplimit", "POST /queues/q/claims?limit=22", aMinute},
		{"message_paging_uplimit", "GET /queues/q/messages?ids=" + idList(21), ""},
		{"message_paging_uplimit", "DELETE /queues/q/messages?ids=" + idList(21), ""},
		{"message_ttl_max", "POST /queues/q/messages", r.batch(fine, message(1300000, `"msg2"`), fine)},
		{"claim_ttl_max", "POST /queues/q/claims", `{ "ttl": 50, "grace": 60 }`},
		{"claim_ttl_max", "PATCH /queues/q/claims", `{ "ttl": 50000 }`},
		{"claim_grace_max", "POST /queues/q/claims", `{ "ttl": 60, "grace": 44000 }`},
		{"metadata_size_uplimit", "PUT /queues/q/metadata", `{"key1": {"a": 1}, "key2": ` + text(65536) + `}`},
		{"message_size_uplimit", "POST /queues/q/messages", r.batch(fine, message(60, "["+text(262144)+"]"), fine)},
	} {
		r.refused(400, c.limit, c.line, c.body)
	}
}

// bound is a request that can be made with any value of what a limit governs.
type bound struct {
	limit       string
	least, most int
	request     func(value int) (line, body string)
}

func (r rig) bounds(l server.ZaqarLimits) []bound {
	const post = "POST /queues/q/messages"
	inLine := func(format, body string) func(int) (string, string) {
		return func(n int) (string, string) { return fmt.Sprintf(format, n), body }
	}
	inBody := func(line, format string) func(int) (string, string) {
		return func(n int) (string, string) { return line, fmt.Sprintf(format, n) }
	}
	ids := func(method string) func(int) (string, string) {
		return func(n int) (string, string) { return method + " /queues/q/messages?ids=" + idList(n), "" }
	}
	r.post("1")
	claim, _ := r.claim(1, aMinute)
	common := []bound{
		{"queue_paging_uplimit", 1, l.QueuePaging, inLine("GET /queues?limit=%d", "")},
		{"message_paging_uplimit", 1, l.MessagePaging, inLine("GET /queues/q/messages?limit=%d", "")},
		{"message_paging_uplimit", 1, l.MessagePaging, inLine("POST /queues/q/claims?limit=%d", aMinute)},
		{"message_paging_uplimit", 0, l.MessagePaging, ids("DELETE")},
		{"message_paging_uplimit", 0, l.MessagePaging, func(n int) (string, string) {
			return "GET /queues/q/messages?ids=" + r.post("1")[0] + "&ids=" + idList(n-1), ""
		}},
		{"message_ttl_max", 60, l.MessageTTL, inBody(post, r.batch(message(60, "1"), `{"ttl":%d,"body":2}`))},
		{"claim_ttl_max", 60, l.ClaimTTL, inBody("POST /queues/q/claims", `{"ttl":%d,"grace":60}`)},
		{"claim_ttl_max", 60, l.ClaimTTL, inBody("PATCH /queues/q/claims/"+claim, `{"ttl":%d}`)},
		{"claim_grace_max", 60, l.ClaimGrace, inBody("POST /queues/q/claims", `{"ttl":60,"grace":%d}`)},
	}
	return append(common, pick(r, []bound{
		{"message_paging_uplimit", 0, l.MessagePaging, func(n int) (string, string) {
			return post, r.batch(slices.Repeat([]string{message(60, "1")}, n)...)
		}},
		{"message_size_uplimit", 0, l.MessageBytes, func(n int) (string, string) { return post, r.batch(message(60, "1"), message(60, text(n))) }},
		{"metadata_size_uplimit", 0, l.MetadataBytes, func(n int) (string, string) { return "PUT /queues/q/metadata", `{ "k" : ` + text(n-6) + " }\n" }},
	}, []bound{
		{"message_paging_uplimit", 1, l.MessagePaging, inLine("DELETE /queues/q/messages?pop=%d", "")},
		{"message_size_uplimit", 0, l.MessageBytes, func(n int) (string, string) { return post, fmt.Sprintf("%-*s", n, r.batch(message(60, "1"))) }},
		{"metadata_size_uplimit", 0, l.MetadataBytes, func(n int) (string, string) { return "PUT /queues/new", fmt.Sprintf("%-*s", n, "{}") }},
	})...)
}

func TestEachBoundIsExact(t *testing.T) {
	t.Parallel()
	defaults := server.ZaqarLimits{QueuePaging: 20, MessagePaging: 20, MessageTTL: 1209600, ClaimTTL: 43200, ClaimGrace: 43200, MetadataBytes: 65536, MessageBytes: 262144}
	lowered := server.ZaqarLimits{QueuePaging: 3, MessagePaging: 4, MessageTTL: 3601, ClaimTTL: 70, ClaimGrace: 80, MetadataBytes: 90, MessageBytes: 100}
	raised := server.ZaqarLimits{QueuePaging: 1000, MessagePaging: 1000, MessageTTL: 1576800000, ClaimTTL: 1576800000, ClaimGrace: 1576800000, MetadataBytes: 100000, MessageBytes: 300000}
	for name, c := range map[string]struct{ set, want server.ZaqarLimits }{"default": {want: defaults}, "lowered": {lowered, lowered}, "raised": {raised, raised}} {
		for _, version := range []string{v1, v11, v2} {
			t.Run(name+version, func(t *testing.T) {
				r := newRig(t, version, withLimits(c.set))
				for _, b := range r.bounds(c.want) {
					edges := map[int]int{b.most: b.most + 1}
					if b.least > 0 {
						edges[b.least] = b.least - 1
					}
					for inside, outside := range edges {
						line, body := b.request(outside)
						r.refused(400, b.limit, line, body)
						got := r.call(b.request(inside))
						require.Less(t, got.Status, 300, "%s at %d: %.200s", b.limit, inside, got.Body)
					}
				}
			})
		}
	}
}

func TestTheLongestClaimExtendsAMessage(t *testing.T) {
	r := newRig(t, v2, withLimits(server.ZaqarLimits{ClaimTTL: 1576800000, ClaimGrace: 1576800000}))
	r.post("1")
	_, got := r.claim(1, `{"ttl":1576800000,"grace":1576800000}`)
	got.Has("messages.0.ttl", "3153600000")
	r.Crash()
	r.pass(7200)
	r.wantCounts(0, 1)
}

func TestDefaultsStayWithinLoweredLimits(t *testing.T) {
	r := newRig(t, v2, withLimits(server.ZaqarLimits{MessagePaging: 2, MessageTTL: 500, ClaimTTL: 100}))
	r.postRaw(`{"body":1}`, `{"body":2}`, `{"body":3}`)
	got := r.call("POST /queues/q/claims", "").Want(201)
	require.Equal(t, "500 500", column(got, "ttl"))
	r.follow("GET "+got.Header.Get("Location"), "").Has("ttl", "100")
	r.get("/queues/q").Has("_default_message_ttl", "500")
}

func TestSizeIsThatOfCompactJSON(t *testing.T) {
	const limit = 40
	r := newRig(t, v1, withLimits(server.ZaqarLimits{MessageBytes: limit, MetadataBytes: limit}))
	for spelled, size := range map[string]int{
		`"é"`: 4, `"\u00e9"`: 4, `"<"`: 3, `"\u003c"`: 3, "\"\u2028\"": 5, `"\u2028"`: 5, `"\n"`: 4, `"\u000a"`: 4, `"\/"`: 3,
		`"\u0001"`: 8, `"\ud83d\ude00"`: 6, `"\""`: 4, `" "`: 3, "{ \"\\u0061\" :\r\n\t[ 1 , null ] }": 14, `1.50`: 4,
	} {
		body := func(total int) string { return r.batch(message(60, "[ "+spelled+" , "+text(total-size-3)+" ]")) }
		r.call("POST /queues/q/messages", body(limit)).Want(201)
		r.refused(400, "message_size_uplimit", "POST /queues/q/messages", body(limit+1))
		metadata := func(total int) string { return `{ "\u00e9": ` + spelled + `, "b": ` + text(total-size-12) + ` }` }
		r.call("PUT /queues/q/metadata", metadata(limit)).Want(204)
		r.refused(400, "metadata_size_uplimit", "PUT /queues/q/metadata", metadata(limit+1))
	}
}

func TestAFullPostFitsOnV1(t *testing.T) {
	r := start(t, v1)
	require.Len(t, r.post(slices.Repeat([]string{text(262144)}, 20)...), 20)
}

func TestAFullPostFitsWithEveryCharacterEscaped(t *testing.T) {
	r := newRig(t, v1, withLimits(server.ZaqarLimits{MessageBytes: 4096}))
	require.Len(t, r.post(slices.Repeat([]string{`"` + strings.Repeat(`\u0078`, 4094) + `"`}, 20)...), 20)
}

func TestAnOversizedRequestIs400(t *testing.T) {
	r := start(t, v1)
	for line, limit := range map[string]string{
		"POST /v1/queues/q/messages": "message_size_uplimit", "POST /v2/queues/q/messages": "message_size_uplimit",
		"PUT /v1/queues/q/metadata": "metadata_size_uplimit", "PUT /v2/queues/q": "metadata_size_uplimit",
	} {
		got := r.Dial().Send(servertest.Head(line, consumer, inDefault, "Content-Length: 1000000000")).Reply().Want(400)
		require.Contains(t, got.Text("description"), limit)
	}
}

func TestLaterVersionsPostAnyNumberThatFits(t *testing.T) {
	r := start(t, v2)
	got := r.call("POST /queues/q/messages", r.batch(slices.Repeat([]string{`{"body":0}`}, 1001)...)).Want(201)
	require.Len(t, got.JSON("resources"), 1001)
	require.Len(t, strings.Split(got.Header.Get("Location"), ","), 1000)
}

func TestOneBadMessageStoresNoneOfItsBatch(t *testing.T) {
	onEveryVersion(t, func(_ *testing.T, r rig) {
		for bad, cause := range map[string]string{
			`{"ttl":60}`: "body", `7`: "object", `null`: "object", `[]`: "object", `{"ttl":60,"Body":1}`: "body",
			`{"ttl":"60","body":1}`: "integer", `{"ttl":60.0,"body":1}`: "integer", `{"ttl":6e1,"body":1}`: "integer", `{"ttl":null,"body":1}`: "integer",
			message(60, "9223372036854775808"): "64 bits", message(60, `{"n":[-9223372036854775809]}`): "64 bits",
			message(60, nested(257)): "256 levels", message(60, "\"\xff\""): "not valid JSON", message(60, "NaN"): "not valid JSON",
		} {
			r.refused(400, cause, "POST /queues/q/messages", r.batch(message(60, "1"), bad, message(60, "3")))
			r.call("POST /queues/absent/messages", r.batch(bad)).Want(400)
		}
		for _, body := range []string{"", " ", "{", "{}", "null", r.batch(), r.batch(message(60, "1")) + "1", r.on(pick(r, v2, v1)).batch(message(60, "1"))} {
			r.refused(400, "", "POST /queues/q/messages", body)
		}
		r.on(v1).get("/queues/absent").Want(404)
	})
}

func TestBodiesComeBackUnchanged(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		for _, body := range []string{
			"9223372036854775807", "-9223372036854775808", "9007199254740993", "1.10", "1e400", "123456789012345678901234567890.5", "-0",
			"null", "false", `""`, `"é<\n😀"`, `{"b":1,"a":2,"b":3}`, `{"bobbin_encoding":"text","data":"mine"}`, nested(256),
		} {
			id := r.postRaw(`{"unknown":1,"ttl":60,"body":` + body + `}`)[0]
			require.Contains(t, r.get("/queues/q/messages/"+id).Want(200).Body, `"body":`+body+"}")
		}
	})
}

func TestTheLargestSizesThatCanBeSet(t *testing.T) {
	r := newRig(t, v1, withLimits(server.ZaqarLimits{MessageBytes: 2 << 20, MetadataBytes: 1 << 20}))
	r.call("PUT /queues/q/metadata", `{"k":`+text(1<<20-6)+`}`).Want(204)
	r.post(text(2 << 20))
	got := r.call("POST /queues/q/messages", r.batch(slices.Repeat([]string{message(60, text(2<<20))}, 9)...)).Want(400)
	require.Contains(t, got.Text("description"), "16777216")
	r.wantCounts(1, 0)
}
