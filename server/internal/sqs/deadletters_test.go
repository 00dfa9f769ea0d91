package sqs_test

import (
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

func TestRedrivePolicyRules(t *testing.T) {
	r := newRig(t)
	q, _, fifo := r.create("q", nil), r.create("dead", nil), r.create("dead.fifo", nil)
	for given, want := range map[any]int{1: 1, 1000: 1000, `"5"`: 5} {
		q.set(accepted, deadLettersTo("dead", given))
		require.JSONEq(t, deadLettersTo("dead", want)["RedrivePolicy"], q.attributes()["RedrivePolicy"])
	}
	for _, bad := range []attrs{
		deadLettersTo("dead", 0), deadLettersTo("dead", 1001), deadLettersTo("dead", 1.5), deadLettersTo("dead", "null"),
		deadLettersTo("absent", 1), deadLettersTo("dead.fifo", 1), deadLettersTo("", 1),
		{"RedrivePolicy": `{"maxReceiveCount":1}`}, {"RedrivePolicy": `{"deadLetterTargetArn":"` + arnPrefix + `dead"}`},
		{"RedrivePolicy": `{"deadLetterTargetArn":"dead","maxReceiveCount":1}`}, {"RedrivePolicy": "text"},
	} {
		q.set(invalid, bad)
		r.tryCreate(invalid, "new", bad)
	}
	q.set(invalid, deadLettersTo("q", 1))
	fifo.set(invalid, deadLettersTo("dead", 1))
	q.set(accepted, attrs{"RedrivePolicy": ""})
	require.NotContains(t, q.attributes(), "RedrivePolicy")
}

func TestRedriveAllowPolicy(t *testing.T) {
	r := newRig(t)
	q, dead := r.create("q10", nil), r.create("dead", nil)
	listing := func(permission string, sources int) string {
		return `{"redrivePermission":"` + permission + `","sourceQueueArns":[` + commas(`"`+arnPrefix+`q%d"`, sources) + `]}`
	}
	for policy, want := range map[string]outcome{
		"": accepted, `{"redrivePermission":"allowAll"}`: accepted, `{"redrivePermission":"denyAll"}`: invalid,
		listing("byQueue", 10): accepted, listing("byQueue", 9): invalid,
	} {
		dead.set(accepted, attrs{"RedriveAllowPolicy": policy})
		require.Equal(t, policy, dead.attributes()["RedriveAllowPolicy"])
		q.set(want, deadLettersTo("dead", 1))
		q.set(accepted, attrs{"RedrivePolicy": ""}) // A rule is checked only when it changes.
	}
	for _, bad := range []string{"text", "{}", `{"redrivePermission":"some"}`, listing("byQueue", 11), listing("allowAll", 1)} {
		dead.set(invalid, attrs{"RedriveAllowPolicy": bad})
	}
}

func TestListDeadLetterSources(t *testing.T) {
	r := newRig(t)
	dead, _ := r.create("dead", nil), r.create("dead2", nil)
	r.create("other", deadLettersTo("dead2", 1))
	r.json("ListDeadLetterSourceQueues", `{"QueueUrl":"dead"}`).Has("", `{"queueUrls":[]}`)
	to := deadLettersTo("dead", 1)
	a, b, c := r.create("a", to), r.create("b", to), r.create("c", to)
	in := sqs.ListDeadLetterSourceQueuesInput{QueueUrl: dead.url, MaxResults: new(int32(2))}
	first := do(r, r.sdk.ListDeadLetterSourceQueues, in)
	in.NextToken = first.NextToken
	last := do(r, r.sdk.ListDeadLetterSourceQueues, in)
	require.Equal(t, [][]string{{*a.url, *b.url}, {*c.url}}, [][]string{first.QueueUrls, last.QueueUrls})
	require.Nil(t, last.NextToken)
	a.drop()
	b.set(accepted, attrs{"RedrivePolicy": ""})
	require.Equal(t, []string{*c.url}, do(r, r.sdk.ListDeadLetterSourceQueues, sqs.ListDeadLetterSourceQueuesInput{QueueUrl: dead.url}).QueueUrls)
}

func TestADeadLetterHadExactlyItsDeliveries(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, suffix string) {
		dead := r.create("dead"+suffix, attrs{"MessageRetentionPeriod": "120"})
		q, given := r.create("q"+suffix, deadLettersTo(dead.name, 3)), metadata{"k": value("Binary", "\xff")}
		sent := q.sendWith(sending{MessageBody: new("poison"), MessageGroupId: new("g"), MessageAttributes: given})
		var last message
		for count := 1; count <= 3; count++ {
			last = q.gives(1, "poison")[0]
			require.Equal(t, strconv.Itoa(count), last.Attributes["ApproximateReceiveCount"])
			r.pass(30)
		}
		q.holds(1, 0, 0)
		q.send("good")
		q.gives(10, "good")
		q.delete(accepted, last)

		m := dead.gives(10, "poison")[0]
		require.Equal(t, sent.MessageId, m.MessageId)
		require.Equal(t, given, m.MessageAttributes)
		want, lifeLeft := attrs{"ApproximateReceiveCount": "4", "DeadLetterQueueSourceArn": *q.arn, "MessageGroupId": "g", "SentTimestamp": millis(0)}, 30
		if suffix != "" {
			want["SentTimestamp"], want["MessageDeduplicationId"], lifeLeft = millis(90), *sent.MessageId, 120
		}
		require.Subset(t, m.Attributes, want)
		dead.delete(badHandle, last)
		dead.hide(accepted, m, 0)
		r.pass(lifeLeft - 1)
		dead.holds(1, 0, 0)
		r.pass(1)
		dead.holds(0, 0, 0)
	})
}
