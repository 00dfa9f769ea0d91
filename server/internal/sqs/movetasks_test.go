package sqs_test

import (
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

type (
	moving   = sqs.StartMessageMoveTaskInput
	moveTask = types.ListMessageMoveTasksResultEntry
)

// kill makes dead letters on a queue that allows one receive.
func (q queue) kill(bodies ...string) {
	q.t.Helper()
	q.send(bodies...)
	for _, m := range q.gives(10, bodies...) {
		q.hide(accepted, m, 0)
	}
	q.gives(10)
}

func (q queue) move(in moving) (handle *string) {
	q.t.Helper()
	in.SourceArn = q.arn
	return do(q.rig, q.sdk.StartMessageMoveTask, in).TaskHandle
}

func (q queue) tasks(limit *int32) []moveTask {
	q.t.Helper()
	return do(q.rig, q.sdk.ListMessageMoveTasks, sqs.ListMessageMoveTasksInput{SourceArn: q.arn, MaxResults: limit}).Results
}

// taskReaches asks until the latest task is as given, as no call waits for one.
func (q queue) taskReaches(status string, moved int64) moveTask {
	q.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		task := q.tasks(nil)[0]
		if *task.Status != "RUNNING" || (status == "RUNNING" && task.ApproximateNumberOfMessagesMoved >= moved) || time.Now().After(deadline) {
			require.Equal(q.t, []any{status, moved}, []any{*task.Status, task.ApproximateNumberOfMessagesMoved})
			return task
		}
	}
}

func TestDeadLettersGoHomeAsNewMessages(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, suffix string) {
		dead, given := r.create("dead"+suffix, nil), metadata{"k": value("String", "v")}
		a, b := r.create("a"+suffix, deadLettersTo(dead.name, 1)), r.create("b"+suffix, deadLettersTo(dead.name, 1))
		a.kill("a1", "a2", "a3")
		sent := b.sendWith(sending{MessageBody: new("b1"), MessageGroupId: new("g"), MessageAttributes: given})
		b.gives(1, "b1")
		r.pass(30)
		b.gives(1)
		dead.move(moving{})
		require.Equal(t, moveTask{
			Status: new("COMPLETED"), SourceArn: dead.arn, ApproximateNumberOfMessagesMoved: 4, ApproximateNumberOfMessagesToMove: new(int64(4)),
			StartedTimestamp: servertest.Epoch.UnixMilli() + 30_000,
		}, dead.taskReaches("COMPLETED", 4))
		dead.holds(0, 0, 0)
		a.gives(10, "a1", "a2", "a3")
		m := b.gives(10, "b1")[0]
		require.NotEqual(t, sent.MessageId, m.MessageId)
		require.Equal(t, given, m.MessageAttributes)
		require.Subset(t, m.Attributes, attrs{"ApproximateReceiveCount": "1", "SentTimestamp": millis(30), "MessageGroupId": "g"})
		require.NotContains(t, m.Attributes, "DeadLetterQueueSourceArn")
	})
}

func TestMoveTaskRefusals(t *testing.T) {
	r := newRig(t)
	dead, fifo, absent := r.create("dead", nil), r.create("q.fifo", nil), r.queue("absent")
	q := r.create("q", deadLettersTo("dead", 1))
	for want, inputs := range map[outcome][]moving{
		missing:    {{SourceArn: new("")}},
		noResource: {{SourceArn: absent.arn}, {SourceArn: new("dead")}, {SourceArn: dead.arn, DestinationArn: absent.arn}},
		invalid: {
			{SourceArn: q.arn}, {SourceArn: dead.arn, DestinationArn: fifo.arn}, {SourceArn: dead.arn, DestinationArn: dead.arn},
			{SourceArn: dead.arn, MaxNumberOfMessagesPerSecond: new(int32(0))}, {SourceArn: dead.arn, MaxNumberOfMessagesPerSecond: new(int32(501))},
		},
	} {
		for _, in := range inputs {
			expect(r, want, r.sdk.StartMessageMoveTask, in)
		}
	}
	require.Empty(t, dead.tasks(nil))
	expect(r, noResource, r.sdk.ListMessageMoveTasks, sqs.ListMessageMoveTasksInput{SourceArn: absent.arn})
	for _, max := range []int32{0, 11} {
		expect(r, invalid, r.sdk.ListMessageMoveTasks, sqs.ListMessageMoveTasksInput{SourceArn: dead.arn, MaxResults: &max})
	}
	expect(r, missing, r.sdk.CancelMessageMoveTask, sqs.CancelMessageMoveTaskInput{TaskHandle: new("")})
	expect(r, invalid, r.sdk.CancelMessageMoveTask, sqs.CancelMessageMoveTaskInput{TaskHandle: new("nonsense")})

	for rate := range int32(11) {
		dead.move(moving{MaxNumberOfMessagesPerSecond: new(490 + rate)})
		dead.taskReaches("COMPLETED", 0)
	}
	require.Len(t, dead.tasks(nil), 1)
	listed := dead.tasks(new(int32(10)))
	require.Len(t, listed, 10)
	for i, task := range listed {
		require.EqualValues(t, 500-i, *task.MaxNumberOfMessagesPerSecond)
	}
}

