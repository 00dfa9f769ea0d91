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

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

const (
	linesType = "application/x-ndjson"
	// chunked is fasthttp's length for a stream.
	chunked = -1
)

// Stream has produce write a reply of any length, once the handler has returned,
// so it must not use ctx. Its context ends at shutdown. A stream counts as a
// waiting receive, and ends if its client reads nothing for a minute.
func (p *Polls) Stream(ctx *fasthttp.RequestCtx, produce func(context.Context, *Lines)) error {
	if p.waiting.Add(1) > p.limit {
		p.waiting.Add(-1)
		return fault.New(fault.Unavailable, "the server has its maximum of %d waiting receives and streams (fixed bound, scope: node); try again", p.limit)
	}
	ctx.SetContentType(linesType)
	p.startStream(ctx, produce)
	return nil
}

// startStream takes over one count of waiting.
func (p *Polls) startStream(ctx *fasthttp.RequestCtx, produce func(context.Context, *Lines)) {
	client := ctx.Conn().(*conn)
	ctx.SetBodyStream(wideStream{fasthttp.NewStreamReader(func(output *bufio.Writer) {
		defer p.waiting.Add(-1)
		produce(p.open, &Lines{bufio.NewWriterSize(streamed{output, client}, 32<<10)})
	})}, chunked)
}

// wideStream leaves in large chunks. fasthttp's own are 4 KiB, and take two system calls each.
type wideStream struct{ io.ReadCloser }

func (wideStream) SupportsBodyWriteTo() bool { return true }

func (s wideStream) WriteTo(output io.Writer) (int64, error) {
	return io.CopyBuffer(output, s.ReadCloser, make([]byte, 64<<10))
}

// passStream relays a peer's stream as it comes. Whichever side goes first, the
// other is closed. It cannot refuse, as a replay is under way by now.
func (p *Polls) passStream(ctx *fasthttp.RequestCtx, up *upstream, route engine.Route) {
	inLines := string(ctx.Response.Header.ContentType()) == linesType
	p.waiting.Add(1)
	p.startStream(ctx, func(open context.Context, output *Lines) {
		defer up.close()
		defer context.AfterFunc(open, up.close)()
		defer route.WhenReplaced(up.close)()
		_ = up.SetReadDeadline(time.Time{}) // The read fails if this does.
		input := httputil.NewChunkedReader(up.reader)
		if inLines {
			passLines(output, bufio.NewReaderSize(input, 32<<10))
		} else {
			passBytes(output, input)
		}
	})
}

// passLines passes only whole ones, so a stream that breaks off looks like any that ends early.
func passLines(output *Lines, input *bufio.Reader) {
	for {
		line, err := input.ReadBytes('\n')
		if err != nil {
			return
		}
		_, _ = output.Write(line) // Flush gives the same error.
		if rest, _ := input.Peek(input.Buffered()); !bytes.ContainsRune(rest, '\n') && output.Flush() != nil {
			return
		}
	}
}

func passBytes(output *Lines, input io.Reader) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := input.Read(buffer)
		_, _ = output.Write(buffer[:n]) // Flush gives the same error.
		if output.Flush() != nil || err != nil {
			return
		}
	}
}

// streamed passes each write on at once, with a new deadline.
type streamed struct {
	output *bufio.Writer
	client *conn
}

func (s streamed) Write(data []byte) (int, error) {
	if err := s.client.Conn.SetWriteDeadline(time.Now().Add(replyTimeout)); err != nil {
		return 0, io.ErrClosedPipe
	}
	n, _ := s.output.Write(data) // Flush gives the same error.
	return n, s.output.Flush()
}

// Lines is the body of a stream. Its calls fail once the client has gone.
type Lines struct{ *bufio.Writer }

// Add writes a line, which leaves by the next Flush.
func (l *Lines) Add(value any) error {
	text, err := json.Marshal(value, replyOptions)
	if err == nil {
		_, err = l.Write(append(text, '\n'))
	}
	return err
}
