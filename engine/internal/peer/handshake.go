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
//  1. Each side sends its opening.
//  2. TLS starts, under a certificate that nobody checks.
//  3. The dialler sends an HMAC, under the cluster's secret, of both openings and
//     of keys exported from the TLS session. If that is right, the other side sends its own.
//
// Somebody between the two nodes would have a different session with each, and
// could not make either proof. So the secret does the work of an authority.

const handshakeTimeout = 3 * time.Second

// A connection has one of these uses. The numbers cross the network, and the
// release of format 1 takes any but forStreams for forPackets.
const (
	forPackets byte = iota
	forStreams
	forBulkPackets
)

// proven is a connection whose other side knows the secret.
type proven struct {
	net.Conn
	// use is what the dialler asked for.
	use byte
	// toOldRelease is set if the other side runs the release of format 1.
	toOldRelease bool
}

type credentials struct {
	secret []byte
	server *tls.Config
	// upgrade says how to talk to members that run the release of format 1.
	upgrade Upgrade
}

func newCredentials(secret string, upgrade Upgrade) credentials {
	server := &tls.Config{
		Certificates:                []tls.Certificate{throwawayCertificate()},
		MinVersion:                  tls.VersionTLS13,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	return credentials{secret: []byte(secret), server: server, upgrade: upgrade}
}

// throwawayCertificate proves nothing. TLS just cannot start without one.
func throwawayCertificate() tls.Certificate {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	key := ed25519.NewKeyFromSeed(seed)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		panic(err) // Only a bad template or key is refused, and these are fixed.
	}
	return tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}
}

// The secret vouches for the other side, in place of an authority.
var clientConfig = &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, DynamicRecordSizingDisabled: true}

// handshakeError is a peer that is set up wrongly, as against one that is down.
type handshakeError struct{ error }

func (c credentials) dial(ctx context.Context, address string, use byte) (proven, error) {
	conn, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return proven{}, err
	}
	return c.shake(ctx, conn, true, use)
}

func (c credentials) answer(ctx context.Context, conn net.Conn) (proven, error) {
	return c.shake(ctx, conn, false, 0)
}

// shake closes conn unless it succeeds.
func (c credentials) shake(ctx context.Context, conn net.Conn, dialling bool, use byte) (_ proven, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() {
		if err != nil {
			_ = conn.Close() // The first error is the one that explains.
		}
	}()
	ours := newOpening(use, c.upgrade)
	theirs, err := exchange(conn, ours)
	if err != nil {
		return proven{}, err
	}
	encrypted, err := agreeOnTLS(ours, theirs)
	if err != nil {
		return proven{}, handshakeError{err}
	}
	diallers, answerers := theirs, ours
	if dialling {
		diallers, answerers = ours, theirs
	}
	transcript := slices.Concat(diallers[:], answerers[:])
	result := proven{Conn: conn, use: diallers.use(), toOldRelease: !theirs.marked()}
	if encrypted {
		result.Conn, transcript, err = c.encrypt(conn, dialling, transcript)
		if err != nil {
			return proven{}, err
		}
	}
	if err := c.prove(result, dialling, transcript); err != nil {
		return proven{}, err
	}
	return result, conn.SetDeadline(time.Time{})
}

func exchange(conn net.Conn, ours opening) (theirs opening, err error) {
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

// prove has the dialler go first, so that a stranger who connects learns nothing to guess against.
func (c credentials) prove(conn net.Conn, dialling bool, transcript []byte) error {
	proof := func(ofDialler bool) []byte {
		mac := hmac.New(sha256.New, c.secret)
		mac.Write(fmt.Append(slices.Clip(transcript), ofDialler))
		return mac.Sum(nil)
	}
	send := func() error {
		_, err := conn.Write(proof(dialling))
		return err
	}
	check := func() error {
		theirs := make([]byte, sha256.Size)
		_, err := io.ReadFull(conn, theirs)
		if (err == nil && !hmac.Equal(theirs, proof(!dialling))) || (dialling && errors.Is(err, io.EOF)) {
			return errSecret
		}
		return err
	}
	first, second := check, send
	if dialling {
		first, second = send, check
	}
	if err := first(); err != nil {
		return err
	}
	return second()
}
