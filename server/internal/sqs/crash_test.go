package sqs_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

// eachRecovery runs a test with a crash that recovers from the log, and one from a checkpoint.
func eachRecovery(t *testing.T, test func(t *testing.T, r *rig, crash func())) {
	t.Parallel()
	for _, source := range []string{"log", "checkpoint"} {
		t.Run(source, func(t *testing.T) {
			r := newRig(t)
			test(t, r, func() {
				if source == "checkpoint" {
					require.NoError(t, r.spool().Checkpoint(t.Context()))
				}
				r.pool.CloseIdleConnections()
				r.Crash()
			})
		})
	}
}

func TestQueuesSurviveACrash(t *testing.T) {
	eachRecovery(t, func(t *testing.T, r *rig, crash func()) {
		dead := r.create("dead.fifo", attrs{"RedriveAllowPolicy": `{"redrivePermission":"allowAll"}`})
		q := r.create("q.fifo", attrs{
			"VisibilityTimeout": "0", "MessageRetentionPeriod": "61", "MaximumMessageSize": "2000", "DelaySeconds": "3", "ReceiveMessageWaitTimeSeconds": "4",
			"DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId",
		})
		r.pass(5)
		q.set(accepted, deadLettersTo(dead.name, 7))
		q.permit(accepted, "label", []string{account}, "*")
		do(r, r.sdk.TagQueue, sqs.TagQueueInput{QueueUrl: q.url, Tags: attrs{"k": "v", "empty": ""}})
		q.send("purged")
		q.purge(accepted)
		r.create("deleted", nil).drop()
		r.pass(59)
		before := []attrs{q.attributes(), q.tags(), dead.attributes()}

		crash()
		require.Equal(t, before, []attrs{q.attributes(), q.tags(), dead.attributes()})
		require.Equal(t, []string{*q.url}, do(r, r.sdk.ListDeadLetterSourceQueues, sqs.ListDeadLetterSourceQueuesInput{QueueUrl: dead.url}).QueueUrls)
		q.purge(justPurged)
		r.tryCreate(justDeleted, "deleted", nil)
		r.pass(1)
		q.purge(accepted)
		r.create("deleted", nil)
	})
}

func TestMessagesSurviveACrash(t *testing.T) {
	eachRecovery(t, func(t *testing.T, r *rig, crash func()) {
		dead := r.create("dead", nil)
		q := r.create("q", deadLettersTo("dead", 1))
		q.kill("dead letter")
		dead.set(accepted, deadLettersTo("q", 1))
		q.sendWith(sending{
			MessageBody: new("rich"), MessageGroupId: new("g"),
			MessageAttributes: metadata{"k": value("Binary", "\xff")}, MessageSystemAttributes: trace("AWSTraceHeader", "String", "t"),
		})
		q.send("deleted before", "deleted after", "extended")
		q.sendWith(sending{MessageBody: new("delayed"), DelaySeconds: 31})
		got := q.gives(10, "rich", "deleted before", "deleted after", "extended")
		q.delete(accepted, got[1])
		q.hide(accepted, got[3], 100)
		r.pass(29)

		crash()
		q.holds(0, 3, 1)
		require.Subset(t, dead.gives(10, "dead letter")[0].Attributes, attrs{"ApproximateReceiveCount": "2", "DeadLetterQueueSourceArn": *q.arn})
		q.delete(accepted, got[2])
		q.hide(invalid, got[3], 43_200-28)
		r.pass(1)
		q.gives(10)
		q.holds(0, 1, 1)
		rich := dead.gives(10, "rich")[0]
		got[0].ReceiptHandle, got[0].Attributes["ApproximateReceiveCount"], got[0].Attributes["DeadLetterQueueSourceArn"] = rich.ReceiptHandle, "2", *q.arn
		require.Equal(t, got[0], rich)
		r.pass(1)
		q.gives(10, "delayed")
	})
}

func TestAMoveTaskGoesOnAfterACrash(t *testing.T) {
	eachRecovery(t, func(t *testing.T, r *rig, crash func()) {
		dead, all := r.create("dead", nil), numbered("%d", 5)
		q := r.create("q", deadLettersTo("dead", 1))
		q.kill(all...)
		handle := dead.move(moving{MaxNumberOfMessagesPerSecond: new(int32(1))})
		for moved := 1; moved < len(all); moved++ {
			dead.taskReaches("RUNNING", int64(moved))
			crash()
			require.Equal(t, handle, dead.taskReaches("RUNNING", int64(moved)).TaskHandle)
			dead.holds(len(all)-moved, 0, 0)
			q.holds(moved, 0, 0)
			r.Clock.Advance(time.Second)
		}
		done := dead.taskReaches("COMPLETED", 5)
		crash()
		require.Equal(t, []moveTask{done}, dead.tasks(nil))
		dead.holds(0, 0, 0)
		q.gives(10, all...)
	})
}
