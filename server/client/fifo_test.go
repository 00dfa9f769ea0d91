package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func (r rig) sendToGroup(group string, payloads ...string) {
	for _, payload := range payloads {
		must(r.Send(ctx, "q", client.Message{Payload: []byte(payload), Group: group}))(r.t)
	}
}

func TestWorkRunsAFIFOGroupInOrderThroughFailures(t *testing.T) {
	for _, group := range []string{"g", ""} {
		t.Run("group "+group, func(t *testing.T) {
			r := newTickingRig(t, client.Settings{FIFO: new(true), MaxRetries: new(1)})
			r.sendToGroup(group, "good", "flaky", "poison", "last")
			var mu sync.Mutex
			var runs []string
			options := client.WorkOptions{Concurrency: 4, UntilEmpty: true}
			options.Report = func(string, error) { r.server.Clock.Advance(time.Second) } // Past any backoff.
			require.NoError(t, r.Work(ctx, "q", options, func(_ context.Context, d client.Delivery) error {
				payload, pending := string(d.Payload), r.stats().Pending
				mu.Lock()
				defer mu.Unlock()
				runs = append(runs, fmt.Sprintf("%s: retries %d, pending %d", payload, d.Retries, pending))
				if payload == "poison" || (payload == "flaky" && d.Retries == 0) {
					return errors.New("it failed")
				}
				return nil
			}))
			require.Equal(t, []string{
				"good: retries 0, pending 1",
				"flaky: retries 0, pending 1", "flaky: retries 1, pending 1",
				"poison: retries 0, pending 1", "poison: retries 1, pending 1",
				"last: retries 0, pending 1",
			}, runs)
		})
	}
}

func TestWorkRunsFIFOGroupsSideBySideAndAStopLeavesTheRestUntouched(t *testing.T) {
	r := newTickingRig(t, client.Settings{FIFO: new(true)})
	for _, group := range []string{"a", "b", "c"} {
		r.sendToGroup(group, group+"1", group+"2", group+"3")
	}
	started, finish := make(chan string, 9), make(chan struct{})
	w := startWork(t, r.Client, client.WorkOptions{Concurrency: 3}, func(_ context.Context, d client.Delivery) error {
		started <- string(d.Payload)
		<-finish
		return nil
	})
	running := []string{<-started, <-started, <-started}
	w.stop()
	close(finish)
	require.NoError(t, <-w.result)
	require.ElementsMatch(t, []string{"a1", "b1", "c1"}, running)
	stats := r.stats()
	require.Equal(t, []int64{3, 6, 0, 0}, []int64{stats.AckedTotal, stats.Visible, stats.NackedTotal, stats.ReleasedTotal})
}

func TestWorkKeepsAFIFOGroupWaitingForAHandlerThatLostItsLease(t *testing.T) {
	r := newTickingRig(t, client.Settings{FIFO: new(true), LeaseTimeoutSeconds: new(2)})
	r.sendToGroup("g", "slow", "next")
	started, finish := make(chan client.Delivery, 2), make(chan struct{})
	w := startWork(t, r.Client, client.WorkOptions{Concurrency: 2, UntilEmpty: true}, func(_ context.Context, d client.Delivery) error {
		started <- d
		<-finish
		return nil
	})
	require.NoError(t, r.Discard(ctx, (<-started).Lease))

	// The server now delivers the next message, and its lease is renewed while it waits.
	leased := r.awaitMessage(func(m client.MessageInfo) bool { return m.State == "pending" })
	r.awaitMessage(func(m client.MessageInfo) bool { return m.LeaseExpiresAt.After(leased.LeaseExpiresAt) })
	require.Empty(t, started)
	close(finish)
	require.NoError(t, <-w.result)
	require.Zero(t, (<-started).Retries)
}

func TestProducerSendsNothingBehindAFailedBatchToAFIFOQueue(t *testing.T) {
	r := newRig(t, client.Settings{FIFO: new(true)})
	failing := make(chan struct{})
	via, _ := r.proxied(1, func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		<-failing
		http.Error(w, "away", http.StatusBadGateway)
	})
	producer := via.Producer("q")
	first := must(producer.Add(ctx, text("1")))(t)
	second := must(producer.Add(ctx, text("2")))(t)
	close(failing)

	require.ErrorIs(t, errorOf(first.Wait(ctx)), client.ErrUnconfirmed)
	requireRefused(t, "", errorOf(second.Wait(ctx)))
	require.ErrorContains(t, errorOf(producer.Add(ctx, text("3"))), "call Flush")
	require.ErrorIs(t, producer.Flush(ctx), client.ErrUnconfirmed)
	require.Empty(t, r.list())

	must(producer.Add(ctx, text("1")))(t)
	require.NoError(t, producer.Flush(ctx))
	require.Len(t, r.list(), 1)
}
