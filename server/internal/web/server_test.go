package web_test

import (
	"net"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// faulty is a front end that panics in every call it can.
type faulty struct{}

func (faulty) BodyLimit(web.Head) web.BodyLimit { panic("no limit") }

func (faulty) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	ctx.Response.Header.Set("Spooler-Message-Id", "1-1")
	ctx.SetBodyString("half a reply")
	panic("no reply")
}

func (faulty) Refuse(ctx *fasthttp.RequestCtx, status int, _ string) { ctx.SetStatusCode(status) }

func newServer(front web.FrontEnd, options web.Options) *web.Server {
	options.Route = func(web.Head) web.FrontEnd { return front }
	options.Tenant = func(*fasthttp.RequestHeader) string { return "" }
	return web.NewServer(options)
}

func TestPanicIsA500AndTheServerGoesOn(t *testing.T) {
	var log servertest.Log
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := newServer(faulty{}, web.Options{Polls: web.NewPolls(0, nil), Log: zerolog.New(&log)})
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener, nil) }()

	conn := servertest.Dial(t, listener.Addr().String())
	for range 2 {
		got := conn.Send(servertest.Head("POST /", "Spooler-Lease: a-secret")).Reply().Want(500)
		require.Empty(t, got.Body)
		require.Empty(t, got.Header.Get("Spooler-Message-Id"))
	}
	conn.Send(servertest.Head("POST /", "Content-Length: 65537")).Reply().Want(413)
	require.NoError(t, conn.Close())

	require.NoError(t, server.Shutdown(t.Context()))
	require.NoError(t, <-served)
	require.Regexp(t, "(?s)no reply.*no limit", log.String())
	require.NotContains(t, log.String(), "a-secret")
}
