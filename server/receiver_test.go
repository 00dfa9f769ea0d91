package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// receiver is a web server on loopback that is pushed to.
type receiver struct {
	*httptest.Server
	t     *testing.T
	calls chan *pushed
}

// pushed is a request that waits for its answer.
type pushed struct {
	*http.Request
	body    string
	answers chan func(http.ResponseWriter)
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, calls: make(chan *pushed, 1000)}
	ended := make(chan struct{})
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		call := &pushed{request, string(body), make(chan func(http.ResponseWriter), 1)}
		r.calls <- call
		select {
		case answer := <-call.answers:
			answer(w)
		case <-ended:
		}
	}))
	t.Cleanup(func() {
		close(ended)
		r.Close()
	})
	return r
}

func (r *receiver) next() *pushed {
	r.t.Helper()
	select {
	case call := <-r.calls:
		return call
	case <-time.After(longestWait):
		require.FailNow(r.t, "nothing was pushed")
		return nil
	}
}

// answer takes headers as "Name: value".
func (p *pushed) answer(status int, body string, headers ...string) *pushed {
	p.answers <- func(w http.ResponseWriter) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
	return p
}

func (p *pushed) fields(t *testing.T) (all map[string]any) {
	require.NoError(t, json.Unmarshal([]byte(p.body), &all), p.body)
	return all
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, longestWait, time.Millisecond)
}

// awaitPushed returns once the outcome of every call has been stored.
func (r rig) awaitPushed() {
	r.t.Helper()
	home := sure(r.Node.Spool("default"))(r.t)
	eventually(r.t, func() bool { return sure(home.Describe(r.t.Context()))(r.t).Stats.Pending == 0 })
}
