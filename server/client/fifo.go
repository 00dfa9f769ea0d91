package client

import "sync"

// A worker keeps the order of a FIFO queue by leasing one message a request.
// The server delivers nothing more of a group while one of its messages is
// pending or delayed. So the worker never holds a group's later messages: they
// cannot overtake a retry, lose an attempt in a crash, or occupy the handlers
// that other groups need.

// receiveNext leases a message for a handler that has just finished one, or
// frees the handler if none is ready. Busy handlers thus receive side by side,
// where the worker's one poll would feed them a round trip apart.
func (w *worker) receiveNext() {
	deliveries, err := w.client.ReceiveBatch(w.polling, w.queue, 1, 0)
	if err != nil && !isFinal(err) { // The worker's own poll returns a final error.
		w.report("", err)
	}
	if len(deliveries) == 0 {
		<-w.busy
		return
	}
	w.start(deliveries[0])
}

// groupLocks runs the handlers of each FIFO group one at a time. The server
// alone cannot: once a lease is lost or its message removed, it delivers the
// group again, though the handler may still be running.
type groupLocks struct {
	mu sync.Mutex
	// last has, for each group in use, a channel that closes when its newest holder unlocks.
	last map[string]chan struct{}
}

// lock waits for all who asked for the group before.
func (g *groupLocks) lock(group string) (unlock func()) {
	unlocked := make(chan struct{})
	g.mu.Lock()
	previous := g.last[group]
	g.last[group] = unlocked
	g.mu.Unlock()
	if previous != nil {
		<-previous
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.last[group] == unlocked {
			delete(g.last, group)
		}
		close(unlocked)
	}
}
