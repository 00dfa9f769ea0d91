package web

import (
	"crypto/tls"
	"net"
)

// socket returns the connection beneath TLS, if there is any TLS.
func socket(c net.Conn) net.Conn {
	if secure, ok := c.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return c
}

// shakeHands comes before each read. A handshake costs as much as a hundred requests, so it
// leaves the loop. If it fails, the read returns its error.
func (c *conn) shakeHands() {
	if c.pendingTLS == nil {
		return
	}
	c.onLoop.Leave()
	_ = c.pendingTLS.Handshake()
	c.pendingTLS = nil
	c.onLoop.Rejoin()
}
