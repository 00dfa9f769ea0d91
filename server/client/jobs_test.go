package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestTheOptionsOfAJobSurviveEachWayToSend(t *testing.T) {
	r := newRig(t, client.Settings{})
	m := client.Message{
		Priority: 4, Group: "a b", UniqueKey: "k", DeliverAt: time.Unix(5, 0),
		Headers:     client.Headers{"tenantID": "a=b c", "größe": " zwei\nZeilen", "blob": "AAE=", "traceparent": "00-1"},
		HeaderTypes: client.HeaderTypes{"blob": "Binary"},
	}
	for _, send := range []func(){
		func() { must(r.Send(ctx, "q", m))(t) },
		func() { must(r.SendBatch(ctx, "q", []client.Message{m, m}))(t) },
		func() { must(r.Commit(ctx, client.Commit{Send: []client.Outgoing{{Queue: "q", Message: m}}}))(t) },
	} {
		send()
		require.EqualValues(t, 1, r.stats().Total)
		d := must(r.Receive(ctx, "q", 0))(t)
		require.Equal(t, []any{m.Headers, m.HeaderTypes, 4, "a b", 1, "q"}, []any{d.Headers, d.HeaderTypes, d.Priority, d.Group, d.Attempt, d.Queue})
		require.NoError(t, r.Ack(ctx, d.Lease))
	}
}

func TestAHandlerDecidesWhatBecomesOfItsMessage(t *testing.T) {
	r := newRig(t, client.Settings{})
	must(r.CreateQueue(ctx, "next", client.Settings{}))(t)
	must(r.SendBatch(ctx, "q", []client.Message{text("commit"), text("permanent"), text("snooze"), text("retry")}))(t)
	working, stop := context.WithCancel(ctx)
	var reports []error
	options := client.WorkOptions{Backoff: &client.Backoff{}, Report: func(_ string, err error) {
		reports = append(reports, err)
		if len(reports) == 6 {
			stop()
		}
	}}
	require.NoError(t, r.WorkQueues(working, options, map[string]client.Handler{
		"next": func(context.Context, client.Delivery) error { return nil },
		"q": func(ctx context.Context, d client.Delivery) error {
			switch payload := string(d.Payload); {
			case payload == "commit":
				_, err := r.Commit(ctx, client.Commit{Ack: []string{d.Lease}, Send: []client.Outgoing{{Queue: "next"}}})
				return err
			case payload == "permanent":
				return client.Permanent(errors.New("hopeless"))
			case payload == "snooze":
				return client.Snooze(30 * 24 * time.Hour)
			case d.Attempt == 2 && d.LastError == "busy":
				return nil
			}
			return errors.New("busy")
		},
	}))
	require.EqualError(t, errors.Join(reports...), "failed: hopeless\nreleased: snoozed for 720h0m0s\nnacked: busy")
	left := r.list()
	require.Len(t, left, 2)
	require.Equal(t, []any{"failed", "hopeless", "delayed", 0}, []any{left[0].State, left[0].LastError, left[1].State, left[1].Retries})
}

func TestAHandlerThatHasSettledKeepsItsContext(t *testing.T) {
	r := newRig(t, client.Settings{LeaseTimeoutSeconds: new(1)})
	must(r.Send(ctx, "q", text("a")))(t)
	options := client.WorkOptions{UntilEmpty: true}
	working, stop := context.WithCancel(ctx)
	options.Report = func(_ string, err error) {
		require.NoError(t, err)
		stop()
	}
	require.NoError(t, r.Work(working, "q", options, func(ctx context.Context, d client.Delivery) error {
		require.NoError(t, r.Ack(context.Background(), d.Lease))
		require.Eventually(t, r.hasRefusedAStaleLease, 10*time.Second, 10*time.Millisecond, "the renewal")
		return ctx.Err()
	}))
}

func (r rig) hasRefusedAStaleLease() bool {
	return strings.Contains(r.server.Do("GET /metrics", "").Body, `kind="stale_token"`)
}

func TestAProducerTakesWhatItsQueueDoes(t *testing.T) {
	r := newRig(t, client.Settings{MaxMessageBytes: new(100_000)})
	producer := r.Producer("q")
	must(producer.Add(ctx, client.Message{Payload: make([]byte, 100_000)}))(t)
	_, err := producer.Add(ctx, client.Message{Payload: make([]byte, 100_001)})
	require.ErrorContains(t, err, "limit of 100000")
	require.NoError(t, producer.Flush(ctx))
}
