package client_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/server/client"
)

// held forwards its request once release is called.
func held() (_ step, release func()) {
	released := make(chan struct{})
	return func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		<-released
		forward(w)
	}, func() { close(released) }
}

func TestProducerFillsABatchBehindTheOneOnItsWay(t *testing.T) {
	r := newRig(t, client.Settings{})
	first, release := held()
	via, requests := r.proxied(3, first, loseReply)
	producer := via.Producer("q")
	var pending []client.Pending
	for i := range 1001 {
		pending = append(pending, must(producer.Add(ctx, text(fmt.Sprint(i))))(t))
	}
	impatient, cancel := context.WithCancel(ctx)
	blocked := make(chan error)
	go func() { blocked <- errorOf(producer.Add(impatient, text("no room"))) }()
	cancel()
	require.ErrorIs(t, <-blocked, context.Canceled)
	require.ErrorIs(t, errorOf(pending[0].Wait(impatient)), client.ErrUnconfirmed)
	require.ErrorIs(t, producer.Flush(impatient), client.ErrUnconfirmed)

	release()
	require.NoError(t, producer.Flush(ctx))
	require.EqualValues(t, 3, requests.Load(), "two batches and a retry")
	got := append(must(r.ReceiveBatch(ctx, "q", 1000, 0))(t), must(r.ReceiveBatch(ctx, "q", 1000, 0))(t)...)
	require.Len(t, got, len(pending))
	for i, d := range got {
		require.Equal(t, []string{fmt.Sprint(i), must(pending[i].Wait(ctx))(t)}, []string{string(d.Payload), d.ID})
	}

	// What is stored stays stored, however late the question is put.
	for _, message := range pending[:50] {
		require.NoError(t, errorOf(message.Wait(impatient)))
	}
}

func TestProducerKeepsBatchesWithinTheRequestLimit(t *testing.T) {
	r := newRig(t, client.Settings{})
	producer, payload := r.Producer("q"), make([]byte, 65536)
	var adders errgroup.Group
	for i := range 150 { // Their groups differ, so they go as JSON, the larger form.
		adders.Go(func() error {
			return errorOf(producer.Add(ctx, client.Message{Payload: payload, Group: fmt.Sprint(i)}))
		})
	}
	require.NoError(t, adders.Wait())
	require.NoError(t, producer.Flush(ctx))
	require.EqualValues(t, 150, r.stats().Total)
}

func TestProducerReportsAFailedBatchAndGoesOn(t *testing.T) {
	r := newRig(t, client.Settings{})
	first, release := held()
	via, _ := r.proxied(1, first)
	producer := via.Producer("q")
	alone := must(producer.Add(ctx, text("alone")))(t)
	neighbour := must(producer.Add(ctx, text("neighbour")))(t)
	must(producer.Add(ctx, client.Message{DedupKey: "k"}))(t)
	release() // The next Add asks for the queue's limit, and its request could be the one that is held.
	requireRefused(t, "", errorOf(producer.Add(ctx, client.Message{Payload: make([]byte, 65537)})))

	require.NotEmpty(t, must(alone.Wait(ctx))(t))
	requireRefused(t, "dedup_disabled", errorOf(neighbour.Wait(ctx)))
	must(producer.Add(ctx, text("later")))(t)
	requireRefused(t, "dedup_disabled", producer.Flush(ctx))
	require.NoError(t, producer.Flush(ctx))
	require.Len(t, r.list(), 2)
}
