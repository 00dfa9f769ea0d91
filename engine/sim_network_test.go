package engine_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// weather is how well the network and the disks work.
type weather struct {
	// latency and sync are the longest. Packets overtake each other within it.
	latency, sync time.Duration
	// These are shares of the packets. One that is late takes up to 2 seconds.
	lost, repeated, late float64
}

var fairWeather = weather{latency: time.Millisecond, sync: 2 * time.Millisecond}

type link struct{ from, to string }

// block lets nothing pass from some nodes to others, and leaves the way back.
func (c *cluster) block(from, to []string) {
	c.logf("block %v -> %v", from, to)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range from {
		for _, b := range to {
			c.blocked[link{a, b}] = true
		}
	}
}

func (c *cluster) isolate(names ...string) {
	c.block(names, c.others(names...))
	c.block(c.others(names...), names)
}

func (c *cluster) reconnect() {
	c.logf("reconnect")
	c.locked(func() {
		clear(c.blocked)
		clear(c.busyUntil)
	})
}

// slowLinkRate, in bytes a second, is not much more than the clients send.
const slowLinkRate = 400_000

// slowLinks has a node's entries and streams queue behind each other, both ways, until reconnect.
func (c *cluster) slowLinks(name string) {
	c.logf("slow the links of %s", name)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.others(name) {
		c.busyUntil[link{name, other}], c.busyUntil[link{other, name}] = c.now, c.now
	}
}

// queue is called under the mutex, and returns how long a link takes to have sent some more bytes.
func (c *cluster) queue(l link, bytes int) time.Duration {
	busyUntil, slow := c.busyUntil[l]
	if !slow {
		return 0
	}
	c.busyUntil[l] = max(busyUntil, c.now) + time.Duration(bytes)*time.Second/slowLinkRate
	return c.busyUntil[l] - c.now
}

// network is a process's peer.Network.
type network struct{ *process }

func (n network) Start(receiver peer.Receiver) { n.locked(func() { n.receiver = receiver }) }
func (n network) Close()                       { n.locked(func() { n.receiver = nil }) }
func (network) HangUp(string)                  {}

func (c *cluster) machineAt(address string) *machine {
	return c.machines[strings.TrimSuffix(address, addressOf(""))]
}

// topicOf reads a packet's kind and spool from the mesh's envelope.
func topicOf(packet []byte) (kind, spool uint64) {
	var cluster, run uint64
	var from string
	c := wire.Decoder(packet)
	wire.Uint(&c, &kind)
	wire.Uint(&c, &cluster)
	wire.Uint(&c, &run)
	c.String(&from)
	wire.Uint(&c, &spool)
	return kind, spool
}

func (n network) Send(address string, packet []byte) { n.send(address, packet, false) }

func (n network) SendBulk(address string, _ uint64, packet []byte) { n.send(address, packet, true) }

func (n network) send(address string, packet []byte, bulk bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	to := n.machineAt(address)
	kind, spool := topicOf(packet)
	if n.packets[spool]++; n.dead || n.blocked[link{n.machine.name, to.name}] {
		return
	}
	chance := n.luck(mix(hashOf(n.machine.name, to.name), kind, spool))
	for again := chance.Float64() >= n.weather.lost; again; again = chance.Float64() < n.weather.repeated {
		takes := n.latency(chance)
		if chance.Float64() < n.weather.late {
			takes = between(chance, takes, 2*time.Second)
		}
		if bulk {
			takes += n.queue(link{n.machine.name, to.name}, len(packet))
		}
		n.schedule(n.now+takes, chance.Uint64(), nil, func() { n.arrive(to, packet) })
	}
}

func (c *cluster) latency(chance *rand.Rand) time.Duration {
	return between(chance, 50*time.Microsecond, c.weather.latency)
}

