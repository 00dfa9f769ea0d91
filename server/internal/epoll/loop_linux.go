//go:build !noepoll

package epoll

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
)

const eventsAtOnce = 256

// loop is one event loop. All its state is under the mutex, so that another goroutine can
// take it over in the middle of a round.
type loop struct {
	epoll int
	// doorbell is an eventfd, by which other goroutines end the loop's sleep.
	doorbell int
	watchdog watchdog

	mu      sync.Mutex
	sockets map[int32]*socket
	// ready has the sockets to resume, from ready[next] on.
	ready      []*socket
	next       int
	committers []eventloop.Committer
	// asleep is set while the loop may be blocked in epoll, and nobody has rung.
	asleep, closing bool
}

func startLoop() (_ *loop, err error) {
	l := &loop{sockets: map[int32]*socket{}}
	l.watchdog.takeOver = l.run
	l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	l.doorbell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, errors.Join(err, unix.Close(l.epoll))
	}
	if err := l.watch(l.doorbell, unix.EPOLLIN); err != nil {
		return nil, errors.Join(err, l.release())
	}
	go l.run()
	return l, nil
}

// watch asks only for changes, so a socket whose input is not wanted yet does not keep the loop awake.
func (l *loop) watch(fd int, events uint32) error {
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(fd)})
}

func (l *loop) release() error { return errors.Join(unix.Close(l.epoll), unix.Close(l.doorbell)) }

func (l *loop) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing = true
	l.ring()
}

// ring is called under the mutex, after giving the loop something to do.
func (l *loop) ring() {
	if l.asleep {
		l.asleep = false
		_, _ = unix.Write(l.doorbell, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // Its count is far from full, and is never read.
	}
}

// run returns once the loop has ended, or another goroutine has taken it over.
func (l *loop) run() {
	events := make([]unix.EpollEvent, eventsAtOnce)
	for l.poll(events) && l.resumeReady() && l.collect(events) && l.commit() && l.resumeReady() {
		continue
	}
}

// maxCollects bounds how long the first request of a round waits for others to share its sync.
const maxCollects = 3

// collect takes in the requests that have arrived during the round, so that they need no sync of
// their own. It waits for none. It reports false if the loop has been taken over, or has ended.
func (l *loop) collect(events []unix.EpollEvent) bool {
	for range maxCollects {
		if _, toCommit := l.pending(); !toCommit {
			break
		}
		if !l.poll(events) {
			return false
		}
		if toResume, _ := l.pending(); !toResume {
			break
		}
		if !l.resumeReady() {
			return false
		}
	}
	return true
}

func (l *loop) pending() (toResume, toCommit bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next < len(l.ready), len(l.committers) > 0
}

// poll reports false once the loop has ended.
func (l *loop) poll(events []unix.EpollEvent) bool {
	l.mu.Lock()
	if l.closing && len(l.sockets) == 0 && len(l.committers) == 0 {
		l.mu.Unlock()
		_ = l.release() // Nothing is left to use them.
		return false
	}
	timeout := 0
	if l.next == len(l.ready) && len(l.committers) == 0 {
		l.asleep, timeout = true, -1
	}
	l.mu.Unlock()

	n, err := unix.EpollWait(l.epoll, events, timeout)
	if err != nil && !errors.Is(err, unix.EINTR) {
		panic(fmt.Sprintf("epoll: the loop's own descriptor has failed: %v", err))
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.asleep = false
	for _, event := range events[:max(n, 0)] {
		if s := l.sockets[event.Fd]; s != nil {
			s.note(event.Events)
			l.wake(s)
		}
	}
	return true
}

// wake is called under the mutex.
func (l *loop) wake(s *socket) {
	switch s.state {
	case parked:
		s.state = queued
		l.ready = append(l.ready, s)
		l.ring()
	case running:
		s.state = runningAndWoken
	}
}

// resumeReady leaves the sockets that become ready meanwhile for its next call. It reports
// false if the loop has been taken over.
func (l *loop) resumeReady() bool {
	l.mu.Lock()
	l.ready, l.next = slices.Delete(l.ready, 0, l.next), 0
	count := len(l.ready)
	l.mu.Unlock()
	for range count {
		s := l.takeReady()
		if s.away {
			go s.resume()
			continue
		}
		step := l.watchdog.begin()
		s.resume()
		if !l.watchdog.end(step) {
			return false
		}
	}
	return true
}

func (l *loop) takeReady() *socket {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.ready[l.next]
	l.ready[l.next], s.state = nil, running
	l.next++
	return s
}

func (l *loop) drive(c eventloop.Committer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.committers, c) {
		l.committers = append(l.committers, c)
		l.ring()
	}
}

// commit syncs one spool itself. Any others sync meanwhile, each on its own goroutine. It
// reports false if the loop has been taken over.
func (l *loop) commit() bool {
	l.mu.Lock()
	if len(l.committers) == 0 {
		l.mu.Unlock()
		return true
	}
	first := l.committers[0]
	for _, other := range l.committers[1:] {
		other.Wake()
	}
	l.committers = slices.Delete(l.committers, 0, len(l.committers))
	l.mu.Unlock()

	step := l.watchdog.begin()
	first.Commit()
	return l.watchdog.end(step)
}
