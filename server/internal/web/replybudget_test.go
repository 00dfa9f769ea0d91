package web_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/memory"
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
	server := newServer(front, web.Options{Polls: web.NewPolls(0, nil)})
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener, nil) }()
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

// reserving is a front end that asks for all the room there is, and says when it has it.
type reserving struct {
	faulty
	asking, granted, finish chan struct{}
	body                    []byte
}

func (r reserving) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	if head.Path == "/small" {
		memory.Reserve(web.Context(ctx), web.SmallBody)
		return
	}
	r.asking <- struct{}{}
	memory.Reserve(web.Context(ctx), len(r.body))
	r.granted <- struct{}{}
	<-r.finish
	ctx.Response.SetBodyRaw(r.body)
}

func TestLargeRepliesWaitForRoomBeforeTheyAreMade(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	limit := memory.NewLimit(memory.MinBytes)
	front := reserving{asking: make(chan struct{}), granted: make(chan struct{}, 2), finish: make(chan struct{}), body: make([]byte, limit.ReplyBytes())}
	server := newServer(front, web.Options{Polls: web.NewPolls(0, nil), Memory: limit})
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener, nil) }()
	ask := func(path string) *servertest.Conn {
		return servertest.Dial(t, listener.Addr().String()).Send(servertest.Head("GET " + path))
	}

	stalled := ask("/")
	<-front.asking
	<-front.granted
	next := ask("/")
	<-front.asking
	ask("/small").Reply().Want(200)
	require.Empty(t, front.granted, "the first reply is still being made")

	close(front.finish)
	require.Len(t, next.Reply().Want(200).Body, len(front.body))
	read, _ := io.Copy(io.Discard, stalled) // It ends in a close or a reset.
	require.Less(t, int(read), len(front.body), "the client that did not read was dropped to make room")

	require.NoError(t, server.Shutdown(t.Context()))
	require.NoError(t, <-served)
}
