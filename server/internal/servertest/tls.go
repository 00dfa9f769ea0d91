package servertest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server"
)

// OverTLS serves the Node on a second port, and returns what a client needs to trust it.
func (s *Server) OverTLS() (addr string, trust *tls.Config) {
	s.t.Helper()
	lender := httptest.NewTLSServer(nil) // It has a certificate for loopback.
	lender.Close()
	trust = &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(lender.Certificate())

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	running, err := server.New(s.Node, s.options.Server)
	require.NoError(s.t, err)
	served := make(chan error, 1)
	go func() { served <- running.ServeTLS(listener, &tls.Config{Certificates: lender.TLS.Certificates}) }()
	s.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		require.NoError(s.t, running.Shutdown(ctx))
		require.NoError(s.t, <-served)
	})
	return listener.Addr().String(), trust
}
