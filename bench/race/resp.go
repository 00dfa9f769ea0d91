package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

// respPool is a client for Redis's protocol, RESP2. It is as light as Bobbin's client, so that
// on shared cores neither takes more from its server: a connection for each call that runs
// at once, one write for a call, and replies read in place.
type respPool struct {
	address string

	mu   sync.Mutex
	idle []*respConn
}

// respConn keeps its first error, after which every read returns nothing.
type respConn struct {
	conn     net.Conn
	input    *bufio.Reader
	output   []byte
	deadline time.Time
	err      error
}

// exchange sends the commands that write makes. Read must take all their replies.
func (p *respPool) exchange(write, read func(*respConn)) error {
	c, err := p.take()
	if err != nil {
		return err
	}
	c.output = c.output[:0]
	write(c)
	c.flush()
	read(c)
	if c.err != nil {
		_ = c.conn.Close() // Replies may be left on it.
		return c.err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
	return nil
}

func (p *respPool) take() (c *respConn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
		return c, nil
	}
	conn, err := net.Dial("tcp", p.address)
	if err != nil {
		return nil, err
	}
	// A whole payload must fit, to be read in place.
	return &respConn{conn: conn, input: bufio.NewReaderSize(conn, 2*load.MaxPayloadBytes)}, nil
}

// Close must follow the last exchange.
func (p *respPool) Close() {
	for _, c := range p.idle {
		_ = c.conn.Close()
	}
}

// command begins a command with some words, to which the caller adds so many more.
func (c *respConn) command(more int, words ...string) {
	c.output = appendHead(c.output, '*', len(words)+more)
	for _, word := range words {
		c.output = appendWord(c.output, word)
	}
}

// commandWith makes a whole command, whose words are followed by a list.
func (c *respConn) commandWith(list []string, words ...string) {
	c.command(len(list), words...)
	for _, word := range list {
		c.output = appendWord(c.output, word)
	}
}

const lineEnd = "\r\n"

func appendHead(dst []byte, kind byte, length int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(length), 10), lineEnd...)
}

func appendWord[T string | []byte](dst []byte, word T) []byte {
	return append(append(appendHead(dst, '$', len(word)), word...), lineEnd...)
}

func (c *respConn) flush() {
	// Moving a deadline is dear, so Bobbin's client too does it once a second.
	if deadline := time.Now().Add(time.Minute); deadline.Sub(c.deadline) > time.Second {
		c.deadline, c.err = deadline, c.conn.SetDeadline(deadline)
	}
	_, err := c.conn.Write(c.output)
	c.err = cmp.Or(c.err, err)
}

// line reads the first line of a reply, which must be of a kind.
func (c *respConn) line(kind byte) []byte {
	if c.err != nil {
		return nil
	}
	line, err := c.input.ReadSlice('\n')
	line = bytes.TrimSuffix(line, []byte(lineEnd))
	switch {
	case err != nil:
		c.err = err
	case len(line) == 0 || line[0] != kind:
		c.err = fmt.Errorf("redis answered %.300q", line)
	default:
		return line[1:]
	}
	return nil
}

func (c *respConn) number(kind byte) int {
	number, err := strconv.Atoi(string(c.line(kind)))
	c.err = cmp.Or(c.err, err)
	return number
}

func (c *respConn) status()      { c.line('+') }
func (c *respConn) integer() int { return c.number(':') }

// array returns the number of elements that follow, or -1 for a null.
func (c *respConn) array() int { return c.number('*') }

// bulk returns a string that is valid until the next read.
func (c *respConn) bulk() []byte {
	length := c.number('$')
	if c.err != nil || length < 0 {
		return nil
	}
	text, err := c.input.Peek(length + len(lineEnd))
	if err != nil {
		c.err = err
		return nil
	}
	_, _ = c.input.Discard(len(text)) // It is buffered.
	return text[:length]
}
