package peer

import (
	"bufio"
	"net"
)

const bufferBytes = 256 << 10

// bufferedConn lies under the TLS of a link, which would make a system call for each
// record of 16 KiB. One goroutine may read it, and one write it.
type bufferedConn struct {
	net.Conn
	// Each is nil until it is asked for, after the handshake.
	input  *bufio.Reader
	output *bufio.Writer
}

// readAhead has each Read from now on take all that has arrived.
func (c *bufferedConn) readAhead() { c.input = bufio.NewReaderSize(c.Conn, bufferBytes) }

func (c *bufferedConn) Read(data []byte) (int, error) {
	if c.input == nil {
		return c.Conn.Read(data)
	}
	return c.input.Read(data)
}

// holdWrites keeps back what is written from now on, until flush or until the buffer is
// full. Close this then, and not the TLS above it, which would write an alert.
func (c *bufferedConn) holdWrites() { c.output = bufio.NewWriterSize(c.Conn, bufferBytes) }

func (c *bufferedConn) Write(data []byte) (int, error) {
	if c.output == nil {
		return c.Conn.Write(data)
	}
	return c.output.Write(data)
}

func (c *bufferedConn) flush() error { return c.output.Flush() }
