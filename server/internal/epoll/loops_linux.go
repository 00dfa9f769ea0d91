//go:build !noepoll

package epoll

import (
	"net"
	"runtime"
	"sync"
)

// Supported reports whether connections are served on loops.
const Supported = true

// Loops shares connections among event loops, which it starts as they are needed. The zero
// value is ready to use.
type Loops struct {
	mu     sync.Mutex
	all    []*loop
	turn   int
	closed bool
}

// Adopt moves a connection to a loop, and closes the original. It returns nil, and changes
// nothing, if that is not plain TCP or the process is out of files.
func (ls *Loops) Adopt(accepted net.Conn) Conn {
	plain, isPlain := accepted.(*net.TCPConn)
	if !isPlain {
		return nil
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.closed {
		return nil
	}
	// The other half of the cores is for checkpoints, history, the collector and the kernel.
	if len(ls.all) < max(1, runtime.GOMAXPROCS(0)/2) {
		l, err := startLoop()
		if err != nil {
			return nil
		}
		ls.all = append(ls.all, l)
	}
	ls.turn++
	s, err := ls.all[(ls.turn-1)%len(ls.all)].adopt(plain)
	if err != nil {
		return nil
	}
	return s
}

// Close has each loop end with its last connection.
func (ls *Loops) Close() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.closed = true
	for _, l := range ls.all {
		l.close()
	}
}
