package sqs_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// sendRetries makes a send that is refused until relieve has run, which it does
// when the SDK's standard retryer has decided to try again.
func (q queue) sendRetries(want outcome, relieve func()) {
	q.t.Helper()
	retried := 0
	retryer := retry.NewStandard(func(options *retry.StandardOptions) {
		options.Backoff = retry.BackoffDelayerFunc(func(_ int, err error) (time.Duration, error) {
			require.Equal(q.t, want, outcomeOf(q.t, err, "the first attempt"))
			retried++
			relieve()
			return 0, nil
		})
	})
	_, err := q.sdk.SendMessage(q.t.Context(), &sending{QueueUrl: q.url, MessageBody: new("retried")}, func(options *sqs.Options) { options.Retryer = retryer })
	require.NoError(q.t, err)
	require.Equal(q.t, 1, retried)
}

func TestTheSDKRetriesASendToAFullDisk(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	r.Disk.SetCapacity(r.Disk.Used() + 128<<10)
	r.pass(5)
	expect(r, unavailable, r.sdk.SendMessageBatch, q.batch(entry("1", "a")))
	require.Contains(t, r.query("POST", "/q", "Action=SendMessage&MessageBody=a").Want(503).Body, el("Type", "Receiver")+el("Code", "ServiceUnavailable"))
	q.sendRetries(unavailable, func() {
		r.Disk.SetCapacity(256 * mib)
		r.pass(5)
	})
	q.gives(10, "retried")
}

func TestTheSDKRetriesASendToAFullSpool(t *testing.T) {
	t.Parallel()
	for name, plan := range map[string]engine.Plan{"messages": {Messages: 1}, "bytes": {StoredBytes: 10}} {
		t.Run(name, func(t *testing.T) {
			q := newRigWith(t, servertest.Options{Plan: plan}).create("q", nil)
			q.send("first")
			q.sendRetries(unavailable, func() { q.delete(accepted, q.gives(1, "first")[0]) })
			q.gives(10, "retried")
		})
	}
}

// SDKs know this refusal by its code, whatever its status.
func TestTheSDKRetriesAThrottledSend(t *testing.T) {
	r := newRigWith(t, servertest.Options{Plan: engine.Plan{RequestRate: 1}})
	q := r.create("q", nil)
	for status := 200; status == 200; {
		status = r.query("POST", "/", "Action=ListQueues").Status
	}
	q.sendRetries(plain(403, "RequestThrottled"), func() { r.pass(5) })
}