func TestMoveTaskPaceAndCancel(t *testing.T) {
	r := newRig(t)
	dead := r.create("dead", nil)
	q := r.create("q", deadLettersTo("dead", 1))
	dead.load(numbered("%d", 100))
	handle := dead.move(moving{DestinationArn: q.arn, MaxNumberOfMessagesPerSecond: new(int32(50))})
	for step := range int64(10) {
		r.Clock.AwaitTimers(1, 100*time.Millisecond)
		dead.taskReaches("RUNNING", 5*(step+1))
		r.Clock.Advance(100 * time.Millisecond)
	}
	task := dead.taskReaches("RUNNING", 55)
	require.Equal(t, []*string{handle, q.arn}, []*string{task.TaskHandle, task.DestinationArn})
	expect(r, invalid, r.sdk.StartMessageMoveTask, moving{SourceArn: dead.arn})

	cancel := sqs.CancelMessageMoveTaskInput{TaskHandle: handle}
	require.EqualValues(t, 55, do(r, r.sdk.CancelMessageMoveTask, cancel).ApproximateNumberOfMessagesMoved)
	r.pass(10)
	require.Nil(t, dead.taskReaches("CANCELLED", 55).TaskHandle)
	dead.holds(45, 0, 0)
	q.holds(55, 0, 0)
	q.gives(10, numbered("%d", 10)...)

	dead.move(moving{DestinationArn: q.arn, MaxNumberOfMessagesPerSecond: new(int32(1))})
	dead.taskReaches("RUNNING", 1)
	expect(r, noResource, r.sdk.CancelMessageMoveTask, cancel)
}

func TestMoveTaskFailures(t *testing.T) {
	r := newRig(t)
	dead := r.create("dead", nil)
	q := r.create("q", deadLettersTo("dead", 1))
	dead.send("1", "2", "3")
	dead.move(moving{})
	require.Equal(t, "CouldNotDetermineMessageSource", *dead.taskReaches("FAILED", 0).FailureReason)

	dead.move(moving{DestinationArn: q.arn, MaxNumberOfMessagesPerSecond: new(int32(1))})
	dead.taskReaches("RUNNING", 1)
	q.drop()
	r.pass(1)
	require.Equal(t, noQueue.code, *dead.taskReaches("FAILED", 1).FailureReason)
	dead.gives(10, "2", "3")
}

func TestAMoveTaskWaitsForAFIFOGroupThatIsInFlight(t *testing.T) {
	r := newRig(t)
	dead := r.create("dead.fifo", nil)
	q, letters := r.create("q.fifo", deadLettersTo(dead.name, 1)), numbered("a%d", 9)
	q.kill(letters...)
	first := dead.gives(1, "a1")[0]
	dead.move(moving{})
	r.Clock.AwaitTimers(1, time.Second)
	require.EqualValues(t, 9, *dead.taskReaches("RUNNING", 0).ApproximateNumberOfMessagesToMove)

	dead.delete(accepted, first)
	r.pass(1)
	dead.taskReaches("COMPLETED", 8)
	q.gives(10, letters[1:]...)
}

func TestAMoveTaskSaysThatItLeftFailedMessages(t *testing.T) {
	r := newRig(t)
	r.native("PUT /queues/dead", `{"maxRetries":1}`).Want(201)
	dead, q := r.queue("dead"), r.create("q", deadLettersTo("dead", 1))
	dead.send("failed")
	for range 2 {
		lease := r.native("POST /queues/dead/recv-batch?waitSeconds=0", "").Want(200).Text("messages.0.lease")
		r.native("POST /nack", "", "Spooler-Lease: "+lease).Want(204)
	}
	dead.send("moved")
	dead.move(moving{DestinationArn: q.arn})
	require.Contains(t, *dead.taskReaches("FAILED", 1).FailureReason, "recover them")
	q.gives(10, "moved")
}

func TestAMoveTaskSaysThatItLeftUnreadableMessages(t *testing.T) {
	r := newRig(t)
	dead := r.create("dead", nil)
	q := r.create("q", deadLettersTo("dead", 1))
	dead.send("unreadable")
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "read" && filepath.Ext(op.Path) == ".seg" {
			return syscall.EIO
		}
		return nil
	})
	dead.move(moving{DestinationArn: q.arn})
	require.Contains(t, *dead.taskReaches("FAILED", 0).FailureReason, "cannot be read")
}
