package zaqar_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

const native = "/v1/spools/default"

func (r rig) sqs(action string, input map[string]any) *reply {
	r.t.Helper()
	input["QueueUrl"] = r.URL + "/000000000000/q"
	body, err := json.Marshal(input)
	require.NoError(r.t, err)
	return r.Do("POST /", string(body), "X-Amz-Target: AmazonSQS."+action, "Content-Type: application/x-amz-json-1.0").Want(200)
}

func (r rig) sendNatively(payload string) { r.Do("POST "+native+"/queues/q/send", payload).Want(201) }

func (r rig) fromBase64(encoded string) string {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	require.NoError(r.t, err)
	return string(decoded)
}

// api is a client of one API. Its take undoes any marked encoding, and returns
// no way to remove the message if it got none.
type api struct {
	send func(r rig, payload string)
	take func(r rig) (payload string, remove func())
}

var apis = map[string]api{
	"native": {rig.sendNatively, func(r rig) (string, func()) {
		got := r.Do("POST "+native+"/queues/q/recv?waitSeconds=0", "")
		if got.Status == 204 {
			return "", nil
		}
		return got.Want(200).Body, func() { r.Do("POST "+native+"/ack", "", "Spooler-Lease: "+got.Header.Get("Spooler-Lease")).Want(204) }
	}},
	"sqs": {func(r rig, payload string) { r.sqs("SendMessage", map[string]any{"MessageBody": payload}) }, func(r rig) (string, func()) {
		got := r.sqs("ReceiveMessage", map[string]any{"VisibilityTimeout": 300, "MessageSystemAttributeNames": []string{"All"}})
		if got.JSON("Messages.0") == nil {
			return "", nil
		}
		payload := got.Text("Messages.0.Body")
		if got.JSON("Messages.0.Attributes.BobbinBodyEncoding") == "data-url" {
			payload = r.fromBase64(strings.TrimPrefix(payload, "data:application/octet-stream;base64,"))
		}
		return payload, func() { r.sqs("DeleteMessage", map[string]any{"ReceiptHandle": got.Text("Messages.0.ReceiptHandle")}) }
	}},
	"zaqar": {func(r rig, payload string) { r.post(payload) }, func(r rig) (string, func()) {
		got := r.call("POST /queues/q/claims?limit=1", "")
		if got.Status == 204 {
			return "", nil
		}
		var raw struct {
			Messages []struct {
				Body jsontext.Value `json:"body"`
			} `json:"messages"`
		}
		require.NoError(r.t, json.Unmarshal([]byte(got.Want(201).Body), &raw))
		payload := string(raw.Messages[0].Body)
		switch got.JSON("messages.0.body.bobbin_encoding") {
		case "text":
			payload = got.Text("messages.0.body.data")
		case "base64":
			payload = r.fromBase64(got.Text("messages.0.body.data"))
		}
		return payload, func() { r.follow("DELETE "+got.Text("messages.0.href"), "").Want(204) }
	}},
}

func TestEveryAPIReceivesWhatEveryOtherSends(t *testing.T) {
	r := start(t, v2)
	// Each is listed with the APIs that can send it as it is.
	payloads := []struct{ payload, senders string }{
		{`{"id":9223372036854775807,"tags":["é<",null]}`, "native sqs zaqar"},
		{`"quoted text"`, "native sqs zaqar"},
		{`"data:application/octet-stream;base64,AA=="`, "native sqs zaqar"},
		{"\"\uffff is no character to SQS\"", "native zaqar"},
		{"plain text\r\n😀 ", "native sqs"},
		{"data:application/octet-stream;base64,AA==", "native sqs"},
		{"18446744073709551615", "native sqs"},
		{nested(257), "native sqs"},
		{`{"bobbin_encoding":"text","data":"a lookalike"}`, "native sqs"},
		{`{"bobbin\u005fencoding":"text","data":"an escaped lookalike"}`, "native sqs"},
		{"\x00\xff\xfe binary", "native"},
		{`{"about":"bobbin_encoding"}`, "native sqs zaqar"},
		{"\x00", "native"},
		{"", "native"},
	}
	for _, c := range payloads {
		for from := range strings.FieldsSeq(c.senders) {
			for to, receiver := range apis {
				apis[from].send(r, c.payload)
				got, remove := receiver.take(r)
				require.NotNil(t, remove, "%q from %s to %s", c.payload, from, to)
				require.Equal(t, c.payload, got, "from %s to %s", from, to)
				remove()
			}
		}
	}
	r.wantCounts(0, 0)
}

