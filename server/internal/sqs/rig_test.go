package sqs_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	m.Run()
}

const (
	account     = "000000000000"
	arnPrefix   = "arn:aws:sqs:us-east-1:" + account + ":"
	uuidPattern = `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`
	mib         = 1 << 20
	// patience turns an answer that never comes into a failure.
	patience = 20 * time.Second
)

// outcome is the status, shape and code of an error.
type outcome struct {
	status      int
	shape, code string
}

func plain(status int, shape string) outcome { return outcome{status, shape, shape} }
func legacy(status int, shape string) outcome {
	return outcome{status, shape, "AWS.SimpleQueueService." + shape}
}

var (
	accepted    = outcome{}
	invalid     = outcome{400, "InvalidParameterValueException", "InvalidParameterValue"}
	missing     = outcome{400, "MissingRequiredParameterException", "MissingParameter"}
	noQueue     = outcome{400, "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"}
	nameExists  = outcome{400, "QueueNameExists", "QueueAlreadyExists"}
	justDeleted = legacy(400, "QueueDeletedRecently")
	justPurged  = legacy(403, "PurgeQueueInProgress")
	emptyBatch  = legacy(400, "EmptyBatchRequest")
	badAction   = plain(400, "InvalidAction")
	badName     = plain(400, "InvalidAttributeName")
	badValue    = plain(400, "InvalidAttributeValue")
	badContents = plain(400, "InvalidMessageContents")
	overLimit   = plain(403, "OverLimit")
	unavailable = plain(503, "ServiceUnavailable")
	badHandle   = plain(404, "ReceiptHandleIsInvalid")
	noResource  = plain(404, "ResourceNotFoundException")
)

type (
	attrs    = map[string]string
	message  = types.Message
	sending  = sqs.SendMessageInput
	asking   = sqs.ReceiveMessageInput
	metadata = map[string]types.MessageAttributeValue
)

// shapeKeeper copies an error's shape into a header, as the SDK hides the
// shapes that an action does not declare.
type shapeKeeper struct{ *http.Transport }

func (k shapeKeeper) RoundTrip(request *http.Request) (*http.Response, error) {
	// The SDK closes its request's body as soon as a reply begins. If the transport
	// has yet to see the body's end, it then closes the connection under the reply.
	sent, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(sent))
	response, err := k.Transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var members attrs
	if err := json.Unmarshal(body, &members); err != nil {
		return nil, err
	}
	response.Header.Set("Shape", strings.TrimPrefix(members["__type"], "com.amazonaws.sqs#"))
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// rig is a server and an SDK client of it.
type rig struct {
	*servertest.Server
	t    *testing.T
	sdk  *sqs.Client
	http *http.Client
	pool *http.Transport
}

func newRig(t *testing.T) *rig { return newRigWith(t, servertest.Options{}) }

func newRigWith(t *testing.T, options servertest.Options) *rig {
	t.Parallel()
	r := &rig{Server: servertest.Start(t, options), t: t, pool: &http.Transport{}}
	t.Cleanup(r.pool.CloseIdleConnections)
	r.http = &http.Client{Transport: shapeKeeper{r.pool}, Timeout: patience}
	r.sdk = sqs.New(sqs.Options{
		BaseEndpoint: &r.URL, Region: "us-east-1", Retryer: aws.NopRetryer{}, HTTPClient: r.http,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
	})
	return r
}

type action[In, Out any] = func(context.Context, *In, ...func(*sqs.Options)) (*Out, error)

// do makes a call that must succeed.
func do[In, Out any](r *rig, act action[In, Out], in In) *Out {
	r.t.Helper()
	out, err := act(r.t.Context(), &in)
	require.NoError(r.t, err, describe(in))
	return out
}

// expect makes a call that must have the outcome and, if refused, change nothing.
func expect[In, Out any](r *rig, want outcome, act action[In, Out], in In) {
	r.t.Helper()
	if want == accepted {
		do(r, act, in)
		return
	}
	before := r.snapshot()
	_, err := act(r.t.Context(), &in)
	require.Equal(r.t, want, outcomeOf(r.t, err, describe(in)), "%v: %v", describe(in), err)
	require.Equal(r.t, before, r.snapshot(), "a refused call changed something: %v", describe(in))
}

