package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// maxStreams is far more than one peer has clients.
	maxStreams = 1 << 20
	// maxStreamWindow is how far a writer can be ahead of its reader. It bounds
	// both a stream's memory, and how long it can keep the others waiting.
	maxStreamWindow = 1 << 20
)

// streamMux is the one connection that all streams to an address share, so that forwarded
// requests do not each take a file descriptor.
type streamMux struct {
	open context.Context
	end  context.CancelFunc
	// lock is held to read or replace session. It is held across a dial, so it is a
	// channel, whose waiter can give up.
	lock    chan struct{}
	session *yamux.Session
}

func sessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.MaxIncomingStreams = maxStreams
	config.MaxStreamWindowSize = maxStreamWindow
	config.LogOutput = io.Discard // Each failure also reaches the streams.
	return config
}

// Dial implements Network.
func (t *TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	mux := t.muxTo(address)
	select {
	case mux.lock <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { <-mux.lock }()
	if mux.session == nil || mux.session.IsClosed() {
		conn, err := t.dial(ctx, address, forStreams)
		if err != nil {
			return nil, err
		}
		if conn.toOldRelease { // That release has no yamux, and uses a connection for each stream.
			return conn.Conn, nil
		}
		mux.session, err = startSession(mux.open, conn, yamux.Client)
		if err != nil {
			return nil, err
		}
	}
	opened, err := mux.session.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	return &stream{Stream: opened}, nil
}

func (t *TCP) muxTo(address string) *streamMux {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.muxes[address] == nil {
		open, end := context.WithCancel(t.open)
		t.muxes[address] = &streamMux{open: open, end: end, lock: make(chan struct{}, 1)}
	}
	return t.muxes[address]
}

// side is yamux.Client or yamux.Server.
type side func(net.Conn, *yamux.Config, func() (yamux.MemoryManager, error)) (*yamux.Session, error)

// startSession returns a session that owns conn, and ends with open at the latest.
func startSession(open context.Context, conn net.Conn, start side) (*yamux.Session, error) {
	session, err := start(conn, sessionConfig(), nil)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	go func() {
		select {
		case <-open.Done():
			_ = session.Close() // It never fails.
		case <-session.CloseChan():
		}
	}()
	return session, nil
}

func (t *TCP) receiveStreams(conn authConn) {
	if conn.toOldRelease {
		t.receiver.Accept(conn.Conn)
		return
	}
	session, err := startSession(t.open, conn, yamux.Server)
	if err != nil {
		return
	}
	for {
		accepted, err := session.AcceptStream()
		if err != nil {
			return
		}
		go t.receiver.Accept(&stream{Stream: accepted})
	}
}

// stream makes a yamux stream behave as a TCP connection does.
type stream struct {
	*yamux.Stream
	// reading is held for each read, and guards nothing else.
	reading      sync.Mutex
	readDeadline atomic.Pointer[time.Time]
	closed       atomic.Bool
}

var longAgo = time.Unix(1, 0)

func (s *stream) Read(into []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	n, err := s.Stream.Read(into)
	return n, s.translate(err)
}

func (s *stream) Write(data []byte) (int, error) {
	n, err := s.Stream.Write(data)
	return n, s.translate(err)
}

func (s *stream) translate(err error) error {
	switch {
	case err != nil && s.closed.Load():
		return net.ErrClosed
	case errors.Is(err, yamux.ErrTimeout):
		return os.ErrDeadlineExceeded
	}
	return err
}

func (s *stream) SetDeadline(deadline time.Time) error {
	return errors.Join(s.SetReadDeadline(deadline), s.SetWriteDeadline(deadline))
}

func (s *stream) SetReadDeadline(deadline time.Time) error {
	s.readDeadline.Store(&deadline)
	return s.Stream.SetReadDeadline(deadline)
}

// PeerClosed reports, without blocking, whether the other side has closed its half and
// all that it sent has been read. It returns false while a Read is waiting, as that Read
// will find out.
func (s *stream) PeerClosed() bool {
	if !s.reading.TryLock() {
		return false
	}
	defer s.reading.Unlock()
	_ = s.Stream.SetReadDeadline(longAgo) // These never fail.
	_, err := s.Stream.Read(nil)
	var deadline time.Time
	if set := s.readDeadline.Load(); set != nil {
		deadline = *set
	}
	_ = s.Stream.SetReadDeadline(deadline)
	return err != nil && !errors.Is(err, yamux.ErrTimeout)
}

// Close lets the other side read what has been written, and then fails its writes. It
// does not wait for that, as the shared connection may be blocked.
func (s *stream) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	_ = s.Stream.SetDeadline(longAgo) // It ends the reads and writes in progress.
	go func() {
		_ = s.CloseWrite() // These fail only if the shared connection has, which the other side sees too.
		_ = s.Reset()
	}()
	return nil
}
