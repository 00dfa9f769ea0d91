package peer

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

const secret = "a-secret-that-both-nodes-know"

// end is a node on loopback, with what it has received and logged. It echoes streams.
type end struct {
	*TCP
	address            string
	packets, lost, log chan string
}

func listen(t *testing.T, address, secret string, secure *tls.Config) *end {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	e := &end{address: listener.Addr().String(), packets: make(chan string, 1000), lost: make(chan string, 1000), log: make(chan string, 1000)}
	e.TCP = NewTCP(listener, secret, secure, zerolog.New(e))
	e.Start(e)
	t.Cleanup(e.Close)
	return e
}

func newEnd(t *testing.T, secret string, secure *tls.Config) *end {
	return listen(t, "127.0.0.1:0", secret, secure)
}

func (e *end) Deliver(packet []byte) { e.packets <- string(packet) }
func (e *end) Lost(address string)   { e.lost <- address }

func (e *end) Accept(stream net.Conn) {
	defer stream.Close()
	_, _ = io.Copy(stream, stream)
}

func (e *end) Write(line []byte) (int, error) {
	e.log <- string(line)
	return len(line), nil
}

func next(t *testing.T, from chan string) (got string) {
	t.Helper()
	select {
	case got = <-from:
	case <-time.After(20 * time.Second):
		t.Fatal("nothing came")
	}
	return got
}

func selfSigned(t *testing.T) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
}

func TestPacketsAndStreamsArriveWhole(t *testing.T) {
	for name, secure := range map[string]*tls.Config{"plain": nil, "TLS": selfSigned(t)} {
		t.Run(name, func(t *testing.T) {
			a, b := newEnd(t, secret, secure), newEnd(t, secret, secure)
			sent := []string{"", "small", string(bytes.Repeat([]byte("large"), 1<<20)), "after"}
			for _, packet := range sent {
				a.Send(b.address, []byte(packet))
			}
			for i, packet := range sent {
				require.True(t, packet == next(t, b.packets), "packet %d", i)
			}

			stream, err := a.Dial(t.Context(), b.address)
			require.NoError(t, err)
			defer stream.Close()
			require.Equal(t, secure != nil, fmt.Sprintf("%T", stream) == "*tls.Conn")
			_, err = stream.Write([]byte("echo"))
			require.NoError(t, err)
			echo, err := io.ReadAll(io.LimitReader(stream, 4))
			require.NoError(t, err)
			require.Equal(t, "echo", string(echo))
		})
	}
}

func TestNodesThatAreSetUpDifferentlySayWhyTheyDoNotTalk(t *testing.T) {
	secure := selfSigned(t)
	for name, c := range map[string]struct {
		secret             string
		dialler, listening *tls.Config
		why                string
	}{
		"wrong secret":          {secret + "!", nil, nil, "different cluster secrets"},
		"wrong secret over TLS": {secret + "!", secure, secure, "different cluster secrets"},
		"only the dialler TLS":  {secret, secure, nil, "one node has a TLS certificate"},
		"only the listener TLS": {secret, nil, secure, "one node has a TLS certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newEnd(t, c.secret, c.dialler), newEnd(t, secret, c.listening)
			a.Send(b.address, []byte("unheard"))
			require.Equal(t, b.address, next(t, a.lost))
			require.Contains(t, next(t, a.log), c.why)
			require.Contains(t, next(t, b.log), c.why)
			_, err := a.Dial(t.Context(), b.address)
			require.ErrorContains(t, err, c.why)
			require.Empty(t, b.packets)
		})
	}
}

func TestClientAtThePeerAddressIsTurnedAway(t *testing.T) {
	b := newEnd(t, secret, nil)
	conn, err := net.Dial("tcp", b.address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n")
	require.NoError(t, err)
	require.Contains(t, next(t, b.log), "peers and clients have separate addresses")
}

func TestDamagedFrameEndsItsConnection(t *testing.T) {
	frame := func(packet string) []byte { return append(appendFrameHeader(nil, []byte(packet)), packet...) }
	for name, damage := range map[string]func(frame []byte){
		"body":        func(frame []byte) { frame[len(frame)-1] ^= 1 },
		"checksum":    func(frame []byte) { frame[4] ^= 1 },
		"length":      func(frame []byte) { frame[0] ^= 1 },
		"huge length": func(frame []byte) { binary.LittleEndian.PutUint32(frame, maxPacketBytes+1) },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newEnd(t, secret, nil), newEnd(t, secret, nil)
			conn, err := a.dial(context.Background(), b.address, forPackets)
			require.NoError(t, err)
			defer conn.Close()
			damaged := frame("damaged")
			damage(damaged)
			_, err = conn.Write(bytes.Join([][]byte{frame("before"), damaged, frame("after")}, nil))
			require.NoError(t, err)

			require.Contains(t, next(t, b.log), errBadFrame.Error())
			_, err = conn.Read(make([]byte, 1))
			require.Error(t, err)
			a.Send(b.address, []byte("anew"))
			require.Equal(t, []string{"before", "anew"}, []string{next(t, b.packets), next(t, b.packets)})
		})
	}
}

func TestPeerThatStopsIsReportedAndDialledAgain(t *testing.T) {
	a, b := newEnd(t, secret, nil), newEnd(t, secret, nil)
	a.Send(b.address, []byte("first"))
	require.Equal(t, "first", next(t, b.packets))
	b.Close()
	require.Equal(t, b.address, next(t, a.lost))

	b = listen(t, b.address, secret, nil)
	require.Eventually(t, func() bool {
		a.Send(b.address, []byte("second"))
		return len(b.packets) > 0
	}, 20*time.Second, 20*time.Millisecond)
}
