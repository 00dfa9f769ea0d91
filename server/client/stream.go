package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"
)

// stream is the body of a reply that comes bit by bit, on a connection of its own.
type stream struct {
	conn  net.Conn
	body  io.Reader
	close func()
}

// Read gives up on a server that has gone quiet, as a live one sends a line every few seconds.
func (s *stream) Read(into []byte) (int, error) {
	if err := s.conn.SetDeadline(time.Now().Add(attemptTimeout)); err != nil {
		return 0, err
	}
	return s.body.Read(into)
}

func (s *stream) Close() error {
	s.close()
	return nil
}

// exchange also reports whether any of the request may have left.
func (c *call) exchange(ctx context.Context) (sent bool, err error) {
	if !c.streamed {
		return c.pool.exchange(ctx, c.head, c.body, &c.reply)
	}
	conn, err := c.pool.dial(ctx)
	if err != nil {
		return false, err
	}
	forget := context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := &stream{conn: conn, close: func() { forget(); _ = conn.Close() }}
	err = c.begin(s)
	if err == nil && c.reply.StatusCode()/100 == 2 {
		c.stream = s
		return true, nil
	}
	s.close()
	if err != nil {
		return true, cmp.Or(ctx.Err(), err)
	}
	return true, nil
}

// begin may wait as long as it takes for the reply's head, since a replay reads all that it will send first.
func (c *call) begin(s *stream) error {
	if c.headTimeout > 0 {
		_ = s.conn.SetDeadline(time.Now().Add(c.headTimeout)) // The write fails if this does.
	}
	if _, err := (&net.Buffers{c.head, c.body}).WriteTo(s.conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(s.conn), nil) //nolint:bodyclose // That would read it to its end.
	if err != nil {
		return err
	}
	s.body = reply.Body
	c.reply.Reset()
	c.reply.SetStatusCode(reply.StatusCode)
	c.reply.Header.Set(fasthttp.HeaderRetryAfter, reply.Header.Get(fasthttp.HeaderRetryAfter))
	c.reply.Header.Set(errorHeader, reply.Header.Get(errorHeader))
	if reply.StatusCode/100 != 2 {
		_, err = io.Copy(c.reply.BodyWriter(), io.LimitReader(s, 64<<10))
	}
	return err
}

// readLines also reports whether the stream began. A line {"error": ...} ends it.
func readLines[T any](ctx context.Context, c *call, visit func(T) error) (began bool, err error) {
	defer c.release()
	c.streamed = true
	if err := c.do(ctx); err != nil {
		return false, err
	}
	defer c.stream.close()
	for lines := bufio.NewReaderSize(c.stream, 64<<10); err == nil; {
		var text []byte
		text, err = lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return true, nil
		} else if err != nil {
			return true, cmp.Or(ctx.Err(), err)
		}
		if bytes.HasPrefix(text, []byte(`{"error":`)) {
			return true, errorLine(text)
		}
		var line T
		err = json.Unmarshal(text, &line)
		if err == nil {
			err = visit(line)
		}
	}
	return true, err
}

func errorLine(text []byte) error {
	var line struct {
		Error  Error `json:"error"`
		Status int   `json:"status"`
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return err
	}
	line.Error.Status = line.Status
	return &line.Error
}
