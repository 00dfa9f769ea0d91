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

// connector opens a queue of a Bobbin server through one of its APIs.
type connector func(ctx context.Context, url, queue string) (Queue, error)

// textQueue is what SQS and Zaqar share. They carry text, so payloads travel
// as 344 characters of base64. What a run leaves over comes back through the
// native API, whose batches are far larger.
type textQueue struct {
	nativeQueue
	url  string
	http *fasthttp.Client
	// sign is nil if the server has no keys.
	sign func(*fasthttp.Request)
}

func newTextQueue(url, queue string) (textQueue, error) {
	c, err := client.New(url, client.Options{Attempts: 1})
	http := &fasthttp.Client{ReadTimeout: time.Minute, ReadBufferSize: 16 << 10, WriteBufferSize: 16 << 10, MaxIdemponentCallAttempts: 1}
	return textQueue{nativeQueue{c, queue}, url, http, nil}, err
}

func (q textQueue) Close() {
	q.http.CloseIdleConnections()
	q.nativeQueue.Close()
}

func (q textQueue) Receive(ctx context.Context, count int, visit func([]byte)) ([]string, error) {
	return q.nativeQueue.Receive(ctx, count, func(body []byte) { visit(decodePayload(bytes.Trim(body, `"`))) })
}

func (q textQueue) InBulk() Queue { return q }

// decodePayload ignores bad base64, since the ledger then reports the payload as altered.
func decodePayload(text []byte) []byte {
	payload, _ := base64.StdEncoding.AppendDecode(nil, text)
	return payload
}

func appendPayload(dst, payload []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), payload), '"')
}

// exchange makes one request. write appends its body, and read, which may be nil,
// gets the body of a successful reply. Headers are names and values in turn.
func (q textQueue) exchange(method, path string, write func([]byte) []byte, read func([]byte) error, headers ...string) error {
	request, reply := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(reply)
	request.Header.SetMethod(method)
	request.SetRequestURI(q.url + path)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.SwapBody(write(request.SwapBody(nil)))
	if q.sign != nil {
		q.sign(request)
	}
	err := q.http.Do(request, reply)
	switch {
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
func appendList[T any](dst []byte, items []T, element func(dst []byte, index int, item T) []byte) []byte {
	dst = append(dst, '[')
	for index, item := range items {
		if index > 0 {
			dst = append(dst, ',')
		}
		dst = element(dst, index, item)
	}
	return append(dst, ']')
}
