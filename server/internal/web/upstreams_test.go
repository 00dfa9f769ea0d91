package web

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func socketPair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestCancelledPollLooksAbandonedOnlyIfItsClientLeft(t *testing.T) {
	for _, clientLeft := range []bool{false, true} {
		toClient, client := socketPair(t)
		toPrimary, primary := socketPair(t)
		if clientLeft {
			require.NoError(t, client.Close())
			_, err := toClient.Read(make([]byte, 1))
			require.ErrorIs(t, err, io.EOF)
		}
		(&upstream{Conn: toPrimary, client: toClient}).cancelPoll()
		_, err := primary.Read(make([]byte, 1)) // This is what ends the primary's wait.
		require.Equal(t, clientLeft, err != nil)
		require.Equal(t, clientLeft, !connected(primary))
	}
}
