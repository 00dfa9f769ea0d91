package peer

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Each side opens with | Format | TLS, 0 or 1 | use | nonce, 32 bytes |. TLS
// starts if both have it. The dialler then sends an HMAC of both openings under
// the secret, and the other side, if that is right, its own. With TLS the HMACs
// also cover the session's keys, so nobody can sit between the two, and the
// certificate needs no authority.
var protocol = disk.Format{Magic: "BOBBINPR", Version: 1}

const (
	openingSize      = disk.FormatSize + 2 + 32
	handshakeTimeout = 3 * time.Second
)

// A connection has one of these uses.
const (
	forPackets byte = iota
	forStream
)

type credentials struct {
	secret []byte
	secure *tls.Config
}

// handshakeError is a peer that is set up wrongly, as against one that is down.
type handshakeError struct{ error }

func (c credentials) dial(ctx context.Context, address string, use byte) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	proven, _, err := c.shake(ctx, conn, true, use)
	return proven, err
}

func (c credentials) answer(ctx context.Context, conn net.Conn) (proven net.Conn, use byte, err error) {
	return c.shake(ctx, conn, false, 0)
}

// shake closes conn unless it succeeds.
func (c credentials) shake(ctx context.Context, conn net.Conn, dialling bool, use byte) (proven net.Conn, theirUse byte, err error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() {
		if err != nil {
			_ = conn.Close() // The first error is the one that explains.
		}
	}()
	ours := append(protocol.Append(nil), 0, use)
	if c.secure != nil {
		ours[disk.FormatSize] = 1
	}
	ours = append(ours, make([]byte, openingSize-len(ours))...)
	_, _ = rand.Read(ours[disk.FormatSize+2:]) // It never fails.
	theirs, err := exchange(conn, ours)
	if err != nil {
		return nil, 0, err
	}
	transcript := slices.Concat(theirs, ours)
	if dialling {
		transcript = slices.Concat(ours, theirs)
	}
	if proven = conn; c.secure != nil {
		if proven, transcript, err = c.encrypt(conn, dialling, transcript); err != nil {
			return nil, 0, err
		}
	}
	if err := c.prove(proven, dialling, transcript); err != nil {
		return nil, 0, err
	}
	return proven, theirs[disk.FormatSize+1], conn.SetDeadline(time.Time{})
}

func exchange(conn net.Conn, ours []byte) (theirs []byte, err error) {
	if err = conn.SetDeadline(time.Now().Add(handshakeTimeout)); err == nil {
		_, err = conn.Write(ours)
	}
	if theirs = make([]byte, openingSize); err == nil {
		_, err = io.ReadFull(conn, theirs)
	}
	switch {
	case err != nil:
		return nil, err
	case string(theirs[:len(protocol.Magic)]) != protocol.Magic:
		return nil, handshakeError{errors.New("it does not speak Bobbin's peer protocol; peers and clients have separate addresses")}
	case !slices.Equal(theirs[:disk.FormatSize], ours[:disk.FormatSize]):
		return nil, handshakeError{fmt.Errorf("it speaks another version of the peer protocol than %d", protocol.Version)}
	case theirs[disk.FormatSize] != ours[disk.FormatSize]:
		return nil, handshakeError{errors.New("one node has a TLS certificate and the other has none")}
	}
	return theirs, nil
}

func (c credentials) encrypt(conn net.Conn, dialling bool, transcript []byte) (net.Conn, []byte, error) {
	secured := tls.Server(conn, c.secure)
	if dialling { // The secret vouches for the other side, in place of an authority.
		secured = tls.Client(conn, &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true})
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
	if dialling {
		return cmp.Or(send(), check())
	}
	if err := check(); err != nil {
		return err
	}
	return send()
}