func outcomeOf(t *testing.T, err error, about any) outcome {
	t.Helper()
	var response *awshttp.ResponseError
	var refusal smithy.APIError
	require.ErrorAs(t, err, &response, about)
	require.ErrorAs(t, err, &refusal, about)
	require.NotEmpty(t, refusal.ErrorMessage())
	require.Regexp(t, uuidPattern, response.ServiceRequestID())
	party := "Sender"
	if response.HTTPStatusCode() >= 500 {
		party = "Receiver"
	}
	require.Equal(t, refusal.ErrorCode()+";"+party, response.Response.Header.Get("x-amzn-query-error"))
	return outcome{response.HTTPStatusCode(), response.Response.Header.Get("Shape"), refusal.ErrorCode()}
}

// description is formatted only if a check fails, as inputs can be large.
type description struct{ input any }

func describe(input any) description { return description{input} }

func (d description) String() string {
	text, _ := json.Marshal(d.input) // It is only for a failure's message.
	return fmt.Sprintf("%T%.700s", d.input, text)
}

func (r *rig) spool() *engine.Spool {
	spool, err := r.Node.Spool(engine.DefaultSpool)
	require.NoError(r.t, err)
	return spool
}

// snapshot is every queue's settings, properties, counts, tasks and messages.
func (r *rig) snapshot() (all []any) {
	queues, _, err := r.spool().Queues(r.t.Context(), engine.QueueQuery{Limit: 1000})
	require.NoError(r.t, err)
	for _, q := range queues {
		tasks, err := r.spool().Redrives(r.t.Context(), q.Name)
		require.NoError(r.t, err)
		all = append(all, q, tasks, r.native("GET /queues/"+q.Name+"/messages?handle=true", "").Want(200).Body)
	}
	return all
}

func (r *rig) native(line, body string, headers ...string) *servertest.Reply {
	r.t.Helper()
	return r.Do(strings.Replace(line, " ", " /v1/spools/default", 1), body, headers...)
}

func (r *rig) pass(seconds int) { r.Clock.Advance(time.Duration(seconds) * time.Second) }

// queue is one of a rig's.
type queue struct {
	*rig
	name     string
	url, arn *string
}

func (r *rig) queue(name string) queue {
	return queue{r, name, new(r.URL + "/" + account + "/" + name), new(arnPrefix + name)}
}

// create makes a queue. A FIFO one deduplicates by content unless told otherwise.
func (r *rig) create(name string, given attrs) queue {
	r.t.Helper()
	all := attrs{}
	if strings.HasSuffix(name, ".fifo") {
		all = attrs{"FifoQueue": "true", "ContentBasedDeduplication": "true"}
	}
	maps.Copy(all, given)
	q := r.queue(name)
	require.Equal(r.t, q.url, do(r, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: &name, Attributes: all}).QueueUrl)
	return q
}

func (q queue) attributes() attrs {
	q.t.Helper()
	return do(q.rig, q.sdk.GetQueueAttributes, sqs.GetQueueAttributesInput{QueueUrl: q.url, AttributeNames: []types.QueueAttributeName{"All"}}).Attributes
}

func (q queue) set(want outcome, given attrs) {
	q.t.Helper()
	expect(q.rig, want, q.sdk.SetQueueAttributes, sqs.SetQueueAttributesInput{QueueUrl: q.url, Attributes: given})
}

func (q queue) tags() attrs {
	q.t.Helper()
	return do(q.rig, q.sdk.ListQueueTags, sqs.ListQueueTagsInput{QueueUrl: q.url}).Tags
}

func (q queue) holds(waiting, inFlight, delayed int) {
	q.t.Helper()
	const count = "ApproximateNumberOfMessages"
	got := q.attributes()
	require.Equal(q.t, fmt.Sprint(waiting, inFlight, delayed), got[count]+" "+got[count+"NotVisible"]+" "+got[count+"Delayed"], "waiting, in flight and delayed in "+q.name)
}

