package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/valyala/fasthttp"
)

// zaqarQueue posts through v2.
type zaqarQueue struct {
	textQueue
	project string
}

func connectZaqar(_ context.Context, url, queue string) (Queue, error) {
	text, err := newTextQueue(url, queue)
	if err != nil {
		return nil, err
	}
	q := zaqarQueue{text, "default"}
	return q, q.call(fasthttp.MethodPut, "", func(body []byte) []byte { return body })
}

func (q zaqarQueue) call(method, path string, write func([]byte) []byte) error {
	return q.exchange(method, "/v2/queues/"+q.name+path, write, nil,
		"Client-ID", "b0bb1b0b-b1b0-4bb1-b0bb-1b0bb1b0bb1b", "X-Project-Id", q.project, "Content-Type", "application/json")
}

func (q zaqarQueue) Send(_ context.Context, payloads [][]byte) error {
	return q.call(fasthttp.MethodPost, "/messages", func(body []byte) []byte {
		return append(appendList(append(body, `{"messages":`...), payloads, func(body []byte, _ int, payload []byte) []byte {
			return append(appendPayload(append(body, `{"ttl":3600,"body":`...), payload), '}')
		}), '}')
	})
}

// idleSpools posts one message in each of many projects, and measures the
// server while nothing more happens.
func idleSpools(ctx context.Context, t *trial) ([]figure, error) {
	q := t.queue.(zaqarQueue)
	for number := range min(cmp.Or(t.config.Messages, 1000), 1000) {
		q.project = fmt.Sprint("project-", number)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err := q.Send(ctx, [][]byte{noise()[:defaultPayloadBytes]}); err != nil {
			return nil, err
		}
	}
	busy := t.server.Usage()
	start := time.Now()
	t.idle(ctx)
	idle := t.server.Usage()
	share, disk := (idle.CPU-busy.CPU).Seconds()/time.Since(start).Seconds(), t.server.DiskBytes()

	restart, err := t.server.crash(ctx)
	return []figure{
		{"resident MB", idle.Resident / megabyte},
		{"disk MB", disk / megabyte},
		{"% of a core", 100 * share},
		{"restart, ms", restart.Seconds() * 1e3},
	}, err
}
