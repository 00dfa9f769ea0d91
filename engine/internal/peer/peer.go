// Package peer carries packets and streams between the nodes of a cluster.
//
// Invariant: nothing is delivered from a connection until its other side has proved that
// it knows the cluster's secret. Connections are TLS, except to a member of format 1
// while the cluster is being upgraded.
//
// A node dials at most three connections to each peer, so that no kind of traffic can
// delay a more urgent one:
//
//   - Small packets: pings, heartbeats and votes.
//   - Bulk packets: Raft's entries. Spools take turns on it.
//   - Streams: snapshots, calls and forwarded requests, multiplexed by yamux.
//
// Packets go one way on a connection, from the side that dialled. They may be lost, as
// Raft allows, but never arrive damaged.
package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A packet is framed as | length, u32 | checksum, u32 | bytes |.
const (
	frameHeaderSize = 8
	maxPacketBytes  = 128 << 20
	// maxHandshakes bounds the incoming connections that are not yet authenticated.
	maxHandshakes = 1024
)

// Receiver is what a Network delivers to.
type Receiver interface {
	// Deliver takes a packet, and must not keep it.
	Deliver(packet []byte)
	// Accept takes over a stream, and may block for as long as that lasts.
	Accept(stream net.Conn)
	// Lost says that the connection for small packets to an address has failed, or could
	// not be made.
	Lost(address string)
}

// Network is a node's way to its peers.
type Network interface {
	Start(Receiver)
	// Send queues a packet, which the caller must not change afterwards. It never blocks,
	// and the packet may be lost.
	Send(address string, packet []byte)
	// SendBulk is Send for packets that can be large, and never delays those of
	// Send. Flows take turns, and the packets of one flow keep their order.
	SendBulk(address string, flow uint64, packet []byte)
	// HangUp closes the connections to an address, so that the next use resolves and
	// dials it again.
	HangUp(address string)
	Dial(ctx context.Context, address string) (net.Conn, error)
	Close()
}

// TCP is the Network of a real cluster.
type TCP struct {
	credentials
	listener net.Listener
	log      zerolog.Logger
	receiver Receiver

	open    context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	links map[linkKey]*link
	muxes map[string]*streamMux
}

// NewTCP returns a network that takes over the listener.
func NewTCP(listener net.Listener, secrets []string, upgrade Upgrade, log zerolog.Logger) *TCP {
	// A misconfigured peer tries ten times a second, which must not flood the log.
	log = log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 10 * time.Second})
	t := &TCP{credentials: newCredentials(secrets, upgrade), listener: listener, log: log, links: map[linkKey]*link{}, muxes: map[string]*streamMux{}}
	t.open, t.close = context.WithCancel(context.Background())
	return t
}

// Start implements Network.
func (t *TCP) Start(receiver Receiver) {
	t.receiver = receiver
	t.running.Go(t.acceptAll)
}

// Close implements Network. No packet is delivered after it returns: a ping can make the
// receiver write to the data directory, which the node is about to unlock.
func (t *TCP) Close() {
	t.mu.Lock()
	t.close()
	t.mu.Unlock()
	_ = t.listener.Close() // Nothing is lost with it.
	t.running.Wait()
}

func (t *TCP) acceptAll() {
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		handshakes <- struct{}{}
		conn, err := t.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // It is most likely out of files.
			<-handshakes
			time.Sleep(redialAfter)
			continue
		}
		t.running.Go(func() {
			answered, err := t.handshake(t.open, conn, false, 0)
			<-handshakes
			if err == nil {
				t.receive(answered)
			} else if !errors.Is(err, io.EOF) && t.open.Err() == nil {
				t.log.Warn().Err(err).Stringer("from", conn.RemoteAddr()).Msg("refused a connection to the peer address")
			}
		})
	}
}

func (t *TCP) receive(conn authConn) {
	switch conn.use {
	case forStreams:
		go t.receiveStreams(conn) // Close does not wait for the streams' handlers.
	case forBulkPackets:
		go sendKeepalives(conn)
		t.receivePackets(conn)
	default:
		t.receivePackets(conn)
	}
}

func (t *TCP) receivePackets(conn authConn) {
	defer conn.Close()
	defer context.AfterFunc(t.open, func() { _ = conn.Close() })()
	conn.socket.readAhead()
	input := bufio.NewReader(conn)
	var packet []byte
	for {
		var err error
		packet, err = readFrame(input, packet)
		if errors.Is(err, errBadFrame) {
			t.log.Warn().Err(err).Stringer("from", conn.RemoteAddr()).Msg("closed a peer's connection")
		}
		if err != nil {
			return
		}
		t.receiver.Deliver(packet)
		if cap(packet) > 4<<20 {
			packet = nil
		}
	}
}

var errBadFrame = errors.New("a packet was damaged on its way")

func appendFrameHeader(dst, packet []byte) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(len(packet))), disk.Checksum(0, packet))
}

func readFrame(input *bufio.Reader, buffer []byte) ([]byte, error) {
	header, err := input.Peek(frameHeaderSize)
	if err != nil {
		return nil, err
	}
	length, sum := int(binary.LittleEndian.Uint32(header)), binary.LittleEndian.Uint32(header[4:])
	_, _ = input.Discard(frameHeaderSize)
	if length > maxPacketBytes {
		return nil, fmt.Errorf("%w: it claims %d bytes", errBadFrame, length)
	}
	// A damaged length shows only once the packet is read, so allocate as the bytes
	// arrive.
	for buffer = buffer[:0]; len(buffer) < length; {
		had := len(buffer)
		buffer = slices.Grow(buffer, min(length-had, max(had, 1<<20)))
		buffer = buffer[:min(length, cap(buffer))]
		if _, err := io.ReadFull(input, buffer[had:]); err != nil {
			return nil, err
		}
	}
	if disk.Checksum(0, buffer) != sum {
		return nil, errBadFrame
	}
	return buffer, nil
}
