package web_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// wordy is a front end whose replies are far more than a socket holds. Two fill the budget.
type wordy struct {
	faulty
	body []byte
}

func (w wordy) Serve(ctx *fasthttp.RequestCtx, _ web.Head) { ctx.Response.SetBodyRaw(w.body) }

func TestClientsThatDoNotReadAreDroppedOnlyPastTheBudget(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	front := wordy{body: make([]byte, 256<<20)}
	server := web.NewServer(web.NewPolls(0), nil, zerolog.Nop(), func(web.Head) web.FrontEnd { return front })
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	ask := func() (readRest func() error) {
		conn := servertest.Dial(t, listener.Addr().String()).Send(servertest.Head("GET /"))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // readRest closes it.
		require.NoError(t, err)
		return func() error {
			defer response.Body.Close()
			_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, make([]byte, 1<<20))
			return err
		}
	}
	require.NoError(t, ask()(), "its connection stays, and its room is given back")
	slowest, slow := ask(), ask()
	time.Sleep(time.Second) // The grace is on the clock of the sockets' deadlines.
	require.NoError(t, ask()())
	require.Error(t, slowest())
	require.NoError(t, slow())

	require.NoError(t, server.Shutdown(t.Context()))
	require.NoError(t, <-served)
}
