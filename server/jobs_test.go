package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	asDescribedFrames = "Content-Type: " + frames.DescribedContentType
	traceParent       = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
)

func (r rig) onQ(action, fields string, headers ...string) *reply {
	r.t.Helper()
	headers = append(headers, "X-Amz-Target: AmazonSQS."+action, "Content-Type: application/x-amz-json-1.0")
	return r.Do("POST /", `{"QueueUrl": "q", `+fields+`}`, headers...)
}

func (r rig) recvAll() *reply { return r.call("POST /queues/q/recv-batch?waitSeconds=0", "").Want(200) }

func describedFrame(words, payload string) string {
	return string(frames.Append(frames.Append(nil, []byte(words)), []byte(payload)))
}

func TestHeadersAreSQSAttributesInBothDirections(t *testing.T) {
	r := newRig(t, "")
	r.send("a", "Bobbin-Header-Tenant: acme", "Bobbin-Header-logo: AAE=", "Bobbin-Types: logo=Binary.png", "traceparent: "+traceParent)
	r.onQ("ReceiveMessage", `"MessageAttributeNames": ["All"]`).Want(200).Has("Messages.0.MessageAttributes", `{
		"Tenant": {"DataType": "String", "StringValue": "acme"}, "Logo": {"DataType": "Binary.png", "BinaryValue": "AAE="},
		"traceparent": {"DataType": "String", "StringValue": "`+traceParent+`"}}`)

	const attributes = `"MessageBody": "b", "MessageAttributes": {"n": {"DataType": "Number", "StringValue": "5"},
		"größe": {"DataType": "String", "StringValue": "two\r\nX-Forged: lines"}}`
	r.onQ("SendMessage", attributes, "traceparent: "+traceParent).Want(200)
	got := r.recv().Want(200).Header
	require.Equal(t, []string{"5", traceParent, "dHdvDQpYLUZvcmdlZDogbGluZXM=", "gr%C3%B6%C3%9Fe=String%3Bbase64&n=Number", ""},
		[]string{got.Get("Bobbin-Header-N"), got.Get("Traceparent"), got.Get("Bobbin-Header-gr%C3%B6%C3%9Fe"), got.Get("Bobbin-Types"), got.Get("X-Forged")})
	r.onQ("SendMessage", attributes).Want(200)
	r.recvAll().Has("messages.0.headers", `{"n": "5", "größe": "two\r\nX-Forged: lines"}`).Has("messages.0.headerTypes", `{"n": "Number"}`)
}

func TestAttributesTooLargeForAReplysHeadAreCounted(t *testing.T) {
	r := newRig(t, "")
	r.onQ("SendMessage", `"MessageBody": "b", "MessageAttributes": {"huge": {"DataType": "String", "StringValue": "`+strings.Repeat("x", 20_000)+`"},
		"small": {"DataType": "String", "StringValue": "s"}}`).Want(200)
	got := r.recv().Want(200).Header
	require.Equal(t, []string{"s", "1"}, []string{got.Get("Bobbin-Header-Small"), got.Get("Bobbin-Headers-Omitted")})
}

func TestHeadersKeepTheirCaseThroughAnyNode(t *testing.T) {
	t.Parallel()
	for i, node := range servertest.StartCluster(t, servertest.Options{}) {
		r := rig{node, t}
		r.call(fmt.Sprint("PUT /queues/q", i), "").Want(201)
		r.Dial().Send(head(fmt.Sprintf("POST /queues/q%d/send", i), "bobbin-header-tenantID: "+strings.Repeat("x", 8000))).Reply().Want(201)
		r.call(fmt.Sprintf("GET /queues/q%d/messages?headers=true", i), "").Has("items.0.headers", `{"tenantID": "`+strings.Repeat("x", 8000)+`"}`)
		require.Len(t, r.call(fmt.Sprintf("POST /queues/q%d/recv", i), "").Want(200).Header.Get("Bobbin-Header-TenantID"), 8000)
	}
}

func TestEachMessageOfABatchOverridesWhatTheyShare(t *testing.T) {
	r := newRig(t, "")
	for body, kind := range map[string]string{
		`{"messages": [{"body": "a"}, {"body": "b", "priority": 7, "headers": {"x": "own"}, "uniqueKey": "k"}, {"body": "c", "uniqueKey": "k"}]}`: asJSON,
		describedFrame("", "a") + describedFrame("priority=7 header.x=own uniqueKey=k", "b") + describedFrame("uniqueKey=k", "c"):                 asDescribedFrames,
	} {
		r.call("POST /queues/q/send-batch", body, kind, "Bobbin-Priority: 2", "Bobbin-Header-x: shared", "Bobbin-Header-y: all").Want(201).Has("duplicates", "[2]")
		r.recvAll().Has("messages.0.body", `"b"`).Has("messages.0.headers", `{"x": "own", "Y": "all"}`).
			Has("messages.1.priority", "2").Has("messages.1.headers", `{"X": "shared", "Y": "all"}`).Has("messages.1.attempt", "1")
		r.call("POST /queues/q/purge", "").Want(204)
	}
}

