package peer

import (
	"bufio"
	"net"
	"sync"
)

const bufferBytes = 256 << 10

// bufferedConn lies under TLS, which would make a system call for each record of 16 KiB.
type bufferedConn struct {
	net.Conn
	input *bufio.Reader

	// mu is needed because closing TLS writes an alert, from any goroutine.
	mu sync.Mutex
	// output is nil until holdWrites.
	output *bufio.Writer
}

func (c *bufferedConn) Read(data []byte) (int, error) {
	if c.input == nil {
		return c.Conn.Read(data)
	}
	return c.input.Read(data)
}

// readAhead must not be called during a Read.
func (c *bufferedConn) readAhead() { c.input = bufio.NewReaderSize(c.Conn, bufferBytes) }

func (c *bufferedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.output == nil {
		return c.Conn.Write(data)
	}
	return c.output.Write(data)
}

// holdWrites keeps back what is written from now on, until flush or until the buffer is full.
func (c *bufferedConn) holdWrites() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.output = bufio.NewWriterSize(c.Conn, bufferBytes)
}

func (c *bufferedConn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Flush()
}
