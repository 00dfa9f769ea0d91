package servertest

import (
	"strings"
	"sync"
)

// Log is a logger's output that can be read at any time, as fasthttp may still
// report on a connection after Shutdown has returned.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
