package sqs_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

const london = "arn:aws:sqs:eu-west-2:" + account + ":"

func redriveTo(arn string) attrs {
	return attrs{"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":1}`, arn)}
}

func TestADeadLetterARNMayNameAnyRegion(t *testing.T) {
	r := newRig(t)
	dead := r.create("dead", nil)
	q := r.create("q", redriveTo(london+"dead"))
	q.send("poison")
	q.hide(accepted, q.gives(1, "poison")[0], 0)
	q.gives(1)
	dead.holds(1, 0, 0)

	// Terraform waits until the policy reads back as it was given.
	r.Crash()
	require.Subset(t, q.attributes(), redriveTo(london+"dead"))
	r.tryCreate(accepted, "q", redriveTo(london+"dead"))
	r.tryCreate(accepted, "q", redriveTo(*dead.arn))
	for _, arn := range []string{"arn:aws-cn:sqs:cn-north-1:" + account + ":dead", *dead.arn} {
		q.set(accepted, redriveTo(arn))
		require.Subset(t, q.attributes(), redriveTo(arn))
	}

	for _, arn := range []string{
		"arn:aws:sqs:eu-west-2:111111111111:dead", "arn:aws:sns:eu-west-2:" + account + ":dead",
		"arn:aws:sqs:eu west:" + account + ":dead", london + "absent", london + "q",
	} {
		q.set(invalid, redriveTo(arn))
	}
}

func TestAllowedSourcesMayNameAnyRegion(t *testing.T) {
	r := newRig(t)
	sources := `["` + london + `q","arn:aws:sqs:eu-west-2:111111111111:other"]`
	r.create("dead", attrs{"RedriveAllowPolicy": `{"redrivePermission":"byQueue","sourceQueueArns":` + sources + `}`})
	r.tryCreate(accepted, "q", deadLettersTo("dead", 1))
	r.tryCreate(invalid, "other", deadLettersTo("dead", 1))
}

func TestAMoveTaskMayNameAnyRegion(t *testing.T) {
	r := newRig(t)
	dead := r.create("dead", nil)
	q := r.create("q", deadLettersTo("dead", 1))
	dead.send("a")
	do(r, r.sdk.StartMessageMoveTask, sqs.StartMessageMoveTaskInput{SourceArn: new(london + "dead"), DestinationArn: new(london + "q")})
	dead.taskReaches("COMPLETED", 1)
	q.gives(1, "a")
	task := do(r, r.sdk.ListMessageMoveTasks, sqs.ListMessageMoveTasksInput{SourceArn: new(london + "dead")}).Results[0]
	require.Equal(t, []string{london + "dead", london + "q"}, []string{*task.SourceArn, *task.DestinationArn})
}
