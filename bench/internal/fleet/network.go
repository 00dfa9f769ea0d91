package fleet

import (
	"net"
	"sync"
	"time"
)

// Link is one direction between two nodes.
type Link struct{ From, To *Node }

func (l Link) reverse() Link { return Link{l.To, l.From} }

// Network is a proxy for each node's connections to each other one.
type Network struct {
	mu      sync.Mutex
	changed *sync.Cond
	cuts    map[Link]int
	// throttles counts the calls of Throttle in force. The last one has set bytesPerSecond.
	throttles      int
	bytesPerSecond float64
	// busyUntil is when each link will have sent all that it has taken.
	busyUntil map[Link]time.Time
	closed    bool
	listeners []net.Listener
	open      map[net.Conn]Link
}

func newNetwork() *Network {
	n := &Network{cuts: map[Link]int{}, busyUntil: map[Link]time.Time{}, open: map[net.Conn]Link{}}
	n.changed = sync.NewCond(&n.mu)
	return n
}

// Cut holds back the bytes on some links, whichever node made the connection.
// They arrive late once the links are restored, as they would over TCP.
func (n *Network) Cut(links ...Link) (restore func()) {
	add := func(change int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, link := range links {
			n.cuts[link] += change
		}
		n.changed.Broadcast()
	}
	add(1)
	return func() { add(-1) }
}

// Throttle limits each link to a rate, which all its connections share.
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
func (n *Network) reserve(link Link, bytes int) time.Duration {
	// A link may make up for this much idle time, or late wake-ups would lower its rate.
	const slack = 20 * time.Millisecond
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.throttles == 0 {
		return 0
	}
	start := time.Now().Add(-slack)
	if n.busyUntil[link].After(start) {
		start = n.busyUntil[link]
	}
	n.busyUntil[link] = start.Add(time.Duration(float64(bytes) / n.bytesPerSecond * float64(time.Second)))
	return time.Until(n.busyUntil[link])
}

// Reset closes the connections that were made over some links, so the bytes in them are lost.
func (n *Network) Reset(links ...Link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for conn, madeOver := range n.open {
		for _, link := range links {
			if madeOver == link {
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

// listen opens a proxy for the connections that one node makes to another, and returns its address.
func (n *Network) listen(link Link, target string) (string, error) {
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
			go n.proxy(link, near, target)
		}
	}()
	return listener.Addr().String(), nil
}

func (n *Network) proxy(link Link, near net.Conn, target string) {
	defer near.Close()
	n.awaitOpen(link)
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	n.mu.Lock()
	n.open[near], n.open[far] = link, link
	n.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { n.forward(link, near, far) })
	n.forward(link.reverse(), far, near)
	both.Wait()

	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.open, near)
	delete(n.open, far)
}

func (n *Network) awaitOpen(link Link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[link] > 0 && !n.closed {
		n.changed.Wait()
	}
}

// forward copies one direction of a connection. It passes on a half-close as
// such, because the other direction may still have a reply to deliver.
func (n *Network) forward(link Link, from, to net.Conn) {
	for buffer := make([]byte, 32<<10); ; {
		count, readErr := from.Read(buffer)
		n.awaitOpen(link)
		time.Sleep(n.reserve(link, count))
		if _, err := to.Write(buffer[:count]); err != nil {
			_ = from.Close()
			return
		} else if readErr != nil {
			_ = to.(*net.TCPConn).CloseWrite() // If it fails, so does the other direction.
			return
		}
	}
}
