package web_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// stalled is a front end whose requests wait, as they would on a slow disk.
type stalled struct {
	faulty
	entered, released chan struct{}
}

func (s stalled) Serve(*fasthttp.RequestCtx, web.Head) {
	s.entered <- struct{}{}
	<-s.released
}

func TestSilentTLSClientCannotStopAFullServerAccepting(t *testing.T) {
	const connections, slack = 2, 256
	lender := httptest.NewTLSServer(nil) // It has a certificate for loopback.
	lender.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	front := stalled{entered: make(chan struct{}), released: make(chan struct{})}
	server := newServer(front, web.Options{Polls: web.NewPolls(connections, nil)})
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener, &tls.Config{Certificates: lender.TLS.Certificates}) }()

	config := &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}}
	for range connections + slack {
		_, err := io.WriteString(tls.Client(servertest.Dial(t, listener.Addr().String()).TCPConn, config), servertest.Head("GET /"))
		require.NoError(t, err)
		<-front.entered
	}
	silent, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer silent.Close()
	require.NoError(t, silent.SetDeadline(time.Now().Add(10*time.Second)))
	_, err = silent.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)

	close(front.released)
	require.NoError(t, server.Shutdown(t.Context()))
	require.NoError(t, <-served)
}
