package mesh

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Use is what a stream is for.
type Use uint8

// The numbers cross the network.
const (
	ForSnapshot Use = iota + 1
	ForCall
	ForRequests
)

const openingTimeout = 3 * time.Second

// Dial opens a stream to a node that is up. The stream starts with | length, u8 |
// envelope | use |, and the other side answers with one byte if it admits it. Dial waits
// for that byte, so a failure of Dial means that no request was delivered.
func (m *Mesh) Dial(ctx context.Context, to string, use Use, spool uint64) (net.Conn, error) {
	opening, address := m.packetTo(to, streamOpening, spool)
	if !m.Peer(to).Up || address == "" {
		return nil, fmt.Errorf("node %s cannot be reached", to)
	}
	// The kernel of a paused node still accepts connections. Give up as soon as the node
	// is down, since the handshake's timeout is longer than an election.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer m.whenGone(to, cancel)()
	conn, err := m.Network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer m.CloseWhenGone(to, conn)()
	wire.Uint(&opening, &use)
	_, err = conn.Write(append([]byte{byte(len(opening.Bytes()))}, opening.Bytes()...))
	if err == nil {
		err = readWithin(conn, make([]byte, 1))
	}
	if err != nil {
		_ = conn.Close() // The first error is the one that explains.
		return nil, err
	}
	return conn, nil
}

func readWithin(conn net.Conn, into []byte) error {
	_ = conn.SetReadDeadline(time.Now().Add(openingTimeout)) // The read fails if this does.
	if _, err := io.ReadFull(conn, into); err != nil {
		return err
	}
	return conn.SetReadDeadline(time.Time{})
}

// Accept implements peer.Receiver.
func (m *Mesh) Accept(conn net.Conn) {
	opening := make([]byte, 1)
	err := readWithin(conn, opening)
	opening = make([]byte, opening[0])
	if err == nil {
		err = readWithin(conn, opening)
	}
	var e envelope
	var use Use
	c := wire.Decoder(opening)
	e.code(&c)
	wire.Uint(&c, &use)
	if err == nil && c.Err() == nil && m.admits(e) {
		if _, err := conn.Write([]byte{1}); err == nil {
			m.Host.Stream(e.from, use, e.spool, conn)
			return
		}
	}
	_ = conn.Close() // The other side will try again.
}

// CloseWhenGone closes a stream if the node at its other end goes down before stop is
// called. That bounds a wait on a node that has been paused or cut off.
func (m *Mesh) CloseWhenGone(node string, conn net.Conn) (stop func()) {
	return m.whenGone(node, func() { _ = conn.Close() }) // Its reader gets the error.
}

// whenGone calls act if a node is down, or goes down before stop is called.
func (m *Mesh) whenGone(node string, act func()) (stop func()) {
	stopped, gone := make(chan struct{}), m.Peer(node).Gone
	go func() {
		if gone != nil {
			select {
			case <-gone:
			case <-stopped:
				return
			}
		}
		act()
	}()
	return sync.OnceFunc(func() { close(stopped) })
}
