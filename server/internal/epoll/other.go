//go:build !linux || noepoll

package epoll

import "net"

// Supported reports whether connections are served on loops.
const Supported = false

// Loops takes no connection here.
type Loops struct{}

// Adopt returns nil.
func (*Loops) Adopt(net.Conn) Conn { return nil }

// Close does nothing.
func (*Loops) Close() {}
