package load

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	pipelinedSends = 2000
	pipelineDepth  = 200
)

// pipeline is a Queue whose Send writes a request for each payload to one connection, and
// only then reads the replies. It serves a single producer.
type pipeline struct {
	Queue
	queueOf  func(payload []byte) string
	conn     net.Conn
	input    *bufio.Reader
	requests []byte
	reply    fasthttp.Response
}

// pipelined times a fixed number of sends on one connection, so many deep.
func pipelined(depth int) func(context.Context, *trial) ([]figure, error) {
	return func(ctx context.Context, t *trial) ([]figure, error) {
		t.limit = pipelinedSends
		took, err := t.sendPipelined(ctx, depth, func([]byte) string { return t.server.queueName })
		if err != nil {
			return nil, err
		}
		return []figure{{rateUnit, pipelinedSends / took.Seconds()}}, t.drain(ctx)
	}
}

// sendPipelined sends up to the limit, and returns how long that took.
func (t *trial) sendPipelined(ctx context.Context, depth int, queueOf func(payload []byte) string) (time.Duration, error) {
	conn, err := net.Dial("tcp", t.server.addresses[0])
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	p := &pipeline{Queue: t.queue, queueOf: queueOf, conn: conn, input: bufio.NewReaderSize(conn, 16<<10)}
	t.queue = p
	start := time.Now()
	err = t.complete(ctx, shape{producers: 1, batch: depth})
	t.queue = p.Queue
	return time.Since(start), err
}

func (p *pipeline) Send(_ context.Context, payloads [][]byte) error {
	p.requests = p.requests[:0]
	for _, payload := range payloads {
		p.requests = fmt.Appendf(p.requests, "POST /v1/spools/default/queues/%s/send HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", p.queueOf(payload), len(payload))
		p.requests = append(p.requests, payload...)
	}
	if err := p.conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	if _, err := p.conn.Write(p.requests); err != nil {
		return err
	}
	for range payloads {
		if err := p.reply.Read(p.input); err != nil {
			return err
		}
		if p.reply.StatusCode()/100 != 2 {
			return fmt.Errorf("%d: %.300s", p.reply.StatusCode(), p.reply.Body())
		}
	}
	return nil
}
