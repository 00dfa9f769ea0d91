package sqs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const jsonType = "application/x-amz-json-1.0"

func (r *rig) json(action, body string, headers ...string) *servertest.Reply {
	r.t.Helper()
	return r.Do("POST /", body, append(headers, "X-Amz-Target: AmazonSQS."+action, "Content-Type: "+jsonType)...)
}

func (r *rig) refusesJSON(want outcome, action, body string) {
	r.t.Helper()
	before := r.snapshot()
	requireJSONError(r.t, want, r.json(action, body), body)
	require.Equal(r.t, before, r.snapshot())
}

func requireJSONError(t *testing.T, want outcome, got *servertest.Reply, about string) {
	t.Helper()
	require.Equal(t, []any{want.status, "com.amazonaws.sqs#" + want.shape, want.code + ";Sender", jsonType},
		[]any{got.Status, got.JSON("__type"), got.Header.Get("x-amzn-query-error"), got.Header.Get("Content-Type")}, "%.200s: %s", about, got.Body)
	require.NotEmpty(t, got.Text("message"))
	require.Regexp(t, uuidPattern, got.Header.Get("x-amzn-RequestId"))
}

func TestAMessageThatLooksLikeAFormOfSNSIsSentToItsQueue(t *testing.T) {
	r := newRig(t)
	r.create("q", nil)
	for _, text := range []string{"a&Version=2010-03-31&b", "a&Version=2011-06-15&b", "a&Action=Publish&b"} {
		r.json("SendMessage", fmt.Sprintf(`{"QueueUrl":"q","MessageBody":%q}`, text)).Want(200)
		require.Contains(t, fmt.Sprint(r.json("ReceiveMessage", `{"QueueUrl":"q"}`).Want(200).JSON("Messages")), text)
	}
}

func TestJSONReplies(t *testing.T) {
	r := newRig(t)
	empty := r.json("ListQueues", `{"Unknown":[{}],"NextToken":null}`, "x-amzn-query-mode: true").Want(200).Has("", "{}")
	require.Equal(t, jsonType, empty.Header.Get("Content-Type"))
	require.Regexp(t, uuidPattern, empty.Header.Get("x-amzn-RequestId"))
	r.create("q", nil)
	for _, action := range []string{"ReceiveMessage", "GetQueueAttributes", "ListQueueTags", "PurgeQueue"} {
		r.Do("POST /"+account+"/q", `{"AttributeNames":[]}`, "X-Amz-Target: AmazonSQS."+action).Want(200).Has("", "{}")
	}
	r.json("SendMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"a","MessageBody":"a"}]}`).Has("Failed", "[]")
	r.json("DeleteMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"a","ReceiptHandle":"a"}]}`).Has("Successful", "[]")
	r.refusesJSON(badAction, "Fly", "{}")
	requireJSONError(t, badAction, r.Do("POST /", "{}", "X-Amz-Target: DynamoDB.ListQueues"), "another service")
}

func TestBadUnicodeInJSON(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	for _, bad := range []string{`\ud800`, `\udc00`, `\ud800a`, `\udc00\ud800`, `\ud800\u0041`, "\xff", "\xc3", "\xed\xa0\x80", "\xc0\xaf"} {
		for _, c := range []struct {
			want            outcome
			action, members string
		}{
			{badContents, "SendMessage", `"MessageBody":"%s"`},
			{invalid, "SendMessage", `"MessageBody":"a","MessageAttributes":{"k":{"DataType":"String","StringValue":"%s"}}`},
			{invalid, "SendMessage", `"MessageBody":"a","MessageAttributes":{"%s":{"DataType":"String","StringValue":"v"}}`},
			{invalid, "SendMessage", `"MessageBody":"a","MessageGroupId":"%s"`},
			{invalid, "TagQueue", `"Tags":{"%s":"v"}`},
			{badValue, "SetQueueAttributes", `"Attributes":{"RedrivePolicy":"%s"}`},
		} {
			r.refusesJSON(c.want, c.action, `{"QueueUrl":"q",`+fmt.Sprintf(c.members, bad)+`}`)
		}
		r.json("SendMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"a","MessageBody":"`+bad+`"},{"Id":"b","MessageBody":"\ud83d\ude00\ufffd\\ud800"}]}`).
			Want(200).Has("Failed.0.Code", `"InvalidMessageContents"`)
		q.delete(accepted, q.gives(10, "😀\ufffd\\ud800")[0])
	}
}

func TestMalformedJSON(t *testing.T) {
	r := newRig(t)
	r.create("q", nil)
	for _, body := range []string{"", "null", "{}", `{"QueueUrl":"q"}`, `{"QueueUrl":"q","MessageBody":null}`} {
		r.refusesJSON(missing, "SendMessage", body)
	}
	for _, body := range []string{"{", "[]", "1", `"q"`, `{"QueueUrl":1}`, `{"QueueUrl":"q","MessageBody":{}}`, `{"QueueUrl":"q","MessageBody":"a"}x`} {
		r.refusesJSON(invalid, "SendMessage", body)
	}
	for _, member := range []string{
		`"MessageBody":"twice"`, `"DelaySeconds":"1"`, `"DelaySeconds":1.5`, `"DelaySeconds":1e99`, `"DelaySeconds":18446744073709551617`, `"MessageGroupId":true`,
		`"MessageAttributes":[1]`, `"MessageAttributes":{"k":null}`, `"MessageAttributes":{"k":{"DataType":"Binary","BinaryValue":"!"}}`,
		`"Unknown":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000),
	} {
		r.refusesJSON(invalid, "SendMessage", `{"QueueUrl":"q","MessageBody":"a",`+member+`}`)
	}
	r.refusesJSON(invalid, "SetQueueAttributes", `{"QueueUrl":"q","Attributes":{"DelaySeconds":1}}`)
	r.refusesJSON(legacy(400, "InvalidBatchEntryId"), "SendMessageBatch", `{"QueueUrl":"q","Entries":[null]}`)
}

func TestTheLargestMessageFullyEscaped(t *testing.T) {
	r := newRig(t)
	r.create("q", nil)
	r.json("SendMessage", `{"QueueUrl":"q","MessageBody":"`+strings.Repeat(`\u0078`, mib)+`"}`).Want(200).Has("MD5OfMessageBody", `"`+md5Of(xs(mib))+`"`)
}

func TestOversizedRequests(t *testing.T) {
	r := newRig(t)
	const limit, target = 8 * mib, "X-Amz-Target: AmazonSQS.ListQueues"
	for framing, body := range (attrs{
		fmt.Sprint("Content-Length: ", limit+1): "",
		"Transfer-Encoding: chunked":            fmt.Sprintf("%x\r\n%s\r\n%x\r\n", 100_000, xs(100_000), limit-100_000+1),
	}) {
		requireJSONError(t, invalid, r.Dial().Send(servertest.Head("POST /", target, framing)+body).Reply(), framing)
		requireXMLError(t, invalid, r.Dial().Send(servertest.Head("POST /", formType, framing)+body).Reply())
	}
	r.Do("POST /", "{}"+strings.Repeat(" ", limit-2), target).Want(200)
	r.Dial().Send(servertest.Head("POST /", target, "Transfer-Encoding: chunked") + "2\r\n{}\r\n0\r\n\r\n").Reply().Want(200)
}
