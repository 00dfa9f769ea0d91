package web

import (
	"bufio"
	"context"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// LinesType is that of a reply which comes a JSON value a line.
const LinesType = "application/x-ndjson"

// Stream has produce write a reply of any length, once the handler has returned,
// so it must not use ctx. Its context ends at shutdown. A stream counts as a
// waiting receive, and ends if its client reads nothing for a minute.
func (p *Polls) Stream(ctx *fasthttp.RequestCtx, produce func(context.Context, *Lines)) error {
	if p.waiting.Add(1) > p.limit {
		p.waiting.Add(-1)
		return fault.New(fault.Unavailable, "the server has its maximum of %d waiting receives and streams (fixed bound, scope: node); try again", p.limit)
	}
	client := ctx.Conn().(*conn)
	ctx.SetContentType(LinesType)
	ctx.SetBodyStreamWriter(func(output *bufio.Writer) {
		defer p.waiting.Add(-1)
		produce(p.open, &Lines{bufio.NewWriterSize(streamed{output, client}, 32<<10)})
	})
	return nil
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
