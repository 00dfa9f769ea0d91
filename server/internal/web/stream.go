package web

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http/httputil"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/admin"
)

const (
	linesType = "application/x-ndjson"
	// chunked is fasthttp's length for a stream.
	chunked = -1
)

// Stream makes the reply a stream of any length, which produce writes. That goes
// on after the handler has returned, so produce must not use the request. It is
// given a context that ends at shutdown, and its writes fail once the client has
// read nothing for a minute.
func (p *Polls) Stream(ctx *fasthttp.RequestCtx, produce func(context.Context, *Lines)) error {
	overLimit := p.enter()
	if overLimit {
		p.leave()
		return p.errOverLimit()
	}
	ctx.SetContentType(linesType)
	p.startStream(ctx, produce)
	return nil
}

// startStream must follow p.enter, and leaves when the stream ends.
func (p *Polls) startStream(ctx *fasthttp.RequestCtx, produce func(context.Context, *Lines)) {
	client := connOf(ctx)
	ctx.SetBodyStream(wideStream{fasthttp.NewStreamReader(func(output *bufio.Writer) {
		defer p.leave()
		direct := flushingWriter{output, client}
		produce(p.running, &Lines{bufio.NewWriterSize(direct, 32<<10), direct})
	})}, chunked)
}

// wideStream has a stream written in chunks of up to 64 KiB. fasthttp's own are 4 KiB, and take two system calls each.
type wideStream struct{ io.ReadCloser }

func (wideStream) SupportsBodyWriteTo() bool { return true }

func (s wideStream) WriteTo(output io.Writer) (int64, error) {
	return io.CopyBuffer(output, s.ReadCloser, make([]byte, 64<<10))
}

// relayStream copies a peer's stream to the client as it comes, until either side
// ends. It ignores the limit on streams, as the peer may have begun a replay by now.
func (p *Polls) relayStream(ctx *fasthttp.RequestCtx, up *upstream, route admin.Route) {
	inLines := string(ctx.Response.Header.ContentType()) == linesType
	p.enter()
	p.startStream(ctx, func(running context.Context, output *Lines) {
		defer up.close()
		defer context.AfterFunc(running, up.close)()
		defer route.WhenReplaced(up.close)()
		_ = up.SetReadDeadline(time.Time{}) // The read fails if this does.
		input := httputil.NewChunkedReader(up.reader)
		if inLines {
			copyLines(output, bufio.NewReaderSize(input, 32<<10))
		} else {
			_, _ = io.Copy(output.direct, input) // However it ends, the stream is over.
		}
	})
}

// copyLines copies only whole lines, so that a client never has to parse half of one.
func copyLines(output *Lines, input *bufio.Reader) {
	for {
		line, err := input.ReadBytes('\n')
		if err != nil {
			return
		}
		_, _ = output.Write(line) // Flush gives the same error.
		buffered, _ := input.Peek(input.Buffered())
		if bytes.ContainsRune(buffered, '\n') { // The next line is here already, so one flush will do for both.
			continue
		}
		if err := output.Flush(); err != nil {
			return
		}
	}
}

// flushingWriter hands each write to fasthttp at once, and moves the write deadline on.
type flushingWriter struct {
	output *bufio.Writer
	client *conn
}

func (s flushingWriter) Write(data []byte) (int, error) {
	if err := s.client.Conn.SetWriteDeadline(time.Now().Add(replyTimeout)); err != nil {
		return 0, io.ErrClosedPipe
	}
	n, _ := s.output.Write(data) // Flush gives the same error.
	return n, s.output.Flush()
}

// Lines is the body of a stream. Its calls fail once the client has gone.
type Lines struct {
	*bufio.Writer
	direct flushingWriter
}

// Add writes a line, which is sent by the next Flush at the latest.
func (l *Lines) Add(value any) error {
	text, err := json.Marshal(value, replyOptions)
	if err != nil {
		return err
	}
	_, err = l.Write(append(text, '\n'))
	return err
}
