//go:build !noepoll

package epoll

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
)

// state is where a socket's coroutine stands. Its loop's mutex guards it.
type state uint8

const (
	// running is also that of a coroutine which has not started, or has ended.
	running state = iota
	// runningAndWoken is queued again as soon as it parks.
	runningAndWoken
	parked
	queued
)

// socket implements Conn.
type socket struct {
	loop          *loop
	fd            int
	local, remote net.Addr
	state         state

	// These belong to the coroutine, and to its loop while it is parked.
	next  func() (leaving, alive bool)
	yield func(leaving bool) bool
	away  bool
	// reads counts those since it last parked.
	reads int

	// readable is cleared when a read has emptied the socket, which spares the read that would fail.
	// That tells nothing of the end of the input, so hungUp stays set.
	readable, hungUp            atomic.Bool
	readDeadline, writeDeadline deadline

	// closing is set by BeginClose.
	closing atomic.Bool
	// closed is set by Close. The descriptor stays open until the coroutine ends, so that it
	// cannot be reused under a read. Other goroutines hold descriptor while they use it.
	closed     atomic.Bool
	descriptor sync.Mutex
}

// adopt takes the socket away from Go's own poller, which would wake a thread for each request.
func (l *loop) adopt(plain *net.TCPConn) (*socket, error) {
	s := &socket{loop: l, local: plain.LocalAddr(), remote: plain.RemoteAddr()}
	raw, err := plain.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := cmp.Or(controlErr, err); err != nil {
		return nil, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.watch(s.fd, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLRDHUP); err != nil {
		return nil, errors.Join(err, unix.Close(s.fd))
	}
	l.sockets[int32(s.fd)] = s
	_ = plain.Close() // The copy keeps the socket open.
	return s, nil
}

func (s *socket) note(events uint32) {
	if events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		s.hungUp.Store(true)
	}
	if events&unix.EPOLLIN != 0 {
		s.readable.Store(true)
	}
}

func (s *socket) Start(serve func()) {
	s.next, _ = iter.Pull(func(yield func(bool) bool) {
		s.yield = yield
		withBallast(serve)
	})
	s.loop.mu.Lock()
	defer s.loop.mu.Unlock()
	s.state = parked
	s.loop.wake(s)
}

// withBallast calls serve under a large frame. The collector halves a stack of which less than a quarter
// is in use, so a coroutine that waits for a request would otherwise have to grow its stack again for each.
//
//go:noinline
func withBallast(serve func()) {
	var ballast [2 << 10]byte
	serve()
	runtime.KeepAlive(&ballast)
}

// resume runs the coroutine until it parks, leaves or ends.
func (s *socket) resume() {
	leaving, alive := s.next()
	switch {
	case !alive:
		s.end()
	case leaving:
		go s.resume()
	default:
		s.loop.mu.Lock()
		defer s.loop.mu.Unlock()
		woken := s.state == runningAndWoken
		s.state = parked
		if woken {
			s.loop.wake(s)
		}
	}
}

func (s *socket) end() {
	_ = s.SetDeadline(time.Time{}) // It never fails.
	s.descriptor.Lock()
	s.closed.Store(true)
	s.descriptor.Unlock()

	l := s.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sockets, int32(s.fd))
	_ = unix.Close(s.fd) // That also takes it out of epoll.
	if l.closing {
		l.ring()
	}
}

func (s *socket) Park() {
	s.reads = 0
	s.yield(false)
}

func (s *socket) Wake() {
	s.loop.mu.Lock()
	defer s.loop.mu.Unlock()
	s.loop.wake(s)
}

func (s *socket) Leave() {
	if !s.away {
		s.away = true
		s.yield(true)
	}
}

func (s *socket) Rejoin() { s.away = false }

func (s *socket) Drive(c eventloop.Committer) bool {
	if !s.away {
		s.loop.drive(c)
	}
	return !s.away
}

// check returns why a read or a write cannot go on, or nil.
func (s *socket) check(d *deadline) error {
	switch {
	case s.closed.Load():
		return net.ErrClosed
	case d.passed.Load():
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (s *socket) failure(op string, cause error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: s.local, Addr: s.remote, Err: cause}
}

func (s *socket) Read(into []byte) (int, error) {
	for len(into) > 0 {
		if err := s.check(&s.readDeadline); err != nil {
			return 0, s.failure("read", err)
		}
		if !s.readable.Swap(false) && !s.hungUp.Load() {
			s.Park()
			continue
		}
		s.giveWay()
		switch n, err := receive(s.fd, into); {
		case errors.Is(err, syscall.EAGAIN):
			s.Park()
		case err != nil:
			return 0, s.failure("read", err)
		case n == 0:
			return 0, cmp.Or(s.check(&s.readDeadline), io.EOF)
		default:
			if n == len(into) {
				s.readable.Store(true)
			}
			return n, nil
		}
	}
	return 0, nil
}

// readsInATurn is enough for a request's head and its body.
const readsInATurn = 2

// giveWay comes before each read. It keeps a client that always has more to say from keeping the loop.
func (s *socket) giveWay() {
	if s.reads >= readsInATurn && !s.away {
		s.Wake()
		s.Park()
	}
	s.reads++
}

func (s *socket) Write(data []byte) (written int, err error) {
	for written < len(data) {
		if s.closing.Load() {
			n, err := s.writeLast(data[written:])
			return written + n, err
		}
		if err := s.check(&s.writeDeadline); err != nil {
			return written, s.failure("write", err)
		}
		switch n, err := send(s.fd, data[written:]); {
		case errors.Is(err, syscall.EAGAIN):
			s.Park()
		case err != nil:
			return written, s.failure("write", err)
		default:
			written += n
		}
	}
	return written, nil
}

func (s *socket) BeginClose() {
	s.closing.Store(true)
	s.Wake() // A write that is waiting may hold a lock that the caller needs.
}

func (s *socket) writeLast(data []byte) (written int, err error) {
	controlErr := s.Control(func(fd uintptr) { written, err = send(int(fd), data) })
	if err == nil && written < len(data) {
		err = io.ErrShortWrite
	}
	return written, cmp.Or(controlErr, err)
}

// Control is as in syscall.RawConn.
func (s *socket) Control(use func(fd uintptr)) error {
	s.descriptor.Lock()
	defer s.descriptor.Unlock()
	if s.closed.Load() {
		return net.ErrClosed
	}
	use(uintptr(s.fd))
	return nil
}

// CloseWrite is as in net.TCPConn.
func (s *socket) CloseWrite() error { return syscall.Shutdown(s.fd, syscall.SHUT_WR) }

// Close tells the client at once, whatever the coroutine is doing.
func (s *socket) Close() error {
	defer s.Wake()
	return s.Control(func(fd uintptr) {
		s.closed.Store(true)
		_ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) // It fails if the client has gone first.
	})
}

func (s *socket) LocalAddr() net.Addr  { return s.local }
func (s *socket) RemoteAddr() net.Addr { return s.remote }

func (s *socket) SetDeadline(at time.Time) error {
	return errors.Join(s.SetReadDeadline(at), s.SetWriteDeadline(at))
}

func (s *socket) SetReadDeadline(at time.Time) error {
	s.readDeadline.set(at, s)
	return nil
}

func (s *socket) SetWriteDeadline(at time.Time) error {
	s.writeDeadline.set(at, s)
	return nil
}
