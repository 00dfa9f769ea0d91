package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// replaceReply lets the server act, and then answers in its place.
func replaceReply(status int, body string) step {
	return func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

func TestAProxysAnswerLeavesTheOutcomeOpen(t *testing.T) {
	r := newRig(t, client.Settings{})
	for _, reply := range []struct {
		status int
		body   string
	}{
		{503, "<html>no healthy upstream</html>"},
		{503, `{"message":"Service Unavailable"}`},
		{503, `{"kind":"Status","message":"error trying to reach service","code":503}`},
		{503, ""},
		{429, `{"message":"API rate limit exceeded"}`},
		{507, "{}"},
		{404, "404 page not found"},
		{302, ""},
		{200, "<html>Sign in</html>"},
	} {
		proxy := replaceReply(reply.status, reply.body)
		via, requests := r.proxied(3, proxy)
		require.ErrorIs(t, via.Purge(ctx, "q", client.PurgeOptions{}), client.ErrUnconfirmed, reply)
		require.EqualValues(t, 1, requests.Load(), "a second purge could take new messages")

		via, _ = r.proxied(1, proxy, proxy, proxy)
		lease := r.leased()
		require.ErrorIs(t, errorOf(via.Renew(ctx, lease)), client.ErrUnconfirmed, reply)
		require.ErrorIs(t, via.Ack(ctx, lease), client.ErrUnconfirmed, reply)
		err := errorOf(via.Send(ctx, "q", text("a")))
		require.ErrorIs(t, err, client.ErrUnconfirmed, reply)
		require.Empty(t, client.KindOf(err))
	}
}

func TestACallThatOnlyReadsIsNeverUnconfirmed(t *testing.T) {
	r := newRig(t, client.Settings{})
	r.sendAll("a")
	away := answer(503, "away")
	via, _ := r.proxied(1, away, away, away, answer(200, "<html>"))
	requireRefused(t, "", errorOf(via.Search(ctx, "q", client.SearchQuery{})))
	_, _, err := via.Inspect(ctx, r.list()[0].Handle)
	requireRefused(t, "", err)
	requireRefused(t, "", errorOf(via.Replay(ctx, "q", client.ReplayTerms{Undo: true, DryRun: true}, nil)))
	requireRefused(t, "", errorOf(via.Queue(ctx, "q")))
}

func TestWorkOutlastsAProxyThatHasLostItsRoute(t *testing.T) {
	r := newTickingRig(t, client.Settings{})
	r.sendAll("a")
	c, _ := r.proxied(1, pass, answer(http.StatusNotFound, "404 page not found"))
	require.NoError(t, c.Work(ctx, "q", client.WorkOptions{UntilEmpty: true}, func(context.Context, client.Delivery) error { return nil }))
	require.EqualValues(t, 1, r.stats().AckedTotal)
}
