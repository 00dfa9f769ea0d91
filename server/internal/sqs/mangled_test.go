package sqs_test

import (
	"encoding/json"
	"encoding/xml"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

var (
	tokenPattern = regexp.MustCompile(`"(\\.|[^"\\])*"|[\w%-]+|.`)
	oddTokens    = []string{
		"", "null", "true", "0", "-1", "1e999", "9223372036854775807", `""`, `"\ud800"`, "\"\xff\"", `"\u0000"`, "[]", "{}", "[null]", `{"":null}`,
		`"q.fifo"`, "%00", "%FF", "%", ".", "..", "&", "=", ".1", "<", xs(300), `"` + xs(300) + `"`,
	}
)

// mangle replaces one or two tokens, with odd ones or with others of the text.
func mangle(random *rand.Rand, text string) string {
	tokens := tokenPattern.FindAllString(text, -1)
	for range 1 + random.IntN(2) {
		from := [][]string{oddTokens, oddTokens, tokens}[random.IntN(3)]
		tokens[random.IntN(len(tokens))] = from[random.IntN(len(from))]
	}
	return strings.Join(tokens, "")
}

func TestMangledInputIsNeverTheServersFault(t *testing.T) {
	r := newRig(t)
	r.create("dead", nil)
	r.create("q.fifo", nil)
	q := r.create("q", deadLettersTo("dead", 1))
	q.send("a")
	handle, random := *q.gives(1, "a")[0].ReceiptHandle, rand.New(rand.NewPCG(1, 2))
	statuses := map[int]int{}
	check := func(reply *servertest.Reply, input string, parse func([]byte, any) error) {
		require.Less(t, reply.Status, 500, "%q: %s", input, reply.Body)
		require.NoError(t, parse([]byte(reply.Body), new(struct{})), "%q", input)
		statuses[reply.Status]++
	}
	for _, seed := range [][3]string{
		{"CreateQueue", `{"QueueName":"new","Attributes":{"DelaySeconds":"1"},"tags":{"k":"v"}}`, "QueueName=new&Attribute.1.Name=DelaySeconds&Attribute.1.Value=1&Tag.1.Key=k"},
		{"ListQueues", `{"QueueNamePrefix":"q","MaxResults":1,"NextToken":"YWZ0ZXIgcQ"}`, "QueueNamePrefix=q&MaxResults=1&NextToken=YWZ0ZXIgcQ"},
		{"SendMessageBatch", `{"QueueUrl":"q","Entries":[{"Id":"a","MessageBody":"b","DelaySeconds":0,"MessageGroupId":"g","MessageAttributes":{"k":{"DataType":"Binary","BinaryValue":"AA=="}}}]}`,
			strings.ReplaceAll("#.Id=a&#.MessageBody=b&#.MessageAttribute.1.Name=k&#.MessageAttribute.1.Value.DataType=Number&#.MessageAttribute.1.Value.StringValue=1", "#", "SendMessageBatchRequestEntry.1")},
		{"ReceiveMessage", `{"QueueUrl":"q","VisibilityTimeout":0,"MessageAttributeNames":["All"],"ReceiveRequestAttemptId":"a"}`, "MaxNumberOfMessages=2&AttributeName.1=All"},
		{"ChangeMessageVisibilityBatch", `{"QueueUrl":"q","Entries":[{"Id":"a","ReceiptHandle":"` + handle + `","VisibilityTimeout":1}]}`,
			strings.ReplaceAll("#.Id=a&#.ReceiptHandle="+handle, "#", "ChangeMessageVisibilityBatchRequestEntry.1")},
		{"AddPermission", `{"QueueUrl":"q","Label":"l","AWSAccountIds":["` + account + `"],"Actions":["*"]}`, "Label=l&AWSAccountId.1=" + account + "&ActionName.1=SendMessage"},
		{"StartMessageMoveTask", `{"SourceArn":"` + arnPrefix + `dead","DestinationArn":"` + *q.arn + `","MaxNumberOfMessagesPerSecond":1}`, "SourceArn=" + arnPrefix + "dead"},
		{"CancelMessageMoveTask", `{"TaskHandle":"dGFzayBxIDE"}`, "TaskHandle=dGFzayBxIDE"},
	} {
		for range 100 {
			body, form := mangle(random, seed[1]), mangle(random, "Action="+seed[0]+"&"+seed[2])
			check(r.json(seed[0], body), body, json.Unmarshal)
			check(r.query("POST", "/q", form), form, xml.Unmarshal)
		}
	}
	for _, seed := range [][2]string{
		{"Policy", `{"Id":1,"Statement":[{"Sid":"s","Effect":"Allow","Principal":{"AWS":["a"]},"Action":"b","Condition":{"c":{"d":1}}}]}`},
		{"RedrivePolicy", deadLettersTo("dead", 1)["RedrivePolicy"]},
		{"RedriveAllowPolicy", `{"redrivePermission":"byQueue","sourceQueueArns":["a"]}`},
	} {
		for range 100 {
			policy := mangle(random, seed[1])
			check(r.query("POST", "/q", "Action=SetQueueAttributes&Attribute.1.Name="+seed[0]+"&Attribute.1.Value="+url.QueryEscape(policy)), policy, xml.Unmarshal)
			check(r.query("POST", "/q", "Action=AddPermission&Label=l&ActionName.1=*&AWSAccountId.1="+account), policy, xml.Unmarshal)
		}
	}
	require.Greater(t, min(statuses[200], statuses[400]), 100, "the inputs must be neither all good nor all bad")
}
