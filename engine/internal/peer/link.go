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
	redialAfter = 50 * time.Millisecond
	// The receiver of bulk packets writes a byte back every aliveEvery. Pings watch
	// the other connection, and would not show that this one alone leads nowhere.
	aliveEvery   = time.Second
	aliveTimeout = 5 * time.Second
)

// lane names one of the two connections on which packets go to an address. Small
// packets have their own, so that a ping never waits behind megabytes of entries.
type lane struct {
	address string
	use     byte
}

// link is a lane's connection. It ends at its first failure, with whatever it had queued.
type link struct {
	end     context.CancelFunc
	waiting *fairQueue
}

// Send implements Network.
func (t *TCP) Send(address string, packet []byte) { t.send(lane{address, forPackets}, 0, packet) }

// SendBulk implements Network.
func (t *TCP) SendBulk(address string, flow uint64, packet []byte) {
	t.send(lane{address, forBulkPackets}, flow, packet)
}

func (t *TCP) send(to lane, flow uint64, packet []byte) {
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
		if l := t.links[lane{address, use}]; l != nil {
			l.end()
		}
	}
	if shared := t.trunks[address]; shared != nil {
		shared.end()
		delete(t.trunks, address)
	}
}

func (t *TCP) openLink(to lane) *link {
	ctx, end := context.WithCancel(t.open)
	l := &link{end: end, waiting: newFairQueue()}
	t.links[to] = l
	t.running.Go(func() {
		defer end()
		conn, err := t.dial(ctx, to.address, to.use)
		if err == nil {
			l.pump(ctx, conn)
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

func (l *link) pump(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		awaitDeath(conn)
		l.end()
	}()
	output := bufio.NewWriterSize(conn, 64<<10)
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
		if output.Flush() != nil {
			return
		}
	}
}

// awaitDeath returns when the peer closes the connection, or has said that it
// is alive and then stops saying so.
func awaitDeath(conn net.Conn) {
	sign := make([]byte, 1)
	for {
		if _, err := io.ReadFull(conn, sign); err != nil {
			return
		}
		if err := conn.SetReadDeadline(time.Now().Add(aliveTimeout)); err != nil {
			return
		}
	}
}

// sayAlive returns once the connection has failed or is closed.
func sayAlive(conn net.Conn) {
	for {
		if _, err := conn.Write([]byte{1}); err != nil {
			return
		}
		time.Sleep(aliveEvery)
	}
}