func TestABadOptionOfAJobIsNamedAndStoresNothing(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/fifo", `{"fifo": true}`).Want(201)
	tooLate := r.Clock.Wall().AddDate(0, 0, 367).Format(time.RFC3339)
	var many []string
	for i := range 33 {
		many = append(many, fmt.Sprintf("Bobbin-Header-h%d: v", i))
	}
	for want, headers := range map[string][]string{
		"Bobbin-Priority must be 0 to 9": {"Bobbin-Priority: 10"},
		"RFC 3339":                       {"Bobbin-Deliver-At: tomorrow"},
		"at most 366 days":               {"Bobbin-Deliver-At: " + tooLate},
		"not both":                       {"Bobbin-Deliver-At: 2030-01-01T00:00:00Z", "Bobbin-Delay-Seconds: 5"},
		"unique key must be 1 to 128":    {"Bobbin-Unique-Key: " + strings.Repeat("k", 129)},
		"at most 32 headers":             many,
		"8192 bytes":                     {"Bobbin-Header-a: " + strings.Repeat("v", 8192)},
		"more than once":                 {"Bobbin-Header-a: 1", "Bobbin-Header-a: 2"},
		"not empty":                      {"Bobbin-Header-a:"},
		"needs a name":                   {"Bobbin-Header-AWS.x: 1"},
		"decimal number":                 {"Bobbin-Header-a: x", "Bobbin-Types: a=Number"},
		"no such header":                 {"Bobbin-Types: a=Number"},
	} {
		require.Contains(t, r.call("POST /queues/q/send", "a", headers...).Want(400).Body, want)
	}
	require.Contains(t, r.call("POST /queues/fifo/send", "a", "Bobbin-Priority: 1").Want(400).Body, "FIFO")
	require.Contains(t, r.call("POST /queues/q/send-batch", describedFrame("", "a")+describedFrame("prio=1", "b"), asDescribedFrames).Want(400).Body, "index 1")
	r.call("POST /queues/q/recv?waitSeconds=0", "", "Bobbin-Header-a: 1").Want(400)
	r.onQ("SendMessage", `"MessageBody": "b", "MessageAttributes": {"BobbinDeliverAt": {"DataType": "String", "StringValue": "`+tooLate+`"}}`).Want(400)
	r.call("GET ", "").Has("stats.addedTotal", "0")
}

func TestSQSCannotDelayOneMessageOfAFIFOGroup(t *testing.T) {
	r := newRig(t, "")
	r.onQ("CreateQueue", `"QueueName": "q.fifo", "Attributes": {"FifoQueue": "true"}`).Want(200)
	refusal := r.Do("POST /", `{"QueueUrl": "q.fifo", "MessageBody": "b", "MessageGroupId": "g", "MessageDeduplicationId": "d",
		"MessageAttributes": {"BobbinDeliverAt": {"DataType": "String", "StringValue": "`+r.Clock.Wall().AddDate(0, 1, 0).Format(time.RFC3339)+`"}}}`,
		"X-Amz-Target: AmazonSQS.SendMessage", "Content-Type: application/x-amz-json-1.0")
	require.Contains(t, refusal.Want(400).Body, "BobbinDeliverAt cannot be set on a FIFO queue")
}

func TestSQSReachesPriorityAndTimeOfDelivery(t *testing.T) {
	r := newRig(t, "")
	due := r.Clock.Wall().AddDate(0, 1, 0).UTC()
	r.onQ("SendMessage", `"MessageBody": "b", "MessageAttributes": {"BobbinPriority": {"DataType": "Number", "StringValue": "8"},
		"BobbinDeliverAt": {"DataType": "String", "StringValue": "`+due.Format(time.RFC3339)+`"}}`).Want(200)
	r.messages().Has("items.0.priority", "8").Has("items.0.visibleAt", due.Format(`"2006-01-02T15:04:05.000Z"`))
}

func TestAnSQSMessageIsFoundByItsMessageID(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir()}, "")
	r.send("another")
	id := r.onQ("SendMessage", `"MessageBody": "b", "MessageAttributes": {"k": {"DataType": "String", "StringValue": "Needle"}}`).Want(200).Text("MessageId")
	for path, got := range map[string]*reply{
		"":         r.call("GET /queues/q/messages/"+id, ""),
		"items.1.": r.call("GET /queues/q/messages?headers=true", ""),
		"items.0.": r.call("POST /queues/q/search", `{"text": "`+id+`"}`),
	} {
		got.Want(200).Has(path+"sqsMessageId", `"`+id+`"`).Has(path+"headers", `{"k": "Needle"}`)
	}
	r.call("POST /queues/q/search", `{"text": "needle"}`).Has("items.0.id", `"1-2"`)
	r.call("GET /queues/q/messages/"+id+"/history", "").Has("sqsMessageId", `"`+id+`"`).Has("headers", `{"k": "Needle"}`)
	got := r.call("POST /inspect", "", "Spooler-Handle: "+r.messages().Text("items.1.handle")).Want(200).Header
	require.Equal(t, []string{id, "Needle"}, []string{got.Get("Bobbin-Sqs-Message-Id"), got.Get("Bobbin-Header-K")})
}

