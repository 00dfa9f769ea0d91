package main

import (
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

var movedMessages = flag.Int("moved", 600, "how many messages each queue has in the test that kills an import from SQS")

const sourceAccount = "111122223333"

func sqsClientOf(server process) *sqs.Client {
	return sqs.New(sqs.Options{BaseEndpoint: new(server.url()), Region: "us-east-1", Credentials: aws.AnonymousCredentials{}})
}

// moving is a desk, and another server that stands for SQS.
type moving struct {
	desk
	source desk
}

func newMoving(t *testing.T, serveArgs ...string) moving {
	d := newDesk(t, serveArgs...)
	source := startServer(t, t.TempDir(), "--sqs-account", sourceAccount)
	return moving{d, desk{t, source, source.client(t, client.Options{})}}
}

func (m moving) createThere(name string, attributes, tags map[string]string) {
	_, err := sqsClientOf(m.source.server).CreateQueue(m.t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes, Tags: tags})
	require.NoError(m.t, err)
}

// importing can reach no AWS but the endpoint, whatever the developer's own settings are.
func (m moving) importing(endpoint, queue, flags string) *exec.Cmd {
	command := m.command("import "+flags+" --from-sqs", endpoint+"/"+sourceAccount+"/"+queue)
	command.Env = slices.DeleteFunc(command.Env, func(pair string) bool { return strings.HasPrefix(pair, "AWS_") })
	return withEnv(command, "AWS_ENDPOINT_URL="+endpoint, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=any", "AWS_SECRET_ACCESS_KEY=any",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
}

// proxy stands before the source, and returns its own URL. Serve may pass a call on to next.
func (m moving) proxy(serve func(action string, w http.ResponseWriter, r *http.Request, next http.Handler)) string {
	next := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: m.source.server.address})
	next.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // A killed command hangs up.
	next.Transport = &http.Transport{MaxIdleConnsPerHost: 100}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serve(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."), w, r, next)
	}))
	m.t.Cleanup(front.Close)
	return front.URL
}

