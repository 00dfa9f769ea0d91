package sqs_test

import (
	"encoding/xml"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	formType = "Content-Type: application/x-www-form-urlencoded; charset=utf-8"
	xmlns    = ` xmlns="http://queue.amazonaws.com/doc/2012-11-05/"`
)

func (r *rig) query(method, path, form string) *servertest.Reply {
	r.t.Helper()
	if method == "GET" {
		return r.Do("GET "+path+"?"+form, "")
	}
	return r.Do("POST "+path, form, formType)
}

// requireXML compares a reply with a document in which each * is any text, and returns those texts.
func requireXML(t *testing.T, got *servertest.Reply, status int, want string) []string {
	t.Helper()
	id := got.Want(status).Header.Get("x-amzn-RequestId")
	require.Regexp(t, uuidPattern, id)
	require.Equal(t, "text/xml", got.Header.Get("Content-Type"))
	require.NoError(t, xml.Unmarshal([]byte(got.Body), new(struct{})))
	pattern := strings.NewReplacer(`\*`, `([^<]+)`, "REQUEST", id).Replace("^" + regexp.QuoteMeta(xml.Header+want) + "$")
	require.Regexp(t, pattern, got.Body)
	return regexp.MustCompile(pattern).FindStringSubmatch(got.Body)[1:]
}

func requireXMLError(t *testing.T, want outcome, got *servertest.Reply) {
	t.Helper()
	requireXML(t, got, want.status, "<ErrorResponse"+xmlns+">"+
		el("Error", el("Type", "Sender"), el("Code", want.code), el("Message", "*"), el("Detail"))+el("RequestId", "REQUEST")+"</ErrorResponse>")
}

func el(name string, content ...string) string {
	return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
}

func TestEveryActionInQuery(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"GET", "POST"} {
		t.Run(method, func(t *testing.T) { testEveryActionInQuery(t, newRig(t), method) })
	}
}

