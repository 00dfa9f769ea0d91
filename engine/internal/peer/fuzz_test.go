package peer

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
)

func framed(dst, packet []byte) []byte { return append(appendFrameHeader(dst, packet), packet...) }

func FuzzPeerFrames(f *testing.F) {
	f.Add(framed(framed(framed(nil, []byte("one")), nil), []byte("three")))
	f.Add([]byte("\xff\xff\xff\xffsum."))
	f.Fuzz(func(t *testing.T, stream []byte) {
		fuzztest.Bound(t, len(stream), 0) // A length is not believed before its bytes come.
		input := bufio.NewReader(bytes.NewReader(stream))
		var again []byte
		for packet, err := readFrame(input, nil); err == nil; packet, err = readFrame(input, packet) {
			again = framed(again, packet)
		}
		require.True(t, bytes.HasPrefix(stream, again))
	})
}

func TestAFrameLargerThanItsBufferArrivesWhole(t *testing.T) {
	large := bytes.Repeat([]byte("seven.."), 1<<20)
	input := bufio.NewReader(bytes.NewReader(framed(framed(nil, large), []byte("next"))))
	packet, err := readFrame(input, make([]byte, 10))
	require.NoError(t, err)
	require.True(t, bytes.Equal(large, packet))
	packet, err = readFrame(input, packet)
	require.NoError(t, err)
	require.Equal(t, "next", string(packet))
}

func FuzzPeerHandshake(f *testing.F) {
	old := append(oldProtocol.Append(nil), make([]byte, 2+32+32)...)
	marked := newHello(forPackets, Upgrade{})
	f.Add(old, false, true)
	f.Add(old, true, true)
	f.Add(old, false, false)
	f.Add(append(marked[:], "\x16\x03\x01\x00\x04\x01\x00\x00\x00"...), false, false)
	f.Add([]byte("GET / HTTP/1.1\r\nHost: a.client.at.the.wrong.port\r\n\r\n"), false, false)
	ours := newCredentials([]string{"a secret that the stranger lacks"}, Upgrade{})
	f.Fuzz(func(t *testing.T, said []byte, dialling, unfinished bool) {
		fuzztest.Bound(t, len(said), 0)
		ours.upgrade.Unfinished = func() bool { return unfinished }
		near, far := net.Pipe()
		heard := make(chan int64)
		go func() {
			count, _ := io.Copy(io.Discard, far)
			heard <- count
		}()
		_, err := ours.handshake(t.Context(), hearing{near, bytes.NewReader(said)}, dialling, forPackets)
		require.Error(t, err)
		if count := <-heard; !dialling && !bytes.Contains(said, []byte(tlsMark)) {
			require.EqualValues(t, len(hello{}), count, "a stranger was given a proof to guess against")
		}
	})
}

// hearing is a connection whose other end says a fixed text, and then no more.
type hearing struct {
	net.Conn
	said io.Reader
}

func (h hearing) Read(p []byte) (int, error) { return h.said.Read(p) }
