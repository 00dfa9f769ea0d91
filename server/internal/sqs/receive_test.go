package sqs_test

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestReceiveRanges(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	q.send(numbered("%d", 14)...)
	for _, in := range []asking{
		{MaxNumberOfMessages: -1}, {MaxNumberOfMessages: 11}, {WaitTimeSeconds: -1}, {WaitTimeSeconds: 21}, {VisibilityTimeout: -1}, {VisibilityTimeout: 43_201},
	} {
		expect(r, invalid, r.sdk.ReceiveMessage, q.everything(in))
	}
	r.refusesJSON(invalid, "ReceiveMessage", `{"QueueUrl":"q","MaxNumberOfMessages":0}`)
	q.gives(10, numbered("%d", 10)...)
	require.Equal(t, []string{"11"}, bodies(q.receive(asking{WaitTimeSeconds: 20, VisibilityTimeout: 43_200})))

	q.set(accepted, attrs{"ReceiveMessageWaitTimeSeconds": "20"})
	const zeros = `{"QueueUrl":"q","MaxNumberOfMessages":10,"VisibilityTimeout":0,"WaitTimeSeconds":0}`
	require.Len(t, r.json("ReceiveMessage", zeros).JSON("Messages"), 3)
	q.gives(10, "12", "13", "14")
	r.json("ReceiveMessage", zeros).Has("", "{}")
	r.pass(43_199)
	q.holds(13, 1, 0)
	r.pass(1)
	q.holds(14, 0, 0)
}

func TestAReceiveCarriesTenOfTheLargestMessages(t *testing.T) {
	r := newRig(t)
	r.create("q", nil)
	_, err := r.spool().Send(t.Context(), "q", slices.Repeat([]engine.Message{{Payload: []byte(xs(mib))}}, 10)...)
	require.NoError(t, err)
	require.Greater(t, len(r.json("ReceiveMessage", `{"QueueUrl":"q","MaxNumberOfMessages":10}`).Want(200).Body), 10*mib)
	r.queue("q").holds(0, 10, 0)
}

func TestSystemAttributes(t *testing.T) {
	r := newRig(t)
	q := r.create("q", attrs{"VisibilityTimeout": "0"})
	sent := q.sendWith(sending{MessageBody: new("a"), MessageGroupId: new("tenant"), MessageSystemAttributes: trace("AWSTraceHeader", "String", "Root=1")})
	for count := 1; count <= 2; count++ {
		r.pass(5)
		m := q.gives(10, "a")[0]
		require.Equal(t, sent.MessageId, m.MessageId)
		require.Equal(t, attrs{
			"SenderId": account, "SentTimestamp": millis(0), "ApproximateFirstReceiveTimestamp": millis(5),
			"ApproximateReceiveCount": strconv.Itoa(count), "MessageGroupId": "tenant", "AWSTraceHeader": "Root=1",
		}, m.Attributes)
	}
	require.Nil(t, do(r, r.sdk.ReceiveMessage, asking{QueueUrl: q.url}).Messages[0].Attributes)
	r.json("ReceiveMessage", `{"QueueUrl":"q","AttributeNames":["SenderId"],"MessageSystemAttributeNames":["MessageGroupId","SequenceNumber"]}`).
		Has("Messages.0.Attributes", `{"SenderId":"`+account+`","MessageGroupId":"tenant"}`)

	q.purge(accepted)
	r.json("SendMessage", `{"QueueUrl":"q","MessageBody":"b"}`, "X-Amzn-Trace-Id: Root=2").Want(200).Has("MD5OfMessageSystemAttributes", "null")
	require.Equal(t, "Root=2", q.gives(1, "b")[0].Attributes["AWSTraceHeader"])
}

func TestChoosingMessageAttributes(t *testing.T) {
	r := newRig(t)
	q, x := r.create("q", attrs{"VisibilityTimeout": "0"}), value("String", "x")
	q.sendWith(sending{MessageBody: new("a"), MessageAttributes: metadata{"k": x, "pre.a": x, "prefix": x}})
	ask := func(names ...string) types.Message {
		return do(r, r.sdk.ReceiveMessage, asking{QueueUrl: q.url, MessageAttributeNames: names}).Messages[0]
	}
	all := []string{"k", "pre.a", "prefix"}
	for pattern, want := range map[string][]string{"All": all, ".*": all, "*": all, "pre.*": all[1:], "k": all[:1], "pre": nil, "K": nil} {
		require.Equal(t, want, slices.Sorted(maps.Keys(ask(pattern, "absent").MessageAttributes)), pattern)
	}
	require.Equal(t, "a45daa70926828a2f0a1db3418e6feb4", *ask("k").MD5OfMessageAttributes)
	require.Nil(t, ask().MD5OfMessageAttributes)
	require.Nil(t, ask().MessageAttributes)
}

