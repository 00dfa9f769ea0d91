package load

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/client"
)

// dialect opens a queue of a Bobbin server through one of its APIs.
type dialect func(ctx context.Context, url, queue string) (Queue, error)

// foreignQueue is what SQS and Zaqar share. They carry text, so payloads travel
// as 344 characters of base64. What a run leaves over comes back through the
// native API, whose batches are far larger.
type foreignQueue struct {
	nativeQueue
	url  string
	http *fasthttp.Client
}

func newForeignQueue(url, queue string) (foreignQueue, error) {
	c, err := client.New(url, client.Options{Attempts: 1})
	http := &fasthttp.Client{ReadTimeout: time.Minute, ReadBufferSize: 16 << 10, WriteBufferSize: 16 << 10, MaxIdemponentCallAttempts: 1}
	return foreignQueue{nativeQueue{c, queue}, url, http}, err
}

func (q foreignQueue) Close() {
	q.http.CloseIdleConnections()
	q.nativeQueue.Close()
}

func (q foreignQueue) Receive(ctx context.Context, count int, visit func([]byte)) ([]string, error) {
	return q.nativeQueue.Receive(ctx, count, func(body []byte) { visit(decodePayload(bytes.Trim(body, `"`))) })
}

func (q foreignQueue) InBulk() Queue { return q }

// decodePayload leaves it to the ledger to notice one that is altered.
func decodePayload(text []byte) []byte {
	payload, _ := base64.StdEncoding.AppendDecode(nil, text)
	return payload
}

func appendPayload(dst, payload []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), payload), '"')
}

// exchange takes headers as names and values in turn. Read may be nil.
func (q foreignQueue) exchange(method, path string, write func([]byte) []byte, read func([]byte) error, headers ...string) error {
	request, reply := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(reply)
	request.Header.SetMethod(method)
	request.SetRequestURI(q.url + path)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.SwapBody(write(request.SwapBody(nil)))
	switch err := q.http.Do(request, reply); {
	case err != nil:
		return err
	case reply.StatusCode()/100 != 2:
		return fmt.Errorf("%d: %.300s", reply.StatusCode(), reply.Body())
	case read != nil:
		return read(reply.Body())
	}
	return nil
}

// appendList adds a JSON array with an element for each item.
func appendList[T any](dst []byte, items []T, element func(dst []byte, place int, item T) []byte) []byte {
	dst = append(dst, '[')
	for place, item := range items {
		if place > 0 {
			dst = append(dst, ',')
		}
		dst = element(dst, place, item)
	}
	return append(dst, ']')
}