func (q queue) purge(want outcome) {
	q.t.Helper()
	expect(q.rig, want, q.sdk.PurgeQueue, sqs.PurgeQueueInput{QueueUrl: q.url})
}

func (q queue) drop() {
	q.t.Helper()
	do(q.rig, q.sdk.DeleteQueue, sqs.DeleteQueueInput{QueueUrl: q.url})
}

func (q queue) sendWith(in sending) *sqs.SendMessageOutput {
	q.t.Helper()
	in.QueueUrl = q.url
	return do(q.rig, q.sdk.SendMessage, in)
}

// send puts each body in the group that its first letter names, if the queue is FIFO.
func (q queue) send(bodies ...string) (last *sqs.SendMessageOutput) {
	q.t.Helper()
	for _, body := range bodies {
		in := sending{MessageBody: &body}
		if strings.HasSuffix(q.name, ".fifo") {
			in.MessageGroupId = new(body[:1])
		}
		last = q.sendWith(in)
	}
	return last
}

// everything is a receive that asks for all attributes.
func (q queue) everything(in asking) asking {
	in.QueueUrl, in.MessageAttributeNames, in.MessageSystemAttributeNames = q.url, []string{"All"}, []types.MessageSystemAttributeName{"All"}
	return in
}

func (q queue) receive(in asking) []message {
	q.t.Helper()
	return do(q.rig, q.sdk.ReceiveMessage, q.everything(in)).Messages
}

// gives receives up to limit messages, which must have the bodies.
func (q queue) gives(limit int32, want ...string) []message {
	q.t.Helper()
	got := q.receive(asking{MaxNumberOfMessages: limit})
	require.Equal(q.t, want, bodies(got), "from "+q.name)
	return got
}

func (q queue) delete(want outcome, m message) {
	q.t.Helper()
	expect(q.rig, want, q.sdk.DeleteMessage, sqs.DeleteMessageInput{QueueUrl: q.url, ReceiptHandle: m.ReceiptHandle})
}

func (q queue) hide(want outcome, m message, seconds int32) {
	q.t.Helper()
	expect(q.rig, want, q.sdk.ChangeMessageVisibility, sqs.ChangeMessageVisibilityInput{QueueUrl: q.url, ReceiptHandle: m.ReceiptHandle, VisibilityTimeout: seconds})
}

func bodies(messages []message) (all []string) {
	for _, m := range messages {
		all = append(all, *m.Body)
	}
	return all
}

func xs(count int) string { return strings.Repeat("x", count) }

// numbered fills in a format with 1 to count.
func numbered(format string, count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf(format, i+1))
	}
	return all
}

// millis is a timestamp some seconds after the clock's start.
func millis(seconds int64) string {
	return strconv.FormatInt(servertest.Epoch.UnixMilli()+1000*seconds, 10)
}

func value(dataType, text string) types.MessageAttributeValue {
	if strings.HasPrefix(dataType, "Binary") {
		return types.MessageAttributeValue{DataType: &dataType, BinaryValue: []byte(text)}
	}
	return types.MessageAttributeValue{DataType: &dataType, StringValue: &text}
}

func trace(name, dataType, text string) map[string]types.MessageSystemAttributeValue {
	return map[string]types.MessageSystemAttributeValue{name: {DataType: &dataType, StringValue: &text}}
}

func deadLettersTo(name string, receives any) attrs {
	return attrs{"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":"%s%s","maxReceiveCount":%v}`, arnPrefix, name, receives)}
}

// eachKind runs a test for the name suffix of each kind of queue.
func eachKind(t *testing.T, test func(t *testing.T, r *rig, suffix string)) {
	t.Parallel()
	for kind, suffix := range (attrs{"standard": "", "FIFO": ".fifo"}) {
		t.Run(kind, func(t *testing.T) { test(t, newRig(t), suffix) })
	}
}
