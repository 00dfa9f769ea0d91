package server_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
)

func TestInputThatWouldBeIgnoredIsRefusedByName(t *testing.T) {
	r := newRig(t, "")
	held := r.leased("a")
	r.send("b")
	const send, unknown, invalid = "POST /queues/q/send", "400 unknown_header", "400 invalid_request"
	type list = []string
	for _, c := range []struct {
		want, named, line, body string
		headers                 list
	}{
		{unknown, "Bobbin-Dealy", send, "a", list{"Bobbin-Dealy: 600"}},
		{unknown, "Bobbin-Relayed-For", send, "a", list{"Bobbin-Relayed-For: https 192.0.2.1"}},
		{unknown, "Spooler-Group", send, "a", list{"Spooler-Group: g"}},
		{unknown, "Bobbin-Group", "POST /queues/q/recv", "", list{"Bobbin-Group: g"}},
		{unknown, "Bobbin-Idempotency-Key", "POST /ack-and-send", "a", list{held, "Spooler-Queue: q", "Bobbin-Idempotency-Key: k"}},
		{invalid, "Bobbin-Delay-Seconds", send, "a", list{"Bobbin-Delay-Seconds: soon"}},
		{invalid, "Bobbin-Delay-Seconds", send, "a", list{"Spooler-Delay-Seconds: 1", "Bobbin-Delay-Seconds: 1"}},
		{invalid, "Bobbin-Delay-Seconds", send, "a", list{"Spooler-Delay: 1s", "Bobbin-Delay-Seconds: 1"}},
		{invalid, "delaySeconds", send + "?delaySeconds=600", "a", nil},
		{invalid, "keep_pending", "POST /queues/q/purge?keep_pending=true", "", nil},
		{invalid, "keepPending", "POST /queues/q/purge?keepPending=false&keepPending=true", "", nil},
		{invalid, "body", "POST /queues/q/purge", `{"keepPending":true}`, nil},
		{invalid, "mode", "DELETE /queues/q?mode=force&mode=drain", "", nil},
		{invalid, "xxx", "GET /queues?" + xs(8000), "", nil},
	} {
		require.Contains(t, r.refused(c.want, c.line, c.body, c.headers...).Text("message"), c.named)
	}
	requireError(t, invalid, r.Do("PATCH "+accounts+"/default?mode=forse", `{"plan":"pro"}`))
	r.call("POST /ack?", "{}\n", held).Want(204)
}

func TestSpoolersHeadersCanBeSpelledBobbin(t *testing.T) {
	r := newRig(t, `{"dedupWindowSeconds":60}`)
	held := strings.Replace(r.leased("a"), "Spooler-", "Bobbin-", 1)
	r.call("POST /ack-and-send", "b", held, "Bobbin-Queue: q", "Bobbin-Delay: 1s", "Bobbin-Dedup-String: k").Want(201)
	r.call("POST /queues/q/send", "b", "Spooler-Dedup-String: k").Want(200)
	r.send("c", "bobbin-delay-seconds: 600")
	r.messages().Has("items.0.visibleAt", quoted(at(time.Second))).Has("items.1.visibleAt", quoted(at(10*time.Minute)))
}

var (
	// takenParameters finds the list in the refusal of an unknown parameter.
	takenParameters = regexp.MustCompile(`; it takes (?:none|(.*))$`)
	nativeHeaders   = strings.Fields("Lease Handle Queue Delay Delay-Seconds Dedup-String Dedup-Hash Group Idempotency-Key Priority Deliver-At Unique-Key Types Other")
)

// Every request here has an input that is refused, so none reaches its handler.
func TestEveryRouteTakesExactlyTheInputsInOpenAPI(t *testing.T) {
	r := newRig(t, "")
	_, operations := r.servedOpenAPI()
	for route, operation := range operations {
		if slices.Contains(rootRoutes, route) {
			continue
		}
		line := strings.ReplaceAll(route, "*", "default")
		refusal := r.Do(line+"?unheardOf=1", "").Want(400).Text("message")
		require.Contains(t, refusal, "unheardOf")
		taken := strings.Fields(strings.ReplaceAll(takenParameters.FindStringSubmatch(refusal)[1], ",", ""))
		require.ElementsMatch(t, parametersIn(operation, "query"), taken, route)

		refusal = r.Do(line+"?unheardOf=1", "text").Want(400).Text("message")
		require.Equal(t, operation.RequestBody == nil, strings.Contains(refusal, "no body"), route)

		documented := parametersIn(operation, "header")
		for _, name := range nativeHeaders {
			asSpooler := slices.Contains(documented, "Spooler-"+name)
			asBobbin := asSpooler || slices.Contains(documented, "Bobbin-"+name)
			for header, want := range map[string]bool{"Spooler-" + name: asSpooler, "Bobbin-" + name: asBobbin} {
				kind := r.Do(line+"?unheardOf=1", "", header+": x").Want(400).Text("kind")
				require.Equal(t, want, kind != "unknown_header", "%s with %s", route, header)
			}
		}
	}
}

func parametersIn(operation *openapi3.Operation, place string) (names []string) {
	for _, parameter := range operation.Parameters {
		if parameter.Value.In == place {
			names = append(names, parameter.Value.Name)
		}
	}
	return names
}

func TestNackTakesADelayInPlaceOfTheBackoff(t *testing.T) {
	r := newRig(t, `{"retryBackoff":{"initialSeconds":100,"maxSeconds":100}}`)
	held := r.leased("a")
	r.refused("400 unknown_header", "POST /nack", "", held, "Spooler-Delay-Seconds: 7")
	r.refused("400 invalid_request", "POST /nack", "", held, "Bobbin-Delay-Seconds: 604801")
	r.call("POST /nack", "it broke", held, "Bobbin-Delay-Seconds: 0").Want(204)
	r.call("POST /nack", "", lease(r.recv().Want(200)), "Bobbin-Delay-Seconds: 7").Want(204)
	r.messages().Has("items.0.visibleAt", quoted(at(7*time.Second))).Has("items.0.retries", "2")
}

func TestExpiringCountsWhatARetentionWouldRemove(t *testing.T) {
	r := newRig(t, "")
	r.send("old")
	r.Clock.Advance(time.Hour)
	r.send("new")
	r.call("GET /queues/q/expiring?retentionSeconds=90", "").Want(200).Has("", `{"messages":1}`)
	r.call("GET /queues/q/expiring?retentionSeconds=7200", "").Want(200).Has("", `{"messages":0}`)
	r.refused("404 queue_not_found", "GET /queues/none/expiring?retentionSeconds=90", "")
	for _, line := range []string{"GET /queues/q/expiring", "GET /queues/q/expiring?retentionSeconds=90d", "GET /queues//expiring?retentionSeconds=90"} {
		r.refused("400 invalid_request", line, "")
	}
	require.Equal(t, []string{"old", "new"}, r.drain())
}
