package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	adminKeyID  = "operator"
	adminSecret = "the-secret-of-the-operator"
)

// issueCertificate writes cert.pem, which is its own authority, and key.pem.
func issueCertificate(t *testing.T, dir string) (certFile, keyFile string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return saveFile(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		saveFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func trusting(t *testing.T, caFile string) *tls.Config {
	authority, err := os.ReadFile(caFile)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(authority))
	return &tls.Config{RootCAs: roots}
}

// startKeyedTLSServer is startServer with a certificate and an admin key, which its clients are given.
func startKeyedTLSServer(t *testing.T, dir string, args ...string) process {
	t.Helper()
	files := t.TempDir()
	certFile, _ := issueCertificate(t, files)
	saveFile(t, files, "secret", adminSecret+"\n")
	file := saveFile(t, files, "bobbin.toml", `tls_cert = "cert.pem"
tls_key = "key.pem"
keys = [{id = "`+adminKeyID+`", role = "admin", secret_file = "secret"}]`)
	p := startServer(t, dir, append([]string{"--config", file}, args...)...)
	p.keyID, p.secret, p.caFile = adminKeyID, adminSecret, certFile
	return p
}

func (p process) handshake(config *tls.Config) (tls.ConnectionState, error) {
	conn, err := tls.Dial("tcp", p.address, config)
	if err != nil {
		return tls.ConnectionState{}, err
	}
	return conn.ConnectionState(), conn.Close()
}

func (p process) hangUp(t *testing.T, logged string) string {
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	line := p.log.await(t, logged)
	require.NotEmpty(t, line, "the server ended")
	return line
}

func TestTLSIsModernAndHTTP1(t *testing.T) {
	t.Parallel()
	server := startKeyedTLSServer(t, t.TempDir())
	config := trusting(t, server.caFile)
	config.NextProtos, config.MaxVersion = []string{"h2", "http/1.1"}, tls.VersionTLS12
	state, err := server.handshake(config)
	require.NoError(t, err)
	require.Equal(t, "http/1.1", state.NegotiatedProtocol)

	config.MinVersion, config.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	_, err = server.handshake(config)
	require.ErrorContains(t, err, "protocol version")
}

func TestSIGHUPTakesOnlyAGoodPair(t *testing.T) {
	t.Parallel()
	server := startKeyedTLSServer(t, t.TempDir())
	first := trusting(t, server.caFile)

	otherCert, _ := issueCertificate(t, t.TempDir())
	require.NoError(t, os.Rename(otherCert, server.caFile))
	require.Contains(t, server.hangUp(t, "the old one stays"), "private key does not match")
	_, err := server.handshake(first)
	require.NoError(t, err)

	issueCertificate(t, filepath.Dir(server.caFile))
	server.hangUp(t, "reloaded the certificate")
	_, err = server.handshake(first)
	require.ErrorContains(t, err, "unknown authority")
	_, err = server.client(t, client.Options{}).Spool(t.Context())
	require.NoError(t, err)
}

func TestSIGHUPWithoutTLSIsHarmless(t *testing.T) {
	t.Parallel()
	server := startServer(t, t.TempDir())
	server.hangUp(t, "no certificate to reload")
	_, err := server.client(t, client.Options{}).Spool(t.Context())
	require.NoError(t, err)
}

func TestAServerWithNoKeyKeepsToLoopback(t *testing.T) {
	t.Parallel()
	log := refusalOf(t, serveIn(t, t.TempDir(), "--listen", "0.0.0.0:0"))
	require.Contains(t, log, "0.0.0.0:0 is not a loopback address", "a bound address would have a port")
	require.Contains(t, log, "bobbin key create --role admin")
}

func TestExposure(t *testing.T) {
	t.Parallel()
	anywhere := &net.TCPAddr{}
	for _, c := range []struct {
		exposure
		warning string
		refused bool
	}{
		{exposure: exposure{address: &net.TCPAddr{IP: net.IPv6loopback}}},
		{exposure: exposure{address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, keys: true}},
		{exposure: exposure{address: anywhere, keys: true, tls: true}},
		{exposure: exposure{address: anywhere}, refused: true},
		{exposure: exposure{address: anywhere, tls: true}, refused: true},
		{exposure: exposure{address: anywhere, insecure: true}, warning: "asks for no key"},
		{exposure: exposure{address: anywhere, keys: true}, warning: "in the clear"},
	} {
		warning, refusal := c.check()
		require.Equal(t, c.refused, refusal != nil, "%+v", c)
		require.Equal(t, c.warning == "", warning == "", "%+v", c)
		require.Contains(t, warning, c.warning)
	}
}
