package sqs_test

import (
	"context"
	"net"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// impatient refuses every request as the listener does one that takes 100 seconds to arrive.
type impatient struct{ web.FrontEnd }

func (i impatient) Serve(ctx *fasthttp.RequestCtx, _ web.Head) {
	i.Refuse(ctx, fasthttp.StatusRequestTimeout, "the request did not arrive in time")
}

func TestARequestThatArrivedTooSlowlyCanBeRetried(t *testing.T) {
	r := newRig(t)
	polls := web.NewPolls(0, nil)
	gate := access.NewGate(r.Node, access.Site{}, "us-east-1", zerolog.Nop())
	api := sqs.New(r.Node, gate, aws.NewDoor(r.Node, gate), polls, zerolog.Nop(), sqs.Options{}, nil)
	server := web.NewServer(web.Options{
		Route:  func(head web.Head) web.FrontEnd { return impatient{api.FrontEnd(head)} },
		Tenant: func(*fasthttp.RequestHeader) string { return "" },
		Polls:  polls,
		Log:    zerolog.Nop(),
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener, nil) }()

	request := servertest.Head("POST /", "X-Amz-Target: AmazonSQS.ListQueues", "Content-Length: 0", "Connection: close")
	reply := servertest.Dial(t, listener.Addr().String()).Send(request).Reply()
	require.NoError(t, server.Shutdown(context.Background()))
	require.NoError(t, <-served)
	reply.Want(503).Has("__type", `"com.amazonaws.sqs#ServiceUnavailable"`)
}