// killAt runs an import until it makes so many calls of an action, and kills it while that call waits.
func (m moving) killAt(queue, action string, calls int) {
	var count atomic.Int64
	reached := make(chan struct{})
	endpoint := m.proxy(func(called string, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if called != action || count.Add(1) != int64(calls) {
			next.ServeHTTP(w, r)
			return
		}
		if action == "ReceiveMessage" { // The source hides messages that the command never sees.
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		_, _ = io.Copy(io.Discard, r.Body) // Until then, a hang-up goes unnoticed.
		close(reached)
		<-r.Context().Done()
	})
	running, ended := spawn(m.t, m.importing(endpoint, queue, "--yes --visibility-timeout 2s")), make(chan struct{})
	go func() {
		defer close(ended)
		for line := range running.log.lines {
			running.log.seen.WriteString(line + "\n")
		}
	}()
	select {
	case <-reached:
		running.kill(m.t)
	case <-ended:
		require.FailNow(m.t, "the import ended before it was killed", running.log.seen.String())
	}
}

func byGroup(messages []client.PortableMessage) map[string][]client.PortableMessage {
	groups := map[string][]client.PortableMessage{}
	for _, m := range messages {
		groups[m.Group] = append(groups[m.Group], m)
	}
	return groups
}

func TestAnImportFromSQSThatIsKilledTwiceMovesEachMessageOnce(t *testing.T) {
	t.Parallel()
	for queue, attributes := range map[string]map[string]string{"jobs": nil, "jobs.fifo": {"FifoQueue": "true"}} {
		t.Run(queue, func(t *testing.T) {
			m := newMoving(t)
			m.createThere(queue, attributes, nil)
			messages := make([]client.Message, *movedMessages)
			for i := range messages {
				logo := base64.StdEncoding.EncodeToString([]byte{0, 0xff, byte(i), byte(i >> 8)})
				messages[i] = client.Message{
					Payload: fmt.Appendf(nil, "%09d", i), Group: fmt.Sprint("group-", i%23),
					Headers: client.Headers{"logo": logo, "n": fmt.Sprint(i)}, HeaderTypes: client.HeaderTypes{"logo": "Binary", "n": "Number"},
				}
			}
			for batch := range slices.Chunk(messages, 1000) {
				_, err := m.source.client.SendBatch(t.Context(), queue, batch)
				require.NoError(t, err)
			}
			sent := portables(t, m.source.run("export", queue))
			require.Len(t, sent, len(messages))

			m.killAt(queue, "DeleteMessageBatch", len(messages)/50)
			require.Positive(t, m.stats(queue).Total)
			m.killAt(queue, "ReceiveMessage", len(messages)/50)
			require.Positive(t, m.source.stats(queue).Total)
			summary := outputOf(t, m.importing(m.source.server.url(), queue, "--yes --visibility-timeout 2s"))
			t.Log(summary)
			require.Zero(t, m.source.stats(queue).Total)

			export := m.run("export", queue)
			moved := portables(t, export)
			m.run("queue create copy")
			m.feed(export, "import copy")
			require.Equal(t, moved, portables(t, m.run("export copy")))
			if attributes == nil { // A standard queue has no order to keep.
				slices.SortFunc(moved, func(a, b client.PortableMessage) int { return strings.Compare(*a.Body, *b.Body) })
			}
			require.Len(t, moved, len(sent))
			require.Equal(t, byGroup(sent), byGroup(moved))
		})
	}
}

func TestAnImportFromSQSSaysWhatItLeavesOutAndKeepsTheRest(t *testing.T) {
	m := newMoving(t)
	const policy = `{"Statement":[{"Effect":"Deny","Principal":"*","Action":"sqs:PurgeQueue","Resource":"arn:aws:sqs:us-east-1:%s:%s"}]}`
	kept := map[string]string{
		"FifoQueue": "true", "ContentBasedDeduplication": "true", "DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId",
		"VisibilityTimeout": "45", "MessageRetentionPeriod": "3600", "MaximumMessageSize": "2048", "ReceiveMessageWaitTimeSeconds": "20",
	}
	m.createThere("dead.fifo", map[string]string{"FifoQueue": "true"}, nil)
	m.createThere("jobs.fifo", kept, map[string]string{"team": "billing"})
	there, here := sqsClientOf(m.source.server), sqsClientOf(m.server)
	_, err := there.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: new("jobs.fifo"), MessageBody: new("a"), MessageGroupId: new("g"), MessageDeduplicationId: new("d")})
	require.NoError(t, err)
	m.source.feed("\x00\xff", "send jobs.fifo --whole --group g")
	_, err = there.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: new("jobs.fifo"), Attributes: map[string]string{
		"DelaySeconds": "900", "Policy": fmt.Sprintf(policy, sourceAccount, "jobs.fifo"),
		"RedrivePolicy": `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:` + sourceAccount + `:dead.fifo","maxReceiveCount":5}`,
	}})
	require.NoError(t, err)
	sent := portables(t, m.source.run("export jobs.fifo"))
	// AWS encrypts a queue unless it is told not to.
	endpoint := m.proxy(func(_ string, w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, strings.Replace(reply.Body.String(), `"SqsManagedSseEnabled":"false"`, `"SqsManagedSseEnabled":"true"`, 1))
	})

	asked := failureOf(t, m.importing(endpoint, "jobs.fifo", ""))
	require.Regexp(t, `^Endpoint: `+endpoint+`\nFrom: .* about 2 messages\nTo: .*\n`+
		`Left out: RedrivePolicy: the dead-letter queue "dead.fifo" does not exist.*\nLeft out: SqsManagedSseEnabled: .*encrypt.*\n`+
		`Later: .*: bobbin queue update jobs.fifo --dead-letter dead.fifo,5\nNote: .*\nbobbin: .*give --yes`, asked)
	require.Equal(t, "[]\n", m.run("queue list --json"))
	require.EqualValues(t, 2, m.source.stats("jobs.fifo").Visible)

	m.run("queue create plain")
	requireExit(t, 1, "is not FIFO", m.importing(endpoint, "jobs.fifo", "plain --yes"))
	outputOf(t, m.importing(endpoint, "dead.fifo", "--yes"))
	require.Equal(t, "imported 2 messages\n", outputOf(t, m.importing(endpoint, "jobs.fifo", "work.fifo --yes")))
	require.Equal(t, sent, portables(t, m.run("export work.fifo")))
	made, err := here.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: new("work.fifo"), AttributeNames: []types.QueueAttributeName{"All"}})
	require.NoError(t, err)
	require.Subset(t, made.Attributes, kept)
	require.Subset(t, made.Attributes, map[string]string{
		"DelaySeconds": "900", "ApproximateNumberOfMessages": "2", "Policy": fmt.Sprintf(policy, "000000000000", "work.fifo"),
		"RedrivePolicy": `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:000000000000:dead.fifo","maxReceiveCount":5}`,
	})
	tags, err := here.ListQueueTags(t.Context(), &sqs.ListQueueTagsInput{QueueUrl: new("work.fifo")})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"team": "billing"}, tags.Tags)
}