func TestTheBodyOfANackIsTheLastError(t *testing.T) {
	r := newRig(t, "")
	r.call("POST /nack", "timed out\r\nX-Forged: 1"+strings.Repeat(".", 100_000), r.leased("a")).Want(204)
	again := r.recv().Want(200)
	require.Equal(t, "2", again.Header.Get("Bobbin-Attempt"))
	require.True(t, strings.HasPrefix(again.Header.Get("Bobbin-Last-Error"), "timed%20out%0D%0AX-Forged"))
	r.call("POST /fail", "gave up", lease(again)).Want(204)
	r.call("GET /queues/q/messages?error=gave", "").Has("items.0.lastError", `"gave up"`)
	r.call("POST /queues/q/discard-failed?error=", "").Want(400)
	r.call("POST /queues/q/redrive", `{"error": ""}`).Want(400)
	r.call("POST /queues/q/recover-failed?error=timed", "").Has("count", "0")
	r.call("POST /queues/q/recover-failed?error=gave+up", "").Has("count", "1")
}

func TestMaxMessageBytesBindsEveryWayIn(t *testing.T) {
	r := newRig(t, "")
	large := strings.Repeat("x", 1<<20)
	ways := func(payload string, status int) {
		r.call("POST /queues/q/send", payload).Want(status)
		r.call("POST /queues/q/send-batch", payload, asLines).Want(status)
		r.call("POST /commit", `{"send": [{"queue": "q", "body": "`+payload+`"}]}`).Want(status)
	}
	ways(large[:65537], 413)
	r.call("PATCH /queues/q", `{"maxMessageBytes": 1048576}`).Want(204)
	ways(large, 201)
	ways(large+"x", 413)
	require.Len(t, r.recv().Body, 1<<20)

	r.onQ("SetQueueAttributes", `"Attributes": {"MaximumMessageSize": "2000"}`).Want(200)
	r.Restart()
	r.queue().Has("settings.maxMessageBytes", "2000")
	ways(large[:2001], 413)
	r.call("PATCH /queues/q", `{"maxMessageBytes": null}`).Want(204)
	ways(large[:65536], 201)
}

func TestACommitDoesAllOrNothing(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/other", "").Want(201)
	token := strings.TrimPrefix(r.leased("a"), "Spooler-Lease: ")
	commit := func(second string, headers ...string) *reply {
		return r.call("POST /commit", `{"ack": ["`+token+`"], "send": [{"queue": "other", "body": "b"}, `+second+`]}`, headers...)
	}
	commit(`{"queue": "missing", "body": "c"}`).Want(404)
	require.Contains(t, commit(`{"queue": "q", "body": "c", "priority": 11}`).Want(400).Body, "index 1")
	commit(`{"body": "c"}`).Want(400)
	r.call("POST /commit", `{"ack": ["`+token+`", "`+token+`"]}`).Want(400)
	r.call("POST /commit", `{}`).Want(400)
	r.call("GET ", "").Has("stats.addedTotal", "1").Has("stats.pending", "1")

	const good = `{"queue": "q", "body": "c"}`
	commit(good, "Bobbin-Idempotency-Key: k").Want(201).Has("ids", `["1-2", "1-3"]`)
	commit(good, "Bobbin-Idempotency-Key: k").Want(200).Has("ids", `["1-2", "1-3"]`)
	commit(good).Want(410)
	r.call("GET ", "").Has("stats.addedTotal", "3").Has("stats.ackedTotal", "1")
}

func TestAScheduleReadsBackAsItCanBeWritten(t *testing.T) {
	r := newRig(t, "")
	set := r.call("PUT /queues/q/schedules/nightly", `{"cron": "30 2 * * *", "timeZone": "Asia/Kolkata", "bodyBase64": "/w==", "priority": 1}`).Want(201)
	require.Regexp(t, `T21:00:00`, set.Text("next.0"))
	require.JSONEq(t, set.Body, r.call("PUT /queues/q/schedules/nightly", set.Body).Want(200).Body)
	r.call("PUT /queues/q/schedules/other", `{"cron": "@hourly"}`).Want(201)
	r.call("GET /queues/q/schedules?limit=1", "").Has("items.0", set.Body).Has("next", `"nightly"`)
	r.call("GET /queues/q/schedules?after=nightly", "").Has("items.0.timeZone", `"UTC"`)
	require.Contains(t, r.call("PUT /queues/q/schedules/bad", `{"cron": "@daily", "timeZone": "Berlin"}`).Want(400).Body, "timeZone")
	require.Contains(t, r.Do("GET /metrics", "").Body, "bobbin_schedules 2")
	r.call("DELETE /queues/q/schedules/nightly", "").Want(204)
	r.call("GET /queues/q/schedules/nightly", "").Want(404).Has("kind", `"schedule_not_found"`)
}
