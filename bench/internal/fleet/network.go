package fleet

import (
	"net"
	"sync"
	"time"
)

// Way is one direction between two nodes.
type Way struct{ From, To *Node }

func (w Way) back() Way { return Way{w.To, w.From} }

// Network is a proxy for each node's connections to each other one.
type Network struct {
	mu      sync.Mutex
	changed *sync.Cond
	cuts    map[Way]int
	// throttles counts those in force. The last one has set bytesPerSecond.
	throttles      int
	bytesPerSecond float64
	// busyUntil is when each way will have sent all that it has taken.
	busyUntil map[Way]time.Time
	closed    bool
	listeners []net.Listener
	open      map[net.Conn]Way
}

func newNetwork() *Network {
	n := &Network{cuts: map[Way]int{}, busyUntil: map[Way]time.Time{}, open: map[net.Conn]Way{}}
	n.changed = sync.NewCond(&n.mu)
	return n
}

// Cut holds back all that goes some ways, on whichever side's connections. It
// arrives late once they are mended, as it would over TCP.
func (n *Network) Cut(ways ...Way) (mend func()) {
	add := func(change int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, way := range ways {
			n.cuts[way] += change
		}
		n.changed.Broadcast()
	}
	add(1)
	return func() { add(-1) }
}

// Throttle limits each way to a rate, which all its connections share.
func (n *Network) Throttle(bytesPerSecond float64) (restore func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.throttles++
	n.bytesPerSecond = bytesPerSecond
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.throttles--
	}
}

// reserve returns how long bytes that are sent now take to arrive.
func (n *Network) reserve(way Way, bytes int) time.Duration {
	// A way may make up for this much idle time, or late wake-ups would lower its rate.
	const slack = 20 * time.Millisecond
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.throttles == 0 {
		return 0
	}
	start := time.Now().Add(-slack)
	if n.busyUntil[way].After(start) {
		start = n.busyUntil[way]
	}
	n.busyUntil[way] = start.Add(time.Duration(float64(bytes) / n.bytesPerSecond * float64(time.Second)))
	return time.Until(n.busyUntil[way])
}

// Reset closes the connections that were made some ways, and so loses what they hold.
func (n *Network) Reset(ways ...Way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for conn, its := range n.open {
		for _, way := range ways {
			if its == way {
				_ = conn.Close()
			}
		}
	}
}

func (n *Network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, listener := range n.listeners {
		_ = listener.Close()
	}
	for conn := range n.open {
		_ = conn.Close()
	}
	n.closed = true
	n.changed.Broadcast()
}

// link returns the address that stands for target.
func (n *Network) link(way Way, target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	n.listeners = append(n.listeners, listener)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go n.join(way, near, target)
		}
	}()
	return listener.Addr().String(), nil
}

func (n *Network) join(way Way, near net.Conn, target string) {
	defer near.Close()
	n.awaitOpen(way)
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	n.mu.Lock()
	n.open[near], n.open[far] = way, way
	n.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { n.carry(way, near, far) })
	n.carry(way.back(), far, near)
	both.Wait()

	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.open, near)
	delete(n.open, far)
}

func (n *Network) awaitOpen(way Way) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[way] > 0 && !n.closed {
		n.changed.Wait()
	}
}

// carry passes on a half-close as such, since a relay ends a poll by one.
func (n *Network) carry(way Way, from, to net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		count, readErr := from.Read(buffer)
		n.awaitOpen(way)
		time.Sleep(n.reserve(way, count))
		if _, err := to.Write(buffer[:count]); err != nil {
			_ = from.Close()
			return
		} else if readErr != nil {
			_ = to.(*net.TCPConn).CloseWrite() // If it fails, so does the other direction.
			return
		}
	}
}
