package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

var ctx = context.Background()

// rig is a client of a server that has the queue "q".
type rig struct {
	*client.Client
	t      *testing.T
	server *servertest.Server
}

func newRig(t *testing.T, settings client.Settings) rig {
	t.Parallel()
	server := servertest.Start(t, servertest.Options{})
	r := rig{connect(t, server.URL, client.Options{}), t, server}
	_, err := r.CreateQueue(ctx, "q", settings)
	require.NoError(t, err)
	return r
}

func connect(t *testing.T, serverURL string, options client.Options) *client.Client {
	c, err := client.New(serverURL, options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// must unwraps a result, as in must(r.Spool(ctx))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func text(payload string) client.Message { return client.Message{Payload: []byte(payload)} }

func (r rig) leased() string {
	r.t.Helper()
	must(r.Send(ctx, "q", text("a")))(r.t)
	return must(r.Receive(ctx, "q", 0))(r.t).Lease
}

func (r rig) stats() client.Stats { return must(r.Queue(ctx, "q"))(r.t).Stats }

func (r rig) list() []client.MessageInfo {
	return must(r.Messages(ctx, "q", client.MessageQuery{}))(r.t).Items
}

// awaitMessage waits until the queue's first message meets a condition.
func (r rig) awaitMessage(condition func(client.MessageInfo) bool) (message client.MessageInfo) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		message = r.list()[0]
		return condition(message)
	}, 10*time.Second, 10*time.Millisecond)
	return message
}

// step is what the proxy does with one request.
type step func(w http.ResponseWriter, forward func(http.ResponseWriter))

func loseReply(_ http.ResponseWriter, forward func(http.ResponseWriter)) {
	forward(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

func answer(status int, body string) step {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) { http.Error(w, body, status) }
}

// refuse answers as Bobbin does.
func refuse(status int, kind string) step {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.Header().Set("Bobbin-Error", kind)
		http.Error(w, `{"message":"refused"}`, status)
	}
}

// proxied returns a client whose first requests meet the steps, and a count of all its requests.
func (r rig) proxied(attempts int, steps ...step) (*client.Client, *atomic.Int64) {
	backend, requests := httputil.NewSingleHostReverseProxy(must(url.Parse(r.server.URL))(r.t)), new(atomic.Int64)
	backend.Transport = &http.Transport{DisableKeepAlives: true}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		forward := func(w http.ResponseWriter) { backend.ServeHTTP(w, request) }
		if n := int(requests.Add(1)); n <= len(steps) {
			steps[n-1](w, forward)
		} else {
			forward(w)
		}
	}))
	r.t.Cleanup(proxy.Close)
	return connect(r.t, proxy.URL, client.Options{Attempts: attempts}), requests
}

// requireRefused also checks that the outcome is not left open.
func requireRefused(t *testing.T, kind string, err error) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, kind, client.KindOf(err), "%v", err)
	require.NotErrorIs(t, err, client.ErrUnconfirmed)
}
