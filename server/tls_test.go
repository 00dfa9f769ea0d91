package server_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestPayloadsOfEverySizePassWholeOverTLS(t *testing.T) {
	r := newRig(t, `{"maxMessageBytes":1048576}`)
	addr, trust := r.OverTLS()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}
	defer client.CloseIdleConnections()
	post := func(operation, body string, status int) string {
		reply, err := client.Post("https://"+addr+"/v1/spools/default/queues/q/"+operation, "text/plain", strings.NewReader(body))
		require.NoError(t, err)
		defer reply.Body.Close()
		got, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		require.Equal(t, status, reply.StatusCode, "%s", got)
		return string(got)
	}
	for _, size := range []int{1, 1 << 10, 16 << 10, 16<<10 + 1, 100 << 10, 1 << 20, 1} {
		payload := strings.Repeat("0123456789abcdefg", size/17+1)[:size]
		post("send", payload, 201)
		require.Equal(t, payload, post("recv", "", 200))
	}
}

// overheard keeps a copy of what is read.
type overheard struct {
	net.Conn
	heard bytes.Buffer
}

func (o *overheard) Read(into []byte) (int, error) { return io.TeeReader(o.Conn, &o.heard).Read(into) }

func TestShutdownSaysGoodbyeToAnIdleTLSClient(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // It has a certificate for loopback.
	lender.Close()
	config := &tls.Config{Certificates: lender.TLS.Certificates}
	for name, serve := range map[string]func(*server.Server, net.Listener) error{
		"ServeTLS":       func(s *server.Server, l net.Listener) error { return s.ServeTLS(l, config) },
		"a TLS listener": func(s *server.Server, l net.Listener) error { return s.Serve(tls.NewListener(l, config)) },
	} {
		t.Run(name, func(t *testing.T) {
			running, err := server.New(newRig(t, "").Node, server.Options{})
			require.NoError(t, err)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			served := make(chan error, 1)
			go func() { served <- serve(running, listener) }()

			line := &overheard{Conn: servertest.Dial(t, listener.Addr().String()).TCPConn}
			secure := tls.Client(line, &tls.Config{InsecureSkipVerify: true})
			_, err = io.WriteString(secure, servertest.Head("GET /healthz"))
			require.NoError(t, err)
			reply, err := http.ReadResponse(bufio.NewReader(secure), nil)
			require.NoError(t, err)
			require.NoError(t, reply.Body.Close())
			require.Equal(t, 200, reply.StatusCode)

			line.heard.Reset()
			require.NoError(t, running.Shutdown(t.Context()))
			require.NoError(t, <-served)
			rest, err := io.ReadAll(secure)
			require.NoError(t, err)
			require.Empty(t, rest)
			require.Positive(t, line.heard.Len(), "the socket closed with no alert")
		})
	}
}
