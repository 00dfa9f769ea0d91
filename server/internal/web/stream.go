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
	client := ctx.Conn().(*conn)
	ctx.SetContentType(linesType)
	ctx.SetBodyStreamWriter(func(output *bufio.Writer) {
		defer p.waiting.Add(-1)
		produce(p.open, &Lines{bufio.NewWriterSize(streamed{output, client}, 32<<10)})
	})
	return nil
}

// passStream relays a peer's stream as it comes, in whole lines. Whichever side
// goes first, the other is closed.
func (s *Server) passStream(ctx *fasthttp.RequestCtx, up *upstream) (passed bool) {
	ctx.Response.Reset()
	err := s.polls.Stream(ctx, func(open context.Context, lines *Lines) {
		open, cancel := context.WithCancel(open)
		defer cancel()
		go func() {
			select {
			case <-open.Done():
			case <-up.gone:
			}
			up.close()
		}()
		for input := bufio.NewReaderSize(httputil.NewChunkedReader(up.reader), 64<<10); ; {
			if ahead, _ := input.Peek(input.Buffered()); !bytes.Contains(ahead, []byte("\n")) {
				if lines.Flush() != nil || up.SetReadDeadline(time.Now().Add(replyTimeout)) != nil {
					return
				}
			}
			line, err := input.ReadSlice('\n')
			if err != nil {
				return
			}
			_, _ = lines.Write(line) // Flush gives the same error.
		}
	})
	if err != nil {
		up.close()
	}
	return err == nil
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