func testEveryActionInQuery(t *testing.T, r *rig, method string) {
	q, dead := r.queue("q"), r.create("dead", nil)
	// With no result given, the reply must have no Result element.
	call := func(action, form string, result ...string) []string {
		t.Helper()
		want := el("ResponseMetadata", el("RequestId", "REQUEST"))
		if result != nil {
			want = el(action+"Result", result...) + want
		}
		reply := r.query(method, "/", "Action="+action+"&Version=2012-11-05&QueueUrl="+url.QueryEscape(*q.url)+"&"+form)
		return requireXML(t, reply, 200, "<"+action+"Response"+xmlns+">"+want+"</"+action+"Response>")
	}
	pair := func(name, text string) string { return el("Attribute", el("Name", name), el("Value", text)) }
	qURL := el("QueueUrl", *q.url)

	call("CreateQueue", "QueueName=q&Attribute.1.Name=VisibilityTimeout&Attribute.1.Value=5&Tag.1.Key=a&Tag.1.Value=1", qURL)
	call("GetQueueUrl", "QueueName=q", qURL)
	token := call("ListQueues", "MaxResults=1", el("QueueUrl", *dead.url), el("NextToken", "*"))[0]
	call("ListQueues", "NextToken="+token, qURL)
	call("ListQueues", "QueueNamePrefix=z", "")
	call("SetQueueAttributes", "Attribute.1.Name=RedrivePolicy&Attribute.1.Value="+url.QueryEscape(deadLettersTo("dead", 9)["RedrivePolicy"]))
	call("GetQueueAttributes", "AttributeName.1=VisibilityTimeout&AttributeName.2=QueueArn", pair("QueueArn", *q.arn), pair("VisibilityTimeout", "5"))
	call("TagQueue", "Tag.1.Key=b&Tag.1.Value=x+%3Cy&Tag.2.Key=c&Tag.2.Value=")
	call("UntagQueue", "TagKey.1=c")
	call("ListQueueTags", "", el("Tag", el("Key", "a"), el("Value", "1")), el("Tag", el("Key", "b"), el("Value", "x &lt;y")))
	call("AddPermission", "Label=l&AWSAccountId.1="+account+"&ActionName.1=SendMessage&ActionName.2=DeleteMessage")
	require.Contains(t, q.attributes()["Policy"], `["SQS:SendMessage","SQS:DeleteMessage"]`)
	call("RemovePermission", "Label=l")
	require.NotContains(t, q.attributes(), "Policy")

	digest := el("MD5OfMessageAttributes", "a45daa70926828a2f0a1db3418e6feb4")
	id := call("SendMessage", "MessageBody=a&MessageAttribute.1.Name=k&MessageAttribute.1.Value.DataType=String&MessageAttribute.1.Value.StringValue=x",
		el("MessageId", "*"), el("MD5OfMessageBody", md5Of("a")), digest)[0]
	handle := call("ReceiveMessage", "AttributeName.1=SenderId&MessageSystemAttributeName.1=SentTimestamp&MessageAttributeName.1=All", el("Message",
		el("MessageId", id), el("ReceiptHandle", "*"), el("MD5OfBody", md5Of("a")), el("Body", "a"), pair("SenderId", account), pair("SentTimestamp", millis(0)),
		digest, el("MessageAttribute", el("Name", "k"), el("Value", el("DataType", "String"), el("StringValue", "x")))))[0]
	call("ReceiveMessage", "", "")
	call("ChangeMessageVisibility", "VisibilityTimeout=0&ReceiptHandle="+handle)
	q.holds(1, 0, 0)
	call("DeleteMessage", "ReceiptHandle="+handle)
	q.holds(0, 0, 0)

	batch := func(action, good string, badWith outcome, result ...string) {
		t.Helper()
		call(action, strings.ReplaceAll("#.1.Id=bad&#.2.Id=good&"+good, "#", action+"RequestEntry"),
			el(action+"ResultEntry", el("Id", "good"), strings.Join(result, "")),
			el("BatchResultErrorEntry", el("Id", "bad"), el("SenderFault", "true"), el("Code", badWith.code), el("Message", "*")))
	}
	batch("SendMessageBatch", "#.2.MessageBody=b", missing, el("MessageId", "*"), el("MD5OfMessageBody", md5Of("b")))
	handles := "#.1.ReceiptHandle=x&#.2.ReceiptHandle=" + *q.gives(1, "b")[0].ReceiptHandle
	batch("ChangeMessageVisibilityBatch", handles+"&#.2.VisibilityTimeout=100", badHandle)
	r.pass(99)
	q.holds(0, 1, 0)
	batch("DeleteMessageBatch", handles, badHandle)
	q.holds(0, 0, 0)

	dead.send("1", "2")
	task := call("StartMessageMoveTask", "MaxNumberOfMessagesPerSecond=1&SourceArn="+*dead.arn+"&DestinationArn="+*q.arn, el("TaskHandle", "*"))[0]
	dead.taskReaches("RUNNING", 1)
	moved := el("ApproximateNumberOfMessagesMoved", "1")
	call("ListMessageMoveTasks", "SourceArn="+*dead.arn, el("ListMessageMoveTasksResultEntry",
		el("TaskHandle", task), el("Status", "RUNNING"), el("SourceArn", *dead.arn), el("DestinationArn", *q.arn), el("MaxNumberOfMessagesPerSecond", "1"),
		moved, el("ApproximateNumberOfMessagesToMove", "2"), el("StartedTimestamp", millis(99))))
	call("CancelMessageMoveTask", "TaskHandle="+task, moved)
	call("PurgeQueue", "")
	q.holds(0, 0, 0)

	q = dead
	call("ListDeadLetterSourceQueues", "", qURL)
	call("DeleteQueue", "")
	dead.purge(noQueue)
}

func TestTheQueuesPathNamesIt(t *testing.T) {
	r := newRig(t)
	q, other := r.create("q", nil), r.create("other", nil)
	r.query("GET", "/"+account+"/q", "Action=SendMessage&MessageBody=get").Want(200)
	r.query("POST", "/"+account+"/q/", "Action=SendMessage&MessageBody=post").Want(200)
	r.query("POST", "/"+account+"/q?Action=SendMessage", "MessageBody=named&QueueUrl=other").Want(200)
	q.gives(10, "get", "post")
	other.gives(10, "named")
}

