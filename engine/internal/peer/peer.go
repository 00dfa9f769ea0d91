// Package peer carries packets and streams between the nodes of a cluster, over
// TLS connections on which each side has proved that it knows the cluster's secret.
//
// A node dials at most three connections to each peer: one for small packets, one
// for bulk packets, and one that all its streams share.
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

// A packet goes as | length, u32 | checksum, u32 | bytes |.
const (
	frameHeaderSize = 8
	maxPacketBytes  = 128 << 20
	// maxHandshakes bounds the connections that have yet to prove anything.
	maxHandshakes = 1024
)

// Receiver is what a Network delivers to.
type Receiver interface {
	// Deliver must keep no hold on the packet.
	Deliver(packet []byte)
	// Accept owns the stream, and may block for as long as that lasts.
	Accept(stream net.Conn)
	// Lost says that an address has refused or closed its connection.
	Lost(address string)
}

// Network is a node's way to its peers.
type Network interface {
	Start(Receiver)
	// Send takes the packet, and never blocks. It may lose it.
	Send(address string, packet []byte)
	// SendBulk is Send for packets that can be large, and never delays those of
	// Send. Flows take turns, and the packets of one flow keep their order.
	SendBulk(address string, flow uint64, packet []byte)
	// HangUp has the next packet resolve and dial the address anew.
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

	mu     sync.Mutex
	links  map[lane]*link
	trunks map[string]*trunk
}

// NewTCP owns the listener.
func NewTCP(listener net.Listener, secret string, upgrade Upgrade, log zerolog.Logger) *TCP {
	// A peer that is set up wrongly tries ten times a second.
	log = log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 10 * time.Second})
	t := &TCP{credentials: newCredentials(secret, upgrade), listener: listener, log: log, links: map[lane]*link{}, trunks: map[string]*trunk{}}
	t.open, t.close = context.WithCancel(context.Background())
	return t
}

// Start implements Network.
func (t *TCP) Start(receiver Receiver) {
	t.receiver = receiver
	t.running.Go(t.acceptAll)
}

// Close implements Network.
func (t *TCP) Close() {
	t.mu.Lock()
	t.close()
	t.mu.Unlock()
	_ = t.listener.Close() // Nothing is lost with it.
	t.running.Wait()
}

func (t *TCP) acceptAll() {
	unproven := make(chan struct{}, maxHandshakes)
	for {
		unproven <- struct{}{}
		conn, err := t.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // It is most likely out of files.
			<-unproven
			time.Sleep(redialAfter)
			continue
		}
		go func() {
			answered, err := t.answer(t.open, conn)
			<-unproven
			if err == nil {
				t.receive(answered)
			} else if !errors.Is(err, io.EOF) && t.open.Err() == nil {
				t.log.Warn().Err(err).Stringer("from", conn.RemoteAddr()).Msg("refused a connection to the peer address")
			}
		}()
	}
}

func (t *TCP) receive(conn proven) {
	switch conn.use {
	case forStreams:
		t.receiveStreams(conn)
	case forBulkPackets:
		go sayAlive(conn)
		t.receivePackets(conn)
	default:
		t.receivePackets(conn)
	}
}

func (t *TCP) receivePackets(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(t.open, func() { _ = conn.Close() })()
	input := bufio.NewReaderSize(conn, 64<<10)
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
	// No checksum covers the length, so memory is taken only as the bytes come.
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
