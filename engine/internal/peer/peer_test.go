package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"strings"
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

func listen(t *testing.T, address, secret string, upgrade Upgrade) *end {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	e := &end{address: listener.Addr().String(), packets: make(chan string, 1000), lost: make(chan string, 1000), log: make(chan string, 1000)}
	e.TCP = NewTCP(listener, strings.Split(secret, ","), upgrade, zerolog.New(e))
	e.Start(e)
	t.Cleanup(e.Close)
	return e
}

func newEnd(t *testing.T, secret string, upgrade Upgrade) *end {
	return listen(t, "127.0.0.1:0", secret, upgrade)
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

var upgrading = Upgrade{Unfinished: func() bool { return true }}

func TestPacketsAndStreamsArriveWholeOverTLS(t *testing.T) {
	for name, ends := range map[string][2]Upgrade{
		"upgraded":              {{}, {}},
		"being upgraded":        {upgrading, upgrading},
		"one knows it is over":  {upgrading, {}},
		"one has a certificate": {{Unfinished: upgrading.Unfinished, Certificates: true}, upgrading},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newEnd(t, secret, ends[0]), newEnd(t, secret, ends[1])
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
			conn, err := a.dial(t.Context(), b.address, forPackets)
			require.NoError(t, err)
			defer conn.Close()
			require.IsType(t, &tls.Conn{}, conn.Conn)
			_, err = stream.Write([]byte("echo"))
			require.NoError(t, err)
			echo, err := io.ReadAll(io.LimitReader(stream, 4))
			require.NoError(t, err)
			require.Equal(t, "echo", string(echo))
		})
	}
}

func TestNodesWithDifferentSecretsSayWhyTheyDoNotTalk(t *testing.T) {
	const why = "different cluster secrets"
	a, b := newEnd(t, secret+"!", Upgrade{}), newEnd(t, secret, Upgrade{})
	a.Send(b.address, []byte("unheard"))
	require.Equal(t, b.address, next(t, a.lost))
	require.Contains(t, next(t, a.log), why)
	require.Contains(t, next(t, b.log), why)
	_, err := a.Dial(t.Context(), b.address)
	require.ErrorContains(t, err, why)
	require.Empty(t, b.packets)
}

func TestOnlyAnUnfinishedUpgradeSpeaksInTheClear(t *testing.T) {
	var old, oldWithCertificate hello
	copy(old[:], oldProtocol.Append(nil))
	oldWithCertificate = old
	oldWithCertificate[certificateAt] = 1

	encrypted, err := agreeOnTLS(newHello(forPackets, upgrading), old)
	require.NoError(t, err)
	require.False(t, encrypted)

	encrypted, err = agreeOnTLS(newHello(forPackets, Upgrade{Unfinished: upgrading.Unfinished, Certificates: true}), oldWithCertificate)
	require.NoError(t, err)
	require.True(t, encrypted)

	_, err = agreeOnTLS(newHello(forPackets, upgrading), oldWithCertificate)
	require.ErrorContains(t, err, "one node has a TLS certificate")
	for _, theirs := range []hello{old, oldWithCertificate} {
		_, err = agreeOnTLS(newHello(forPackets, Upgrade{}), theirs)
		require.ErrorContains(t, err, "upgrade that node")
	}
}

// A proxy that passes bytes on, but for the marks, has each new node take the other for an old one.
func TestRemovingTheMarksDoesNotGetTwoNewNodesToTalk(t *testing.T) {
	a, b := newEnd(t, secret, upgrading), newEnd(t, secret, upgrading)
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer proxy.Close()
	unmark := func(to, from net.Conn) {
		defer to.Close()
		var o hello
		if _, err := io.ReadFull(from, o[:]); err == nil {
			o[markAt] ^= 1
			_, _ = io.Copy(to, io.MultiReader(bytes.NewReader(o[:]), from))
		}
	}
	far, err := net.Dial("tcp", b.address)
	require.NoError(t, err)
	go func() {
		if near, err := proxy.Accept(); err == nil {
			go unmark(far, near)
			unmark(near, far)
		}
	}()
	_, err = a.Dial(t.Context(), proxy.Addr().String())
	require.ErrorIs(t, err, errSecret)
}

func TestClientAtThePeerAddressIsTurnedAway(t *testing.T) {
	b := newEnd(t, secret, Upgrade{})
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
			a, b := newEnd(t, secret, Upgrade{}), newEnd(t, secret, Upgrade{})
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
	a, b := newEnd(t, secret, Upgrade{}), newEnd(t, secret, Upgrade{})
	a.Send(b.address, []byte("first"))
	require.Equal(t, "first", next(t, b.packets))
	b.Close()
	require.Equal(t, b.address, next(t, a.lost))

	b = listen(t, b.address, secret, Upgrade{})
	require.Eventually(t, func() bool {
		a.Send(b.address, []byte("second"))
		return len(b.packets) > 0
	}, 20*time.Second, 20*time.Millisecond)
}
