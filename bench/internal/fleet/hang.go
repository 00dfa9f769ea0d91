package fleet

import (
	"errors"
	"sync"
)

// syncGate lets the syncs of a node's processes pass, unless its disk hangs.
type syncGate struct {
	mu      sync.Mutex
	changed *sync.Cond
	hangs   int
}

func (g *syncGate) add(hangs int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hangs += hangs
	g.changed.Broadcast()
}

func (g *syncGate) awaitOpen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.hangs > 0 {
		g.changed.Wait()
	}
}

// WatchSyncs has each sync of a node that has yet to start pass through the
// harness, so that HangDisk can hold it back. It needs Linux 5.8.
func (n *Node) WatchSyncs() {
	n.syncs = new(syncGate)
	n.syncs.changed = sync.NewCond(&n.syncs.mu)
}

// HangDisk keeps the node's syncs from returning until resume is called. The
// rest of the process runs on, as it does over a disk that has stopped.
func (n *Node) HangDisk() (resume func(), err error) {
	if n.syncs == nil {
		return nil, errors.New("only a node whose syncs are watched can have its disk hung")
	}
	n.syncs.add(1)
	return func() { n.syncs.add(-1) }, nil
}
