package sqs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func (r *rig) tryCreate(want outcome, name string, given attrs) {
	r.t.Helper()
	expect(r, want, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: &name, Attributes: given})
}

func TestQueueNames(t *testing.T) {
	r, fifo := newRig(t), attrs{"FifoQueue": "True"}
	r.tryCreate(missing, "", nil)
	for _, name := range []string{xs(81), "a b", "a.b", "a:b", "a/b", "é", "q.fifo"} {
		r.tryCreate(invalid, name, nil)
	}
	for _, name := range []string{xs(76) + ".fifo", ".fifo", "q", "q.FIFO", "a.b.fifo"} {
		r.tryCreate(invalid, name, fifo)
	}
	r.tryCreate(accepted, xs(75)+".fifo", fifo)
	for _, name := range []string{"a", "A", xs(80), "aZ-_09"} {
		require.Equal(t, r.create(name, nil).url, do(r, r.sdk.GetQueueUrl, sqs.GetQueueUrlInput{QueueName: &name, QueueOwnerAWSAccountId: new(account)}).QueueUrl)
	}
	expect(r, noQueue, r.sdk.GetQueueUrl, sqs.GetQueueUrlInput{QueueName: new("AZ-_09")})
	expect(r, noQueue, r.sdk.GetQueueUrl, sqs.GetQueueUrlInput{QueueName: new("a"), QueueOwnerAWSAccountId: new("111111111111")})
	expect(r, missing, r.sdk.GetQueueUrl, sqs.GetQueueUrlInput{QueueName: new("")})
}

func TestCreateAgainComparesOnlyWhatIsGiven(t *testing.T) {
	r := newRig(t)
	dead := r.create("dead.fifo", nil)
	q := r.create("q.fifo", attrs{"DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId"})
	q.set(accepted, attrs{"VisibilityTimeout": "45", "RedrivePolicy": deadLettersTo(dead.name, 3)["RedrivePolicy"]})
	dead.set(accepted, attrs{"RedriveAllowPolicy": `{"redrivePermission":"denyAll"}`})
	r.pass(5)
	before := r.snapshot()
	for _, c := range []struct {
		name, value string
		want        outcome
	}{
		{"VisibilityTimeout", "45", accepted}, {"VisibilityTimeout", "30", nameExists}, {"VisibilityTimeout", "-1", badValue},
		{"MessageRetentionPeriod", "345600", accepted}, {"MessageRetentionPeriod", "60", nameExists},
		{"ContentBasedDeduplication", "TRUE", accepted}, {"ContentBasedDeduplication", "false", nameExists},
		{"FifoThroughputLimit", "perMessageGroupId", accepted}, {"FifoThroughputLimit", "perQueue", nameExists},
		{"DeduplicationScope", "messageGroup", accepted}, {"DeduplicationScope", "queue", nameExists},
		{"KmsDataKeyReusePeriodSeconds", "300", accepted}, {"SqsManagedSseEnabled", "false", accepted},
		{"RedrivePolicy", deadLettersTo(dead.name, 3)["RedrivePolicy"], accepted}, {"RedrivePolicy", "", nameExists},
		{"Policy", "", accepted}, {"QueueArn", *q.arn, badName},
	} {
		r.tryCreate(c.want, q.name, attrs{"FifoQueue": "true", c.name: c.value})
	}
	do(r, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: &q.name, Attributes: attrs{"FifoQueue": "true"}, Tags: attrs{"new": "tag"}})
	require.Equal(t, before, r.snapshot())
}

func TestADrainingQueueCannotBeCreatedAgain(t *testing.T) {
	r := newRig(t)
	r.create("q", nil).send("a")
	_, err := r.spool().DrainQueue(t.Context(), "q", "")
	require.NoError(t, err)
	r.tryCreate(justDeleted, "q", nil)
}

