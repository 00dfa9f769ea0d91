package peer

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// A connection is set up in three steps:
//
//  1. Each side sends its hello.
//  2. TLS starts, with a throwaway certificate that nobody checks.
//  3. The dialler sends its proof: an HMAC, keyed with the cluster's secret, of both
//     hellos and of keys exported from the TLS session. If that is right, the other side
//     sends its own.
//
// A man in the middle would have a different TLS session with each node, so neither
// node's proof would be valid for the other. The secret thus does the work of a
// certificate authority.

const handshakeTimeout = 3 * time.Second

// A connection has one of these uses. The numbers cross the network, and the
// release of format 1 takes any but forStreams for forPackets.
const (
	forPackets byte = iota
	forStreams
	forBulkPackets
)

// authConn is a connection whose other side has proved that it knows the secret.
type authConn struct {
	net.Conn
	// socket is what Conn encrypts to, or else Conn itself. It is nil for streams.
	socket *bufferedConn
	// use is what the dialler asked for.
	use byte
	// toOldRelease is set if the other side runs the release of format 1.
	toOldRelease bool
}

type credentials struct {
	// secrets has the cluster's and, during a rotation, the old one.
	secrets []string
	server  *tls.Config
	// upgrade says how to talk to members that run the release of format 1.
	upgrade Upgrade
}

func newCredentials(secrets []string, upgrade Upgrade) credentials {
	server := &tls.Config{
		Certificates:                []tls.Certificate{throwawayCertificate()},
		MinVersion:                  tls.VersionTLS13,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	return credentials{secrets: slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return secret == "" }), server: server, upgrade: upgrade}
}

// throwawayCertificate returns a self-signed certificate. It proves nothing, but TLS
// cannot start without one.
func throwawayCertificate() tls.Certificate {
	_, key, _ := ed25519.GenerateKey(nil) // It never fails.
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		panic(err) // Only a bad template or key is refused, and these are fixed.
	}
	return tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}
}

// clientConfig skips the check of the certificate, because the proofs authenticate the
// session.
var clientConfig = &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, DynamicRecordSizingDisabled: true}

// handshakeError reports a peer that is misconfigured, as opposed to one that is down.
type handshakeError struct{ error }

// dial tries each secret in turn. The other side hangs up at a wrong one, so each takes a connection.
func (c credentials) dial(ctx context.Context, address string, use byte) (authConn, error) {
	conn, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return authConn{}, err
	}
	accepted, err := c.handshake(ctx, conn, true, use)
	if errors.Is(err, errSecret) && len(c.secrets) > 1 {
		c.secrets = c.secrets[1:]
		return c.dial(ctx, address, use)
	}
	return accepted, err
}

// handshake authenticates a new connection. If that fails, it closes conn.
func (c credentials) handshake(ctx context.Context, conn net.Conn, dialling bool, use byte) (_ authConn, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() {
		if err != nil {
			_ = conn.Close() // The first error is the one that explains.
		}
	}()
	ours := newHello(use, c.upgrade)
	theirs, err := exchange(conn, ours)
	if err != nil {
		return authConn{}, err
	}
	encrypted, err := agreeOnTLS(ours, theirs)
	if err != nil {
		return authConn{}, handshakeError{err}
	}
	diallers, answerers := theirs, ours
	if dialling {
		diallers, answerers = ours, theirs
	}
	transcript := slices.Concat(diallers[:], answerers[:])
	result := authConn{Conn: conn, use: diallers.use(), toOldRelease: !theirs.marked()}
	if result.use != forStreams { // A stream's user may need the socket itself, to see whether its peer has hung up.
		result.socket = &bufferedConn{Conn: conn}
		result.Conn = result.socket
	}
	if encrypted {
		result.Conn, transcript, err = c.encrypt(result.Conn, dialling, transcript)
		if err != nil {
			return authConn{}, err
		}
	}
	if err := c.prove(result, dialling, transcript); err != nil {
		return authConn{}, err
	}
	return result, conn.SetDeadline(time.Time{})
}

func exchange(conn net.Conn, ours hello) (theirs hello, err error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return theirs, err
	}
	if _, err := conn.Write(ours[:]); err != nil {
		return theirs, err
	}
	_, err = io.ReadFull(conn, theirs[:])
	return theirs, err
}

// encrypt starts TLS, and adds the session's keys to what the proofs cover.
func (c credentials) encrypt(conn net.Conn, dialling bool, transcript []byte) (net.Conn, []byte, error) {
	secured := tls.Server(conn, c.server)
	if dialling {
		secured = tls.Client(conn, clientConfig)
	}
	if err := secured.Handshake(); err != nil {
		return nil, nil, err
	}
	session := secured.ConnectionState()
	binding, err := session.ExportKeyingMaterial("EXPORTER-bobbin-peer", nil, 32)
	return secured, append(transcript, binding...), err
}

var errSecret = handshakeError{errors.New("the two nodes have different cluster secrets")}

// prove exchanges the proofs. The dialler goes first, so that a stranger who connects
// gets no HMAC against which to guess the secret.
func (c credentials) prove(conn net.Conn, dialling bool, transcript []byte) error {
	proof := func(secret string, ofDialler bool) []byte {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(fmt.Append(slices.Clip(transcript), ofDialler))
		return mac.Sum(nil)
	}
	secrets := c.secrets
	if dialling {
		secrets = secrets[:1]
		if _, err := conn.Write(proof(secrets[0], true)); err != nil {
			return err
		}
	}
	theirs := make([]byte, sha256.Size)
	_, err := io.ReadFull(conn, theirs)
	shared := slices.IndexFunc(secrets, func(secret string) bool { return hmac.Equal(theirs, proof(secret, !dialling)) })
	switch {
	case dialling && errors.Is(err, io.EOF): // The other side hangs up at a wrong proof.
		return errSecret
	case err != nil:
		return err
	case shared < 0:
		return errSecret
	case !dialling:
		_, err = conn.Write(proof(secrets[shared], false))
	}
	return err
}
