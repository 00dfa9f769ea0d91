package peer

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"time"
)

const (
	tlsRecordBytes = 16 << 10
	redialAfter    = 50 * time.Millisecond
	// The receiver of bulk packets writes one byte back every keepaliveEvery. Pings use
	// the other connection, so they would not reveal that this one has stopped working.
	keepaliveEvery   = time.Second
	keepaliveTimeout = 5 * time.Second
)

// linkKey names one of the two connections on which packets go to an address.
type linkKey struct {
	address string
	use     byte
}

// link is an outgoing connection for packets. It ends at its first failure, and drops
// what it had queued. The next packet opens a new one.
type link struct {
	end     context.CancelFunc
	waiting *fairQueue
}

// Send implements Network.
func (t *TCP) Send(address string, packet []byte) { t.send(linkKey{address, forPackets}, 0, packet) }

// SendBulk implements Network.
func (t *TCP) SendBulk(address string, flow uint64, packet []byte) {
	t.send(linkKey{address, forBulkPackets}, flow, packet)
}

func (t *TCP) send(to linkKey, flow uint64, packet []byte) {
	t.mu.Lock()
	l := t.links[to]
	if l == nil && t.open.Err() == nil {
		l = t.openLink(to)
	}
	t.mu.Unlock()
	if l != nil {
		l.waiting.push(flow, packet)
	}
}

// HangUp implements Network.
func (t *TCP) HangUp(address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, use := range []byte{forPackets, forBulkPackets} {
		if l := t.links[linkKey{address, use}]; l != nil {
			l.end()
		}
	}
	if mux := t.muxes[address]; mux != nil {
		mux.end()
		delete(t.muxes, address)
	}
}

// openLink starts a link. A failed link stays in the map for redialAfter, dropping
// packets, which limits how often a dead address is dialled.
func (t *TCP) openLink(to linkKey) *link {
	ctx, end := context.WithCancel(t.open)
	l := &link{end: end, waiting: newFairQueue()}
	t.links[to] = l
	t.running.Go(func() {
		defer end()
		conn, err := t.dial(ctx, to.address, to.use)
		if err == nil {
			l.writeLoop(ctx, conn)
		} else if _, refused := errors.AsType[handshakeError](err); refused {
			t.log.Warn().Err(err).Str("address", to.address).Msg("cannot talk to a peer")
		}
		if t.open.Err() == nil {
			if to.use == forPackets {
				t.receiver.Lost(to.address)
			}
			time.Sleep(redialAfter)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.links, to)
	})
	return l
}

// writeLoop writes the queued packets until the connection fails or ctx ends.
func (l *link) writeLoop(ctx context.Context, conn authConn) {
	defer conn.socket.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.socket.Close() })()
	go func() {
		watchKeepalives(conn)
		l.end()
	}()
	conn.socket.holdWrites()
	output := bufio.NewWriterSize(conn, tlsRecordBytes) // Small packets share a record.
	for {
		select {
		case <-l.waiting.pushed:
		case <-ctx.Done():
			return
		}
		for packet := range l.waiting.drain {
			_, _ = output.Write(appendFrameHeader(output.AvailableBuffer(), packet)) // The next write has the error.
			if _, err := output.Write(packet); err != nil {
				return
			}
		}
		if output.Flush() != nil || conn.socket.flush() != nil {
			return
		}
	}
}

// watchKeepalives returns when the connection is closed, or keepalives stop coming. It
// sets no deadline before the first, since a release of format 1 sends none, and nor does
// the receiver of small packets.
func watchKeepalives(conn net.Conn) {
	sign := make([]byte, 1)
	for {
		if _, err := io.ReadFull(conn, sign); err != nil {
			return
		}
		if err := conn.SetReadDeadline(time.Now().Add(keepaliveTimeout)); err != nil {
			return
		}
	}
}

// sendKeepalives returns once the connection has failed or is closed.
func sendKeepalives(conn net.Conn) {
	for {
		if _, err := conn.Write([]byte{1}); err != nil {
			return
		}
		time.Sleep(keepaliveEvery)
	}
}
