package sqs_test

import (
	"encoding/base64"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

// load sends one native batch.
func (q queue) load(bodies []string, headers ...string) {
	q.t.Helper()
	q.native("POST /queues/"+q.name+"/send-batch", strings.Join(bodies, "\n"), append(headers, "Content-Type: application/x-ndjson")...).Want(201)
}

func TestNativeBatchesReachSQSWorkers(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, suffix string) {
		q, sent := r.create("q"+suffix, nil), numbered("%d", 20)
		q.load(sent, "Bobbin-Group: g")
		for _, want := range [][]string{sent[:10], sent[10:]} {
			for _, m := range q.gives(10, want...) {
				require.Equal(t, "g", m.Attributes["MessageGroupId"])
				q.delete(accepted, m)
			}
		}
		q.holds(0, 0, 0)
	})
}

func TestSQSBatchesReachNativeWorkers(t *testing.T) {
	r := newRig(t)
	q, rich := r.create("q", nil), entry("1", "é")
	rich.MessageAttributes, rich.MessageGroupId = metadata{"k": value("String", "v")}, new("g")
	do(r, r.sdk.SendMessageBatch, q.batch(rich, entry("2", xs(100_000))))
	got := r.native("POST /queues/q/recv-batch?waitSeconds=0", "").Want(200).Has("messages.0.body", `"é"`).Has("messages.0.group", `"g"`)
	require.Equal(t, xs(100_000), got.Text("messages.1.body"))
	q.holds(0, 2, 0)
	q.delete(badHandle, message{ReceiptHandle: new(got.Text("messages.0.lease"))})
	r.native("POST /ack", "", "Spooler-Lease: "+got.Text("messages.1.lease")).Want(204)
	r.native("POST /nack", "", "Spooler-Lease: "+got.Text("messages.0.lease")).Want(204)
	require.Equal(t, rich.MessageAttributes, q.gives(10, "é")[0].MessageAttributes)
}

func TestPayloadsThatSQSCannotCarry(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	const prefix = "data:application/octet-stream;base64,"
	for _, payload := range []string{"", "\x00", "\xff\xfe", "\uffff"} {
		r.native("POST /queues/q/send", payload).Want(201)
		m := q.gives(1, prefix+base64.StdEncoding.EncodeToString([]byte(payload)))[0]
		require.Equal(t, "data-url", m.Attributes["BobbinBodyEncoding"])
		q.hide(accepted, m, 0)
		require.Equal(t, payload, r.native("POST /queues/q/recv?waitSeconds=0", "").Want(200).Body)
	}
	q.send(prefix)
	require.NotContains(t, q.gives(1, prefix)[0].Attributes, "BobbinBodyEncoding")
}

func TestSettingsReadThroughEachAPI(t *testing.T) {
	r := newRig(t)
	q := r.create("q.fifo", attrs{"VisibilityTimeout": "45", "MessageRetentionPeriod": "600", "MaximumMessageSize": "2000"})
	r.native("GET /queues/q.fifo", "").Want(200).Has("settings.leaseTimeoutSeconds", "45").Has("settings.retentionSeconds", "600").
		Has("settings.fifo", "true").Has("settings.dedupWindowSeconds", "300")
	r.native("PATCH /queues/q.fifo", `{"leaseTimeoutSeconds":50000,"retentionSeconds":2000000}`).Want(204)
	require.Subset(t, q.attributes(), attrs{"VisibilityTimeout": "43200", "MessageRetentionPeriod": "1209600", "MaximumMessageSize": "2000"})
	q.set(accepted, attrs{"DelaySeconds": "1"})
	r.native("GET /queues/q.fifo", "").Has("settings.leaseTimeoutSeconds", "50000")

	r.native("PUT /queues/a:b", `{"leaseTimeoutSeconds":0}`).Want(201)
	q = r.queue("a:b")
	require.Equal(t, "0", q.attributes()["VisibilityTimeout"])
	q.send("a")
	q.gives(1, "a")
	q.holds(1, 0, 0)
	r.native("POST /queues/a:b/recv?waitSeconds=0", "").Want(200)
	r.pass(100_000)
	q.holds(0, 1, 0)
}

func TestSQSDeliveriesSpendNoRetries(t *testing.T) {
	r := newRig(t)
	r.native("PUT /queues/q", `{"maxRetries":1,"leaseTimeoutSeconds":10,"retryBackoff":{"initialSeconds":60,"maxSeconds":60}}`).Want(201)
	q := r.queue("q")
	q.send("a")
	for count := 1; count <= 12; count++ {
		m := q.gives(1, "a")[0]
		require.Equal(t, strconv.Itoa(count), m.Attributes["ApproximateReceiveCount"])
		if count%2 == 0 {
			q.hide(accepted, m, 0)
		} else {
			r.pass(10)
			q.holds(0, 0, 1) // It waits for the backoff.
			r.pass(60)
		}
	}
	require.Equal(t, "0", r.native("POST /queues/q/recv?waitSeconds=0", "").Want(200).Header.Get("Spooler-Message-Retries"))
}

func TestAStandardQueueNamedLikeAFIFOOneTakesNoGroups(t *testing.T) {
	r := newRig(t)
	_, err := r.spool().CreateQueue(t.Context(), "q.fifo", engine.DefaultSettings())
	require.NoError(t, err)
	q, grouped := r.queue("q.fifo"), entry("1", "a")
	grouped.MessageGroupId = new("g")
	q.trySend(invalid, sending{MessageBody: new("a"), MessageGroupId: new("g")})
	expect(r, invalid, r.sdk.SendMessageBatch, q.batch(grouped))
	q.trySend(accepted, sending{MessageBody: new("a")})
}
