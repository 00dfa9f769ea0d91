package sqs_test

import (
	"fmt"
	"maps"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestDefaultAttributes(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, suffix string) {
		q, now := r.queue("q"+suffix), servertest.Epoch.Unix()
		want := attrs{
			"VisibilityTimeout": "30", "MessageRetentionPeriod": "345600", "MaximumMessageSize": "1048576", "DelaySeconds": "0",
			"ReceiveMessageWaitTimeSeconds": "0", "SqsManagedSseEnabled": "false", "QueueArn": *q.arn,
			"CreatedTimestamp": fmt.Sprint(now), "LastModifiedTimestamp": fmt.Sprint(now),
			"ApproximateNumberOfMessages": "0", "ApproximateNumberOfMessagesNotVisible": "0", "ApproximateNumberOfMessagesDelayed": "0",
		}
		if suffix == "" {
			r.tryCreate(accepted, q.name, nil)
		} else {
			r.tryCreate(accepted, q.name, attrs{"FifoQueue": "true"})
			maps.Copy(want, attrs{"FifoQueue": "true", "ContentBasedDeduplication": "false", "DeduplicationScope": "queue", "FifoThroughputLimit": "perQueue"})
		}
		require.Equal(t, want, q.attributes())
		r.pass(7)
		q.set(accepted, attrs{"DelaySeconds": "1"})
		want["DelaySeconds"], want["LastModifiedTimestamp"] = "1", fmt.Sprint(now+7)
		require.Equal(t, want, q.attributes())

		get := func(names ...types.QueueAttributeName) sqs.GetQueueAttributesInput {
			return sqs.GetQueueAttributesInput{QueueUrl: q.url, AttributeNames: names}
		}
		require.Nil(t, do(r, r.sdk.GetQueueAttributes, get()).Attributes)
		require.Equal(t, attrs{"QueueArn": *q.arn}, do(r, r.sdk.GetQueueAttributes, get("QueueArn", "Policy")).Attributes)
		expect(r, badName, r.sdk.GetQueueAttributes, get("All", "queuearn"))
	})
}

func TestAttributeRangesOnCreateAndSet(t *testing.T) {
	t.Parallel()
	for name, bounds := range map[string][2]int{
		"VisibilityTimeout": {0, 43_200}, "MessageRetentionPeriod": {60, 1_209_600}, "MaximumMessageSize": {1024, mib},
		"DelaySeconds": {0, 900}, "ReceiveMessageWaitTimeSeconds": {0, 20},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			q := r.create("q", nil)
			for _, bad := range []string{strconv.Itoa(bounds[0] - 1), strconv.Itoa(bounds[1] + 1), "", "ten", "1.5", "99999999999999999999"} {
				r.tryCreate(badValue, "new", attrs{name: bad})
				q.set(badValue, attrs{"VisibilityTimeout": "7", name: bad})
			}
			for _, bound := range bounds {
				given := attrs{name: strconv.Itoa(bound)}
				require.Subset(t, r.create(given[name], given).attributes(), given)
				q.set(accepted, given)
				require.Subset(t, q.attributes(), given)
			}
		})
	}
}

func TestAttributesOutOfPlace(t *testing.T) {
	r := newRig(t)
	q, fifo := r.create("q", nil), r.create("q.fifo", nil)
	q.set(missing, attrs{})
	for name, text := range (attrs{
		"Unknown": "1", "All": "1", "QueueArn": "arn", "CreatedTimestamp": "1", "ApproximateNumberOfMessages": "1",
		"FifoQueue": "false", "ContentBasedDeduplication": "true", "DeduplicationScope": "queue", "FifoThroughputLimit": "perQueue",
	}) {
		q.set(badName, attrs{name: text, "DelaySeconds": "1"})
		r.tryCreate(badName, "new", attrs{name: text})
	}
	for name, text := range (attrs{"FifoQueue": "false", "ContentBasedDeduplication": "yes", "DeduplicationScope": "group", "FifoThroughputLimit": "perMessageGroupId", "SqsManagedSseEnabled": "1"}) {
		fifo.set(badValue, attrs{name: text})
	}
	highThroughput := attrs{"DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId", "FifoQueue": "true"}
	fifo.set(accepted, highThroughput)
	require.Subset(t, fifo.attributes(), highThroughput)
	fifo.set(badValue, attrs{"DeduplicationScope": "queue"})
}

func TestRetentionAppliesToStoredMessages(t *testing.T) {
	r := newRig(t)
	q := r.create("q", attrs{"VisibilityTimeout": "600"})
	q.send("in flight", "waiting")
	q.sendWith(sending{MessageBody: new("delayed"), DelaySeconds: 900})
	q.gives(1, "in flight")
	r.pass(59)
	q.set(accepted, attrs{"MessageRetentionPeriod": "60"})
	q.send("young")
	q.holds(2, 1, 1)
	r.pass(1)
	q.holds(1, 0, 1)
	q.gives(10, "young")
	// A message's retention starts when its delay ends.
	r.pass(899)
	q.holds(1, 0, 0)
	r.pass(1)
	q.holds(0, 0, 0)
}