func TestAnImportFromSQSDeletesNothingThatIsNotStoredHere(t *testing.T) {
	m := newMoving(t, "--config", saveFile(t, t.TempDir(), "b.toml", "plan = 'tiny'\nplans = [{name = 'tiny', messages = 1, retention_seconds = 600}]"))
	endpoint := m.source.server.url()
	m.createThere("jobs", nil, nil)
	m.source.run("send jobs a b")
	refused := failureOf(t, m.importing(endpoint, "jobs", "--yes"))
	require.Regexp(t, `(?s)Left out: MessageRetentionPeriod: .*spool_full.*imported so far: 0 messages`, refused)
	require.EqualValues(t, 2, m.source.stats("jobs").Total)

	m.source.run("send jobs c")
	itself := withEnv(m.importing(endpoint, "jobs", "--yes"), "BOBBIN_URL="+endpoint)
	requireExit(t, 1, "the source is queue jobs itself", itself)
	require.EqualValues(t, 3, m.source.stats("jobs").AddedTotal)
	require.Zero(t, m.source.stats("jobs").AckedTotal)
}

func TestAnImportFromSQSDoesNotCallAQueueEmptyThatHasDelayedMessages(t *testing.T) {
	m := newMoving(t)
	m.createThere("jobs", nil, nil)
	m.source.run("send jobs --delay 1h later")
	requireExit(t, 1, "SQS still has about 1 message", m.importing(m.source.server.url(), "jobs", "--yes --wait 0s"))
}

func TestImportedDeadLettersGoBackToTheirSource(t *testing.T) {
	m := newMoving(t)
	m.source.run("queue create dead")
	m.source.run("queue create q --dead-letter dead,1")
	m.source.run("send q a")
	m.source.run("nack", decode[client.Delivery](t, m.source.run("receive q --json")).Lease)
	m.feed(m.source.run("export dead"), "import copied --create")
	outputOf(t, m.importing(m.source.server.url(), "dead", "--yes"))
	m.run("queue create q")
	m.run("redrive dead")
	m.run("redrive copied")
	require.Eventually(t, func() bool { return m.stats("q").Total == 2 }, time.Minute, 10*time.Millisecond)
}

func TestAnImportFromSQSReadsTheAttributesThatASendWould(t *testing.T) {
	m := newMoving(t)
	later := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	// A native send leaves these as mere attributes, as AWS does.
	fill := func() {
		m.source.feed(fmt.Sprintf(`{"body":"a","headers":{"BobbinPriority":"7","BobbinDeliverAt":%q}}
{"body":"b","headers":{"BobbinPriority":"10","BobbinDeliverAt":"9999-01-01T00:00:00Z"}}`, later.Format(time.RFC3339)), "import jobs --create --again")
	}
	m.run("queue create ordered --fifo")
	for queue, want := range map[string][]any{"jobs": {7, later, 0, time.Time{}}, "ordered": {0, time.Time{}, 0, time.Time{}}} {
		fill()
		outputOf(t, m.importing(m.source.server.url(), "jobs", queue+" --yes --concurrency 1"))
		moved := portables(t, m.run("export", queue))
		require.Equal(t, want, []any{moved[0].Priority, moved[0].DeliverAt, moved[1].Priority, moved[1].DeliverAt}, queue)
		require.Equal(t, "7", moved[0].Headers["BobbinPriority"])
	}
}
