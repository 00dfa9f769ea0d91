package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestRetriedSendIsStoredAtMostOnce(t *testing.T) {
	busy := refuse(503, "unavailable")
	for name, c := range map[string]struct {
		attempts            int
		steps               []step
		requests, stored    int64
		failed, unconfirmed bool
	}{
		"lost reply":       {3, []step{loseReply}, 2, 1, false, false},
		"busy":             {3, []step{busy, refuse(429, "rate_limited")}, 3, 1, false, false},
		"bad gateway":      {3, []step{loseReply, answer(502, "<html>")}, 3, 1, false, false},
		"proxy's 503":      {3, []step{replaceReply(503, "away")}, 2, 1, false, false},
		"key reused":       {3, []step{refuse(422, "idempotency_key_reused")}, 1, 0, true, false},
		"always busy":      {2, []step{busy, busy}, 2, 0, true, false},
		"full":             {3, []step{refuse(507, "spool_full")}, 1, 0, true, false},
		"one attempt":      {1, []step{loseReply}, 1, 1, true, true},
		"lost and busy":    {2, []step{loseReply, busy}, 2, 1, true, true},
		"lost and refused": {3, []step{loseReply, refuse(404, "queue_not_found")}, 2, 1, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, client.Settings{})
			for i, send := range []func(*client.Client) error{
				func(via *client.Client) error { return errorOf(via.Send(ctx, "q", text("a"))) },
				func(via *client.Client) error { return errorOf(via.SendBatch(ctx, "q", []client.Message{text("a")})) },
			} {
				via, requests := r.proxied(c.attempts, c.steps...)
				err := send(via)
				require.Equal(t, c.failed, err != nil, "%v", err)
				require.Equal(t, c.unconfirmed, errors.Is(err, client.ErrUnconfirmed), "%v", err)
				require.Equal(t, c.requests, requests.Load())
				require.Equal(t, c.stored*int64(i+1), r.stats().AddedTotal)
			}
		})
	}
}

func TestLostRepliesToOtherCalls(t *testing.T) {
	r := newRig(t, client.Settings{})
	via, _ := r.proxied(2, loseReply, loseReply)
	requireRefused(t, "", errorOf(via.Spool(ctx)))

	via, _ = r.proxied(3, loseReply)
	err := errorOf(via.AckAndSend(ctx, r.leased(), "q", text("next")))
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	require.Equal(t, "stale_token", client.KindOf(err))
	require.Len(t, r.list(), 1)

	via, requests := r.proxied(3, loseReply)
	require.ErrorIs(t, via.DeleteQueue(ctx, "q", ""), client.ErrUnconfirmed)
	require.EqualValues(t, 1, requests.Load(), "a second attempt could delete a new queue of the name")
}

func TestUnreadableSuccessIsUnconfirmed(t *testing.T) {
	r := newRig(t, client.Settings{})
	page := answer(200, "<html>")
	via, _ := r.proxied(1, page, page, page, page, answer(201, `{"ids":[]}`))
	require.ErrorIs(t, errorOf(via.Send(ctx, "q", text("a"))), client.ErrUnconfirmed)
	require.ErrorIs(t, errorOf(via.Receive(ctx, "q", 0)), client.ErrUnconfirmed)
	require.ErrorIs(t, errorOf(via.ReceiveBatch(ctx, "q", 1, 0)), client.ErrUnconfirmed)
	for range 2 {
		require.ErrorIs(t, errorOf(via.SendBatch(ctx, "q", []client.Message{text("a")})), client.ErrUnconfirmed)
	}
}

func TestRetryAcrossACrash(t *testing.T) {
	r := newRig(t, client.Settings{})
	stored, rebooted, sent := make(chan struct{}), make(chan struct{}), make(chan error)
	via, _ := r.proxied(3, func(_ http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		close(stored)
		<-rebooted
		panic(http.ErrAbortHandler)
	})
	go func() { sent <- errorOf(via.Send(ctx, "q", text("a"))) }()
	<-stored
	r.server.Crash()
	close(rebooted)
	require.NoError(t, <-sent)
	require.Len(t, r.list(), 1)
}
