package epoll

import (
	"net"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
)

// Conn is a connection on a loop. Any goroutine may call Wake, BeginClose, Close and the
// methods that set deadlines. The others are for the function that Start runs.
type Conn interface {
	net.Conn
	// Start runs serve as the connection's coroutine. The socket is closed when that returns.
	Start(serve func())

	// These are as in eventloop.Caller.
	Park()
	Wake()
	Leave()
	Drive(eventloop.Committer) bool
	// Rejoin undoes Leave, from the next time that the connection parks.
	Rejoin()
	// After BeginClose any goroutine may call Write, which then tries once and never waits.
	BeginClose()
}