func TestQueueURLs(t *testing.T) {
	r := newRig(t)
	r.create("q", nil)
	for url, want := range map[string]outcome{
		"q": accepted, "/" + account + "/q": accepted, "https://elsewhere.test:1/" + account + "/q": accepted,
		"": missing, "Q": noQueue, r.URL + "/111111111111/q": noQueue,
		r.URL: plain(404, "InvalidAddress"), r.URL + "/a/b/q": plain(404, "InvalidAddress"),
	} {
		expect(r, want, r.sdk.ListQueueTags, sqs.ListQueueTagsInput{QueueUrl: &url})
	}
	reply := r.Dial().Send(servertest.Head("GET /?Action=GetQueueUrl&QueueName=q")).Reply().Want(200)
	require.Contains(t, reply.Body, "<QueueUrl>http://bobbin.test/"+account+"/q</QueueUrl>")
}

func TestConfiguredAddresses(t *testing.T) {
	r := newRigWith(t, servertest.Options{Server: server.Options{PublicURL: "https://queue.test:9324/", SQS: server.SQSOptions{Region: "eu-west-1"}}})
	require.NoError(t, r.Node.Accounts()[0].Update(func(info *engine.AccountInfo) { info.Number = "123456789012" }))
	q := queue{rig: r, url: do(r, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: new("q")}).QueueUrl}
	require.Equal(t, "https://queue.test:9324/123456789012/q", *q.url)
	require.Equal(t, "arn:aws:sqs:eu-west-1:123456789012:q", q.attributes()["QueueArn"])
	r.tryCreate(invalid, "source", deadLettersTo("q", 1))
	for _, bad := range []server.Options{{SQS: server.SQSOptions{Region: "a:b"}}, {PublicURL: "queue.test"}} {
		_, err := server.New(r.Node, bad)
		require.Error(t, err, bad)
	}
}

func TestListQueues(t *testing.T) {
	r := newRig(t)
	list := func(in sqs.ListQueuesInput) *sqs.ListQueuesOutput { return do(r, r.sdk.ListQueues, in) }
	require.Nil(t, list(sqs.ListQueuesInput{}).QueueUrls)
	for max, want := range map[int32]outcome{0: invalid, 1: accepted, 1000: accepted, 1001: invalid} {
		expect(r, want, r.sdk.ListQueues, sqs.ListQueuesInput{MaxResults: &max})
	}
	expect(r, invalid, r.sdk.ListQueues, sqs.ListQueuesInput{NextToken: new("nonsense")})
	for _, name := range append(numbered("q%04d", 1002), "Q1", "r") {
		_, err := r.spool().CreateQueue(t.Context(), name, engine.DefaultSettings())
		require.NoError(t, err)
	}
	all := list(sqs.ListQueuesInput{})
	require.Len(t, all.QueueUrls, 1000)
	require.Nil(t, all.NextToken)

	var urls []string
	pages := sqs.NewListQueuesPaginator(r.sdk, &sqs.ListQueuesInput{QueueNamePrefix: new("q"), MaxResults: new(int32(501))})
	for range 2 {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		urls = append(urls, page.QueueUrls...)
	}
	require.False(t, pages.HasMorePages())
	require.Equal(t, numbered(*r.queue("q%04d").url, 1002), urls)
}

func TestEveryActionMissesADeletedQueue(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	q.send("a")
	m, id := q.gives(1, "a")[0], new("id")
	q.drop()
	q.set(noQueue, attrs{"DelaySeconds": "1"})
	q.purge(noQueue)
	q.delete(noQueue, m)
	q.hide(noQueue, m, 1)
	q.permit(noQueue, "label", []string{account}, "*")
	expect(r, noQueue, r.sdk.RemovePermission, sqs.RemovePermissionInput{QueueUrl: q.url, Label: id})
	expect(r, noQueue, r.sdk.DeleteQueue, sqs.DeleteQueueInput{QueueUrl: q.url})
	expect(r, noQueue, r.sdk.GetQueueAttributes, sqs.GetQueueAttributesInput{QueueUrl: q.url})
	expect(r, noQueue, r.sdk.SendMessage, sending{QueueUrl: q.url, MessageBody: id})
	expect(r, noQueue, r.sdk.ReceiveMessage, asking{QueueUrl: q.url})
	expect(r, noQueue, r.sdk.TagQueue, sqs.TagQueueInput{QueueUrl: q.url, Tags: attrs{"k": "v"}})
	expect(r, noQueue, r.sdk.UntagQueue, sqs.UntagQueueInput{QueueUrl: q.url, TagKeys: []string{"k"}})
	expect(r, noQueue, r.sdk.ListQueueTags, sqs.ListQueueTagsInput{QueueUrl: q.url})
	expect(r, noQueue, r.sdk.ListDeadLetterSourceQueues, sqs.ListDeadLetterSourceQueuesInput{QueueUrl: q.url})
	q.tryEachBatch(noQueue, "id")
}