func (n network) arrive(to *machine, packet []byte) {
	n.mu.Lock()
	deliver := func() {}
	switch p, own := to.process, n.receiver; {
	case p != nil && p.paused:
		p.backlog = append(p.backlog, &happening{at: n.now, run: func() { n.arrive(to, packet) }})
	case p != nil && p.receiver != nil:
		receiver := p.receiver
		deliver = func() { receiver.Deliver(packet) }
	case to.refuses && own != nil && !n.paused:
		deliver = func() { own.Lost(addressOf(to.name)) }
	}
	n.mu.Unlock()
	deliver()
}

func (n network) Dial(_ context.Context, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	far := n.machineAt(address).process
	if n.dead || far == nil || far.receiver == nil {
		return nil, syscall.ECONNREFUSED
	}
	ours, theirs, receiver := n.newStream(), far.newStream(), far.receiver
	ours.other, theirs.other = theirs, ours
	ours.carry(func() { n.running.Go(func() { receiver.Accept(theirs) }) })
	return ours, nil
}

// stream is one end of a connection. Like TCP it keeps order, and outlasts a partition.
type stream struct {
	net.Conn // Nothing asks for the rest.
	owner    *process
	other    *stream
	changed  *sync.Cond

	// underway is what it has sent and has yet to arrive.
	underway []func()
	// notBefore is when a slow link will have carried that.
	notBefore time.Duration
	unread    []byte
	err       error
	closed    bool
	// deadlines counts those that were set, so that only the last applies.
	deadlines int
}

func (p *process) newStream() *stream {
	s := &stream{owner: p, changed: sync.NewCond(&p.mu)}
	p.streams = append(p.streams, s)
	return s
}

// carry is called under the mutex, and so is arrive.
func (s *stream) carry(arrive func()) {
	if s.underway = append(s.underway, arrive); len(s.underway) == 1 {
		s.transmit(0)
	}
}

func (s *stream) transmit(after time.Duration) {
	p, far := s.owner, s.other.owner
	chance := p.luck(hashOf("stream", p.machine.name, far.machine.name))
	p.schedule(p.now+after+p.latency(chance), chance.Uint64(), far, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.blocked[link{p.machine.name, far.machine.name}] && !far.dead {
			s.transmit(200 * time.Millisecond)
			return
		}
		if s.notBefore > p.now {
			s.transmit(s.notBefore - p.now)
			return
		}
		for _, arrive := range s.underway {
			arrive()
		}
		s.underway = nil
		s.other.changed.Broadcast()
	})
}

// reset is called under the mutex.
func (s *stream) reset() {
	if !s.closed {
		s.closed, s.unread, s.err = true, nil, net.ErrClosed
		s.changed.Broadcast()
		s.carry(func() { s.other.err = io.EOF })
	}
}

func (s *stream) Close() error {
	s.owner.locked(s.reset)
	return nil
}

func (s *stream) Write(data []byte) (int, error) {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	if s.closed {
		return 0, net.ErrClosed
	}
	sent := string(data)
	s.notBefore = s.owner.now + s.owner.queue(link{s.owner.machine.name, s.other.owner.machine.name}, len(data))
	s.carry(func() { s.other.unread = append(s.other.unread, sent...) })
	return len(data), nil
}

func (s *stream) Read(into []byte) (int, error) {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	for len(s.unread) == 0 && s.err == nil {
		s.changed.Wait()
	}
	if s.closed || len(s.unread) == 0 {
		return 0, s.err
	}
	count := copy(into, s.unread)
	s.unread = s.unread[count:]
	return count, nil
}

// SetReadDeadline gets a time of the bubble's clock, which stands still.
func (s *stream) SetReadDeadline(deadline time.Time) error {
	p := s.owner
	p.mu.Lock()
	defer p.mu.Unlock()
	s.deadlines++
	if set := s.deadlines; !deadline.IsZero() {
		p.schedule(p.now+time.Until(deadline), 0, p, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if s.deadlines == set && s.err == nil {
				s.err = os.ErrDeadlineExceeded
				s.changed.Broadcast()
			}
		})
	}
	return nil
}