func TestBodiesAreStoredCompact(t *testing.T) {
	r := start(t, v2)
	r.post(`{ "\u00e9" : [ 1.0 ] }`)
	stored, _ := apis["native"].take(r)
	require.Equal(t, `{"é":[1.0]}`, stored)
}

func TestTheEarlierOfTTLAndRetentionWins(t *testing.T) {
	r := start(t, v2)
	r.sendNatively("1")
	r.get("/queues/q/messages").Has("messages.0.ttl", "1209600")
	r.Do("PATCH "+native+"/queues/q", `{"retentionSeconds":100}`).Want(204)
	r.postRaw(message(60, "2"), message(3600, "3"))
	require.Equal(t, "100 60 3600", column(r.get("/queues/q/messages"), "ttl"))
	r.pass(60)
	require.Equal(t, "1 3", r.listed(""))
	r.pass(40)
	r.wantCounts(0, 0)
}

func TestFailedMessagesAreNeitherListedNorCounted(t *testing.T) {
	r := start(t, v2)
	r.Do("PATCH "+native+"/queues/q", `{"maxRetries":0}`).Want(204)
	failed := r.post("1", "2")[0]
	r.claim(2, aMinute)
	r.pass(60)
	r.wantCounts(2, 0)
	r.Do("POST "+native+"/fail", "", "Spooler-Lease: "+r.Do("POST "+native+"/queues/q/recv", "").Header.Get("Spooler-Lease")).Want(204)
	r.wantCounts(1, 0)
	require.Equal(t, "2", r.listed("include_claimed=true&include_delayed=true"))
	r.get("/queues/q/messages/" + failed).Want(200)
	r.call("DELETE /queues/q/messages/"+failed, "").Want(204)
	r.get("/queues/q/messages/" + failed).Want(404)
}

func TestQueuesOfOtherAPIs(t *testing.T) {
	r := start(t, v2)
	for name, settings := range map[string]string{"a:b": "", "ordered": `{"fifo":true}`} {
		r.Do("PUT "+native+"/queues/"+name, settings).Want(201)
		r.call("POST /queues/"+name+"/messages", r.batch(message(60, "1"), message(60, "2"))).Want(201)
		require.Equal(t, "1 2", column(r.call("POST /queues/"+name+"/claims", "").Want(201), "body"))
	}

	policy := `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:000000000000:dead","maxReceiveCount":1}`
	r.call("PUT /queues/dead", "").Want(201)
	r.sqs("SetQueueAttributes", map[string]any{"Attributes": map[string]string{"RedrivePolicy": policy}})
	r.patch(step("add", "k", "1")).Want(200)
	require.Empty(t, r.sqs("ListQueueTags", map[string]any{}).JSON("Tags"))
	id := r.post("1")[0]
	r.claim(1, aMinute)
	r.pass(60)
	r.call("DELETE /queues/q/messages?pop=1", "").Has("messages", "[]")
	r.get("/queues/dead/messages/" + id).Want(200)

	r.post("2")
	r.Do("DELETE "+native+"/queues/q?mode=drain", "").Want(202)
	r.refused(409, "draining", "POST /queues/q/messages", r.batch(message(60, "3")))
}

func TestAMessageHeldThroughAnyAPICannotBeDeletedByID(t *testing.T) {
	r := start(t, v2)
	for _, holder := range apis {
		id := r.post("1")[0]
		holder.take(r)
		r.refused(403, "holds", "DELETE /queues/q/messages/"+id, "")
		r.pass(300)
		r.call("DELETE /queues/q/messages/"+id, "").Want(204)
	}
}
