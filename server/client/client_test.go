package client_test

import (
	"bytes"
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

var at = servertest.Epoch.Add

func errorOf[T any](_ T, err error) error { return err }

func TestQueueLifecycle(t *testing.T) {
	r := newRig(t, client.Settings{MaxRetries: new(0), RetryBackoff: &client.Backoff{InitialSeconds: 1, MaxSeconds: 2}})
	q := must(r.Queue(ctx, "q"))(t)
	require.Equal(t, []int{0, 300, 2}, []int{*q.Settings.MaxRetries, *q.Settings.LeaseTimeoutSeconds, q.Settings.RetryBackoff.MaxSeconds})
	twin := must(r.CreateQueue(ctx, "twin", q.Settings))(t)
	require.Equal(t, q.Settings, twin.Settings)
	requireRefused(t, "queue_exists", errorOf(r.CreateQueue(ctx, "q", client.Settings{})))
	require.Equal(t, 2, must(r.Spool(ctx))(t).QueueCount)

	require.Equal(t, client.Page[client.Queue]{Items: []client.Queue{q}, Next: "q"}, must(r.Queues(ctx, client.QueueQuery{Limit: 1}))(t))
	for _, query := range []client.QueueQuery{{After: "q"}, {Match: "^t.+|&"}} {
		require.Equal(t, client.Page[client.Queue]{Items: []client.Queue{twin}}, must(r.Queues(ctx, query))(t))
	}

	var refusal *client.Error
	require.ErrorAs(t, r.UpdateQueue(ctx, "q", twin.UID, q.Settings), &refusal)
	require.Equal(t, &client.Error{Status: 412, Kind: "queue_replaced", Message: refusal.Message, Details: map[string]any{"uid": q.UID}}, refusal)
	require.NoError(t, r.UpdateQueue(ctx, "q", q.UID, client.Settings{MaxRetries: new(7)}))
	require.Equal(t, 7, *must(r.Queue(ctx, "q"))(t).Settings.MaxRetries)

	r.leased()
	require.True(t, must(r.DrainQueue(ctx, "twin", ""))(t))
	require.False(t, must(r.DrainQueue(ctx, "q", q.UID))(t))
	require.NoError(t, r.DeleteQueue(ctx, "q", ""))
	requireRefused(t, "queue_not_found", errorOf(r.Queue(ctx, "q")))
}

func TestAddressing(t *testing.T) {
	r := newRig(t, client.Settings{})
	must(r.server.Node.CreateSpool("other"))(t)
	require.Equal(t, "other", must(connect(t, r.server.URL+"/", client.Options{Spool: "other"}).Spool(ctx))(t).Name)
	requireRefused(t, "invalid_request", errorOf(r.Queue(ctx, "q/messages?")))
	for _, bad := range []string{"", "127.0.0.1:9324", "ftp://127.0.0.1", "http://"} {
		require.Error(t, errorOf(client.New(bad, client.Options{})), bad)
	}
}

func TestOneMessageFromSendToAck(t *testing.T) {
	r := newRig(t, client.Settings{DedupWindowSeconds: new(60), RetentionSeconds: new(3600)})
	message := client.Message{Payload: []byte("\x00\xff"), Delay: 1500 * time.Millisecond, Group: "g 1", DedupKey: "k"}
	id := must(r.Send(ctx, "q", message))(t)
	require.Equal(t, id, must(r.Send(ctx, "q", message))(t))
	require.Nil(t, must(r.Receive(ctx, "q", 0))(t))

	listed := r.list()[0]
	require.Equal(t, client.MessageInfo{
		ID: id, SQSMessageID: listed.SQSMessageID, State: "delayed", Group: "g 1", Handle: listed.Handle,
		CreatedAt: at(0), VisibleAt: at(message.Delay), ExpiresAt: at(message.Delay + time.Hour),
	}, listed)
	inspected, payload, err := r.Inspect(ctx, listed.Handle)
	require.NoError(t, err)
	require.Equal(t, []any{listed, message.Payload}, []any{inspected, payload})

	r.server.Clock.Advance(time.Minute)
	require.NoError(t, r.Nack(ctx, must(r.Receive(ctx, "q", 500*time.Microsecond))(t).Lease))
	d := must(r.Receive(ctx, "q", time.Second))(t)
	r.server.Clock.Advance(time.Minute)
	require.Equal(t, at(7*time.Minute), must(r.Renew(ctx, d.Lease))(t))
	require.NoError(t, r.Ack(ctx, d.Lease))
	requireRefused(t, "stale_token", r.Ack(ctx, d.Lease))
	require.Equal(t, &client.Delivery{Lease: d.Lease, Queue: "q", ID: id, Payload: message.Payload, Group: "g 1", Attempt: 2, Retries: 1, LeaseExpiresAt: at(6 * time.Minute)}, d)
}

func TestOtherWaysToSettle(t *testing.T) {
	r := newRig(t, client.Settings{})
	require.NoError(t, r.Discard(ctx, r.leased()))
	require.NoError(t, r.Release(ctx, r.leased(), time.Minute))
	require.NoError(t, r.Fail(ctx, r.leased()))
	next := must(r.AckAndSend(ctx, r.leased(), "q", text("next")))(t)

	failed := must(r.Messages(ctx, "q", client.MessageQuery{State: "failed"}))(t).Items[0]
	require.NoError(t, r.Recover(ctx, failed.Handle, time.Hour))
	page := must(r.Messages(ctx, "q", client.MessageQuery{Limit: 2}))(t)
	require.Equal(t, []time.Time{at(time.Minute), at(time.Hour)}, []time.Time{page.Items[0].VisibleAt, page.Items[1].VisibleAt})
	last := must(r.Messages(ctx, "q", client.MessageQuery{After: page.Next}))(t).Items[0]
	require.Equal(t, next, last.ID)
	require.NoError(t, r.DiscardByHandle(ctx, last.Handle))
	require.Equal(t, client.Stats{
		StartedAt: at(0), SampledAt: at(0), Total: 2, DataBytes: 2, Delayed: 2,
		AddedTotal: 5, AckedTotal: 1, ReleasedTotal: 1, FailedTotal: 1, DiscardedTotal: 2,
	}, r.stats())
}

func TestBatchesKeepEachMessageWhole(t *testing.T) {
	r := newRig(t, client.Settings{DedupWindowSeconds: new(60), FIFO: new(true)})
	for _, messages := range [][]client.Message{
		{{Payload: []byte("\xff"), Group: "a b+%"}, {Group: "a b+%"}},
		{{Payload: []byte("\xff"), Group: "a"}, {Group: "a", DedupKey: "k"}},
		{{Payload: []byte("a"), Group: " padded "}},
	} {
		receipt := must(r.SendBatch(ctx, "q", messages))(t)
		got := must(r.ReceiveBatch(ctx, "q", 10, 0))(t)
		require.Len(t, got, len(messages))
		var leases []string
		for i, d := range got {
			require.Equal(t, client.Delivery{
				Lease: d.Lease, Queue: "q", Attempt: 1, ID: receipt.IDs[i], Payload: append([]byte{}, messages[i].Payload...), Group: messages[i].Group, LeaseExpiresAt: at(5 * time.Minute),
			}, d)
			leases = append(leases, d.Lease)
		}
		require.Equal(t, client.AckResult{Acked: len(got), Stale: []int{len(got)}}, must(r.AckBatch(ctx, append(leases, leases[0])))(t))
	}
	require.Empty(t, must(r.ReceiveBatch(ctx, "q", 10, 0))(t))
	receipt := must(r.SendBatch(ctx, "q", []client.Message{{Group: "a", Delay: time.Millisecond}, {Group: "a", DedupKey: "k"}}))(t)
	require.Equal(t, []int{1}, receipt.Duplicates)
	require.Equal(t, at(time.Second), r.list()[0].VisibleAt)
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	r := newRig(t, client.Settings{})
	first, second := r.leased(), r.leased()
	before := r.stats()
	for _, c := range []struct {
		kind string
		err  error
	}{
		{"payload_too_large", errorOf(r.Send(ctx, "q", client.Message{Payload: bytes.Repeat([]byte("x"), 16<<20)}))},
		{"invalid_request", errorOf(r.Send(ctx, "q", client.Message{Delay: -1}))},
		{"invalid_request", errorOf(r.SendBatch(ctx, "q", nil))},
		{"invalid_request", errorOf(r.SendBatch(ctx, "q", []client.Message{{}, {Delay: -time.Millisecond}}))},
		{"invalid_request", errorOf(r.SendBatch(ctx, "q", []client.Message{{}, {Delay: math.MaxInt64}}))},
		{"invalid_request", errorOf(r.ReceiveBatch(ctx, "q", -1, 0))},
		{"invalid_request", errorOf(r.Receive(ctx, "q", time.Minute))},
		{"invalid_request", r.Ack(ctx, "")},
		{"", errorOf(r.Send(ctx, "q", client.Message{Group: "a\r\nSpooler-Delay: 1s"}))},
		{"", errorOf(r.Send(ctx, "q", client.Message{DedupKey: "k "}))},
		{"", errorOf(r.AckBatch(ctx, []string{"", first}))},
		{"", errorOf(r.AckBatch(ctx, []string{" ", first}))},
		{"", errorOf(r.AckBatch(ctx, []string{first + "\n" + second}))},
	} {
		requireRefused(t, c.kind, c.err)
	}
	require.Equal(t, before, r.stats())
}

func TestCancelledPollIsLeasedNothing(t *testing.T) {
	r := newRig(t, client.Settings{})
	polling, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- errorOf(r.Receive(polling, "q", 20*time.Second)) }()
	r.server.Clock.AwaitTimers(1, 20*time.Second)
	cancel()
	err := <-ended
	require.ErrorIs(t, err, context.Canceled)
	require.NotContains(t, err.Error(), "\n")

	must(r.Send(ctx, "q", text("a")))(t)
	require.NotNil(t, must(r.Receive(ctx, "q", 0))(t))
	err = errorOf(r.Send(polling, "q", text("never sent")))
	require.ErrorIs(t, err, context.Canceled)
	requireRefused(t, "", err)
}