func TestReceiptHandlesThatAreNotTheQueues(t *testing.T) {
	r := newRig(t)
	q, other := r.create("q", nil), r.create("other", nil)
	q.send("a")
	other.send("b")
	require.Regexp(t, `^[A-Za-z0-9._~-]+$`, *q.gives(1, "a")[0].ReceiptHandle)
	for handle, want := range map[string]outcome{"nonsense": badHandle, "": missing, *other.gives(1, "b")[0].ReceiptHandle: badHandle} {
		q.delete(want, message{ReceiptHandle: &handle})
		q.hide(want, message{ReceiptHandle: &handle}, 10)
	}
}

func TestChangingVisibility(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	q.send("a")
	m := q.gives(1, "a")[0]
	q.hide(invalid, m, -1)
	q.hide(invalid, m, 43_201)
	r.refusesJSON(missing, "ChangeMessageVisibility", `{"QueueUrl":"q","ReceiptHandle":"`+*m.ReceiptHandle+`"}`)
	q.hide(accepted, m, 43_200)
	r.pass(100)
	q.hide(invalid, m, 43_101)
	q.hide(accepted, m, 43_100)
	q.hide(accepted, m, 50)
	r.pass(49)
	q.gives(1)
	r.pass(1)
	require.NotEqual(t, m.ReceiptHandle, q.gives(1, "a")[0].ReceiptHandle)
	r.pass(30)
	q.hide(accepted, q.gives(1, "a")[0], 0)
	q.gives(1, "a")
}

// park returns once a poll is waiting for the given time.
func (q queue) park(in asking, seconds time.Duration) (answer func(want outcome, bodies ...string)) {
	var out *sqs.ReceiveMessageOutput
	done := make(chan error, 1)
	go func() {
		var err error
		out, err = q.sdk.ReceiveMessage(q.t.Context(), new(q.everything(in)))
		done <- err
	}()
	q.Clock.AwaitTimers(1, seconds*time.Second)
	return func(want outcome, wantBodies ...string) {
		q.t.Helper()
		if err := <-done; want != accepted {
			require.Equal(q.t, want, outcomeOf(q.t, err, "a poll"))
		} else {
			require.NoError(q.t, err)
			require.Equal(q.t, wantBodies, bodies(out.Messages))
		}
	}
}

var longPoll = asking{WaitTimeSeconds: 20, MaxNumberOfMessages: 10}

func TestALongPollEnds(t *testing.T) {
	r := newRig(t)
	q := r.create("q", attrs{"ReceiveMessageWaitTimeSeconds": "7"})
	answer := q.park(asking{}, 7)
	r.pass(7)
	answer(accepted)

	answer = q.park(longPoll, 20)
	r.pass(19)
	q.send("in time")
	answer(accepted, "in time")

	gone := r.Dial().Send(servertest.Head("GET /q?Action=ReceiveMessage"))
	r.Clock.AwaitTimers(1, 7*time.Second)
	require.NoError(t, gone.Close())
	q.send("not for a client that has gone")
	require.Equal(t, "1", q.gives(1, "not for a client that has gone")[0].Attributes["ApproximateReceiveCount"])

	answer = q.park(longPoll, 20)
	q.drop()
	answer(noQueue)
}

func TestRacingReceiversShareNoMessage(t *testing.T) {
	r := newRig(t)
	q, sent := r.create("q", nil), numbered("%d", 80)
	q.load(sent)
	var workers sync.WaitGroup
	outs, errs := make([]*sqs.ReceiveMessageOutput, 8), make([]error, 8)
	for i := range outs {
		workers.Go(func() {
			outs[i], errs[i] = r.sdk.ReceiveMessage(t.Context(), &asking{QueueUrl: q.url, MaxNumberOfMessages: 10})
		})
	}
	workers.Wait()
	var got []string
	for i, out := range outs {
		require.NoError(t, errs[i])
		got = append(got, bodies(out.Messages)...)
	}
	require.ElementsMatch(t, sent, got)
}
