package sqs_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const acceptJSON = "Accept: application/json"

// Perl's Amazon::SQS::Simple sends both.
func TestAFormWithATargetHeaderIsQuery(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	for _, target := range []string{"X-Amz-Target: AmazonSQSv20121105.", "X-Amz-Target: AmazonSQS."} {
		listed := r.Do("POST /", "Action=ListQueues&Version=2012-11-05", target+"ListQueues", formType)
		require.Contains(t, listed.Want(200).Body, el("ListQueuesResult", el("QueueUrl", *q.url)))
		requireXMLError(t, missing, r.Do("POST /"+account+"/q", "Action=SendMessage", target+"SendMessage", formType))
	}
}

// curl calls any body a form unless it is told otherwise.
func TestJSONThatIsLabelledAFormIsStillJSON(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	for _, body := range []string{"", "{}", ` {"QueueNamePrefix":"q"}`} {
		r.Do("POST /", body, "X-Amz-Target: AmazonSQS.ListQueues", formType).Want(200).Has("QueueUrls.0", `"`+*q.url+`"`)
	}
}

// Early JavaScript v3 SDKs undo only the named entities.
func TestXMLHasANumericEntityOnlyForACarriageReturn(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	const sent, written = "{\"to\": 'ann'}\t<&#34;>\r\n", "{&quot;to&quot;: &apos;ann&apos;}\t&lt;&amp;#34;&gt;&#xD;\n"
	q.sendWith(sending{MessageBody: new(sent), MessageAttributes: metadata{"k": value("String", sent)}})
	received := r.query("POST", "/q", "Action=ReceiveMessage&MessageAttributeName.1=All").Want(200).Body
	require.Contains(t, received, el("Body", written))
	require.Contains(t, received, el("StringValue", written))

	// A long reply is written in pieces, which end within entities.
	q.send(strings.Repeat(sent, 5000))
	require.Contains(t, r.query("POST", "/q", "Action=ReceiveMessage").Body, el("Body", strings.Repeat(written, 5000)))

	r.query("POST", "/q", "Action=TagQueue&Tag.1.Key=k&Tag.1.Value="+url.QueryEscape(sent)).Want(200)
	require.Contains(t, r.query("POST", "/q", "Action=ListQueueTags").Body, el("Value", written))
	require.Contains(t, r.query("POST", "/", "Action=Fly").Want(400).Body, "&quot;Fly&quot;")
}

func TestQueryAnswersInJSONWhenAsked(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	path := "/" + account + "/q"

	got := r.Do("GET "+path+"?Action=GetQueueAttributes&AttributeName.1=QueueArn", "", acceptJSON).Want(200)
	require.Equal(t, "application/json", got.Header.Get("Content-Type"))
	got.Has("", `{"GetQueueAttributesResponse":{
		"GetQueueAttributesResult":{"Attribute":[{"Name":"QueueArn","Value":"`+*q.arn+`"}]},
		"ResponseMetadata":{"RequestId":"`+got.Header.Get("x-amzn-RequestId")+`"}}}`)

	r.Do("POST /", "Action=ListQueues", formType, acceptJSON).Has("ListQueuesResponse.ListQueuesResult", `{"QueueUrl":["`+*q.url+`"]}`)
	r.Do("POST /", "Action=GetQueueUrl&QueueName=q", formType, acceptJSON).Has("GetQueueUrlResponse.GetQueueUrlResult", `{"QueueUrl":"`+*q.url+`"}`)
	r.Do("POST "+path, "Action=ReceiveMessage", formType, acceptJSON).Has("ReceiveMessageResponse.ReceiveMessageResult", `{}`)

	const body = " \"a\"\r\n<b> "
	q.send(body)
	got = r.Do("POST "+path, "Action=ReceiveMessage", formType, acceptJSON)
	require.Equal(t, body, got.Text("ReceiveMessageResponse.ReceiveMessageResult.Message.0.Body"))

	got = r.Do("POST "+path, "Action=DeleteMessageBatch&DeleteMessageBatchRequestEntry.1.Id=a", formType, acceptJSON)
	got.Has("DeleteMessageBatchResponse.DeleteMessageBatchResult.BatchResultErrorEntry.0.Code", `"MissingParameter"`)

	got = r.Do("POST "+path, "Action=Fly", formType, acceptJSON).Want(400)
	got.Has("ErrorResponse.Error.Code", `"InvalidAction"`).Has("ErrorResponse.Error.Type", `"Sender"`)
	require.Contains(t, got.Text("ErrorResponse.Error.Message"), "Fly")

	// HTTP libraries send such lists unasked, for clients that read XML.
	for _, accept := range []string{"Accept: */*", "Accept: application/json, text/plain, */*"} {
		require.Equal(t, "text/xml", r.Do("POST /", "Action=ListQueues", formType, accept).Header.Get("Content-Type"))
	}
}

func TestAQueuesPathTakesOnlyActionsOnAQueue(t *testing.T) {
	r := newRig(t)
	r.create("q", nil)
	before := r.snapshot()
	for _, path := range []string{"/" + account + "/q", "/" + account + "/q/", "/queue/q"} {
		for _, method := range []string{"GET", "POST"} {
			requireXMLError(t, badAction, r.query(method, path, "Action=ListQueues"))
			requireXMLError(t, badAction, r.query(method, path, "Action=CreateQueue&QueueName=new"))
			r.query(method, path, "Action=GetQueueUrl&QueueName=q").Want(200)
		}
		requireXML(t, r.Do("GET "+path, ""), 404, "<UnknownOperationException/>")
		requireXML(t, r.Do("GET "+path+"?Version=2012-11-05", "", acceptJSON), 404, "<UnknownOperationException/>")
	}
	require.Equal(t, before, r.snapshot())
	// An endpoint may have a path of its own.
	r.query("POST", "/sqs", "Action=ListQueues").Want(200)
}