func TestQueryEntriesGoByNumber(t *testing.T) {
	r := newRig(t)
	q, form := r.create("q", nil), "Action=SendMessageBatch"
	for n := 10; n > 0; n-- {
		form += fmt.Sprintf("&#.%[1]d.Id=e%[1]d&#.%[1]d.MessageBody=%[1]d", n)
	}
	form += "&#.2.@.1.Name=b&#.2.@.1.Value.DataType=Binary.x&#.2.@.1.Value.BinaryValue=%2B%2F8%3D&#.2.@.2.Name=a.n&#.2.@.2.Value.DataType=Number&#.2.@.2.Value.StringValue=1" +
		"&#.3.MessageSystemAttribute.1.Name=AWSTraceHeader&#.3.MessageSystemAttribute.1.Value.DataType=String&#.3.MessageSystemAttribute.1.Value.StringValue=t"
	sent := r.query("POST", "/q", strings.NewReplacer("#", "SendMessageBatchRequestEntry", "@", "MessageAttribute").Replace(form)).Want(200)
	got := q.gives(10, numbered("%d", 10)...)
	require.Equal(t, metadata{"b": value("Binary.x", "\xfb\xff"), "a.n": value("Number", "1")}, got[1].MessageAttributes)
	require.Contains(t, sent.Body, *got[1].MD5OfMessageAttributes)
	require.Equal(t, "t", got[2].Attributes["AWSTraceHeader"])
	q.hide(accepted, got[1], 0)
	require.Contains(t, r.query("POST", "/q", "Action=ReceiveMessage&MessageAttributeNames.1=b").Body, el("Value", el("DataType", "Binary.x"), el("BinaryValue", "+/8=")))
}

func TestXMLKeepsEveryCharacter(t *testing.T) {
	r := newRig(t)
	r.create("q", nil)
	const body = " \r\n\t\r<a b=\"c\">&amp;']]>+%;é😀\ufffd\u0085 "
	r.query("POST", "/q", "Action=SendMessage&MessageBody="+url.QueryEscape(body)).Want(200)
	var got struct {
		Message struct{ Body, MD5OfBody string } `xml:"ReceiveMessageResult>Message"`
	}
	require.NoError(t, xml.Unmarshal([]byte(r.query("GET", "/q", "Action=ReceiveMessage").Want(200).Body), &got))
	require.Equal(t, []string{body, md5Of(body)}, []string{got.Message.Body, got.Message.MD5OfBody})
	require.Contains(t, r.query("POST", "/q", "Action=SendMessage&MessageBody="+strings.Repeat("%78", mib)).Want(200).Body, md5Of(xs(mib)))
}

func TestQueryErrors(t *testing.T) {
	r := newRig(t)
	r.create("q", nil).purge(accepted)
	before := r.snapshot()
	const send = "Action=SendMessage&MessageBody=a&"
	for want, forms := range map[outcome][]string{
		badAction:   {"Action=", "Action=Fly", "Action=%3C%00%FF", "Action=listqueues"},
		noQueue:     {send + "QueueUrl=%3Cabsent%00"},
		missing:     {"Action=SendMessage", "Action=SendMessage&MessageBody=", "Action=DeleteMessage", "Action=TagQueue"},
		badContents: {send[:len(send)-1] + "%00", send[:len(send)-1] + "%FF", send[:len(send)-1] + "%ED%A0%80"},
		emptyBatch:  {"Action=SendMessageBatch&Entries=", "Action=DeleteMessageBatch"},
		badHandle:   {"Action=DeleteMessage&ReceiptHandle=x"},
		justPurged:  {"Action=PurgeQueue"},
		invalid: {
			send + "DelaySeconds=x", send + "DelaySeconds=", send + "DelaySeconds=901", send + "MessageBody=b", send + "x=%zz", send + "MessageGroupId=",
			send + "MessageAttribute.x.Name=k", send + "MessageAttribute.1.Name=k",
			send + "MessageAttribute.1.Name=k&MessageAttribute.1.Value.DataType=Binary&MessageAttribute.1.Value.BinaryValue=!",
			"Action=TagQueue&Tag.1.Key=k&Tag.2.Key=k", "Action=TagQueue&Tag.1.Key=a&Tag.01.Key=b",
		},
	} {
		for _, form := range forms {
			requireXMLError(t, want, r.query("POST", "/q", form))
			requireXMLError(t, want, r.query("GET", "/q", form))
		}
	}
	requireXMLError(t, badAction, r.query("POST", "/", ""))
	requireXMLError(t, missing, r.query("POST", "/", send))
	require.Equal(t, before, r.snapshot())
}