func TestPurgeAndTheCoolDowns(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	q.send("in flight", "waiting")
	q.sendWith(sending{MessageBody: new("delayed"), DelaySeconds: 10})
	m := q.gives(1, "in flight")[0]
	q.holds(1, 1, 1)
	q.purge(accepted)
	q.holds(0, 0, 0)
	q.delete(accepted, m)
	q.send("later")
	r.pass(59)
	q.purge(justPurged)
	q.gives(10, "later")
	r.pass(1)
	q.purge(accepted)

	q.send("lost")
	q.drop()
	r.pass(59)
	r.tryCreate(justDeleted, "q", nil)
	r.pass(1)
	r.create("q", nil).holds(0, 0, 0)
	q.delete(badHandle, m)
}

func TestCoolDownsCanBeOff(t *testing.T) {
	r := newRigWith(t, servertest.Options{Server: server.Options{SQS: server.SQSOptions{NoCoolDowns: true}}})
	for range 2 {
		q := r.create("q", nil)
		for range 2 {
			q.send("a")
			q.purge(accepted)
			q.holds(0, 0, 0)
		}
		q.drop()
	}
}

func TestTags(t *testing.T) {
	r := newRig(t)
	do(r, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: new("q"), Tags: attrs{"k": "old", "K": "other"}})
	q := r.queue("q")
	tag := func(want outcome, tags attrs) {
		t.Helper()
		expect(r, want, r.sdk.TagQueue, sqs.TagQueueInput{QueueUrl: q.url, Tags: tags})
	}
	tag(missing, attrs{})
	for key, text := range (attrs{"": "v", xs(129): "v", "long": xs(257), "aws:k": "v", "control": "\x00"}) {
		tag(invalid, attrs{"good": "v", key: text})
		expect(r, invalid, r.sdk.CreateQueue, sqs.CreateQueueInput{QueueName: new("new"), Tags: attrs{key: text}})
	}
	longKey, longValue := strings.Repeat("é", 128), strings.Repeat("é", 256)
	tag(accepted, attrs{"k": "", longKey: longValue})
	require.Equal(t, attrs{"k": "", "K": "other", longKey: longValue}, q.tags())
	expect(r, missing, r.sdk.UntagQueue, sqs.UntagQueueInput{QueueUrl: q.url, TagKeys: []string{}})
	do(r, r.sdk.UntagQueue, sqs.UntagQueueInput{QueueUrl: q.url, TagKeys: []string{"k", "K", longKey, "absent"}})
	require.Nil(t, q.tags())

	many := attrs{}
	for _, key := range numbered("k%d", 51) {
		many[key] = key
	}
	tag(accepted, many)
	require.Equal(t, many, q.tags())
}

func TestPlanCaps(t *testing.T) {
	r := newRigWith(t, servertest.Options{Plan: engine.Plan{Queues: 1, Messages: 2, StoredBytes: 100, Retention: time.Hour}})
	r.tryCreate(overLimit, "q", attrs{"MessageRetentionPeriod": "3601"})
	q := r.create("q", nil)
	require.Equal(t, "3600", q.attributes()["MessageRetentionPeriod"], "a default gives way to the cap")
	r.tryCreate(accepted, "q", attrs{"MessageRetentionPeriod": "3600"})
	r.tryCreate(overLimit, "second", nil)
	q.set(overLimit, attrs{"MessageRetentionPeriod": "3601"})
	q.set(accepted, attrs{"MessageRetentionPeriod": "3600"})

	q.trySend(unavailable, sending{MessageBody: new(xs(101))})
	q.send("a")
	expect(r, unavailable, r.sdk.SendMessageBatch, sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: []types.SendMessageBatchRequestEntry{entry("1", "b"), entry("2", "c")}})
	q.send(xs(99))
	q.delete(accepted, q.gives(2, "a", xs(99))[1])
	q.send("b")
	q.trySend(unavailable, sending{MessageBody: new("c")})
}
