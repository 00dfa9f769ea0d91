package peer

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// maxQueuedBytes is what may wait for one peer. Past it packets are dropped.
	maxQueuedBytes = 64 << 20
	redialAfter    = 50 * time.Millisecond
)

// link is the one connection on which packets go to an address. It ends at its
// first failure, with whatever it had queued.
type link struct {
	end    context.CancelFunc
	nudged chan struct{}

	mu     sync.Mutex
	queued [][]byte
	bytes  int
}

// Send implements Network.
func (t *TCP) Send(address string, packet []byte) {
	t.mu.Lock()
	l := t.links[address]
	if l == nil && t.open.Err() == nil {
		l = t.openLink(address)
	}
	t.mu.Unlock()
	if l == nil {
		return
	}
	l.mu.Lock()
	if l.bytes < maxQueuedBytes {
		l.queued, l.bytes = append(l.queued, packet), l.bytes+len(packet)
	}
	l.mu.Unlock()
	select {
	case l.nudged <- struct{}{}:
	default:
	}
}

// HangUp implements Network.
func (t *TCP) HangUp(address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.links[address]; l != nil {
		l.end()
	}
}

func (t *TCP) openLink(address string) *link {
	ctx, end := context.WithCancel(t.open)
	l := &link{end: end, nudged: make(chan struct{}, 1)}
	t.links[address] = l
	t.running.Go(func() {
		defer end()
		conn, err := t.dial(ctx, address, forPackets)
		if err == nil {
			l.pump(ctx, conn)
		} else if _, refused := errors.AsType[handshakeError](err); refused {
			t.log.Warn().Err(err).Str("address", address).Msg("cannot talk to a peer")
		}
		if t.open.Err() == nil {
			t.receiver.Lost(address)
			time.Sleep(redialAfter)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.links, address)
	})
	return l
}

func (l *link) pump(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() { // Nothing comes this way, but a read is the first to hear that the peer has died.
		_, _ = io.Copy(io.Discard, conn)
		l.end()
	}()
	output := bufio.NewWriterSize(conn, 64<<10)
	var batch [][]byte
	for {
		select {
		case <-l.nudged:
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		batch, l.queued, l.bytes = l.queued, batch[:0], 0
		l.mu.Unlock()
		for _, packet := range batch {
			_, _ = output.Write(appendFrameHeader(output.AvailableBuffer(), packet)) // Flush has the error.
			_, _ = output.Write(packet)
		}
		if clear(batch); output.Flush() != nil {
			return
		}
	}
}
