package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"
)

const fifoGroups = 1000

// sqsQueue speaks the JSON protocol. An SDK would spend more on each call
// than the server does.
type sqsQueue struct {
	textQueue
	fifo bool
}

func sqsAPI(fifo bool) connector {
	return func(_ context.Context, url, queue string) (Queue, error) {
		attributes := `{}`
		if fifo {
			queue, attributes = queue+".fifo", `{"FifoQueue":"true"}`
		}
		text, err := newTextQueue(url, queue)
		if err != nil {
			return nil, err
		}
		q := sqsQueue{text, fifo}
		return q, q.call("CreateQueue", func(body []byte) []byte {
			return fmt.Appendf(body, `"QueueName":%q,"Attributes":%s`, queue, attributes)
		}, nil)
	}
}

func (q sqsQueue) call(action string, members func([]byte) []byte, read func([]byte) error) error {
	write := func(body []byte) []byte {
		return append(members(append(append(append(body, `{"QueueUrl":"`...), q.name...), `",`...)), '}')
	}
	return q.exchange(fasthttp.MethodPost, "/", write, read, "X-Amz-Target", "AmazonSQS."+action, "Content-Type", "application/x-amz-json-1.0")
}

func callBatch[T any](q sqsQueue, action string, items []T, members func([]byte, T) []byte) error {
	return q.call(action, func(body []byte) []byte {
		return appendList(append(body, `"Entries":`...), items, func(body []byte, index int, item T) []byte {
			body = append(strconv.AppendInt(append(body, `{"Id":"`...), int64(index), 10), `",`...)
			return append(members(body, item), '}')
		})
	}, func(reply []byte) error {
		if !bytes.Contains(reply, []byte(`"Failed":[]`)) {
			return fmt.Errorf("an entry of %s failed: %.300s", action, reply)
		}
		return nil
	})
}

func (q sqsQueue) appendMessage(body, payload []byte) []byte {
	body = appendPayload(append(body, `"MessageBody":`...), payload)
	if q.fifo {
		number := binary.BigEndian.Uint64(payload)
		body = strconv.AppendUint(append(body, `,"MessageGroupId":"`...), number%fifoGroups, 10)
		body = append(strconv.AppendUint(append(body, `","MessageDeduplicationId":"`...), number, 10), '"')
	}
	return body
}

func (q sqsQueue) Send(_ context.Context, payloads [][]byte) error {
	if len(payloads) == 1 {
		return q.call("SendMessage", func(body []byte) []byte { return q.appendMessage(body, payloads[0]) }, nil)
	}
	return callBatch(q, "SendMessageBatch", payloads, q.appendMessage)
}

func (q sqsQueue) Receive(_ context.Context, count int, visit func([]byte)) (receipts []string, err error) {
	var reply struct {
		Messages []struct{ ReceiptHandle, Body string }
	}
	err = q.call("ReceiveMessage", func(body []byte) []byte {
		return fmt.Appendf(body, `"MaxNumberOfMessages":%d,"WaitTimeSeconds":1`, count)
	}, func(body []byte) error { return json.Unmarshal(body, &reply) })
	for _, m := range reply.Messages {
		visit(decodePayload([]byte(m.Body)))
		receipts = append(receipts, m.ReceiptHandle)
	}
	return receipts, err
}

func (q sqsQueue) Ack(_ context.Context, receipts []string) error {
	return callBatch(q, "DeleteMessageBatch", receipts, func(body []byte, receipt string) []byte {
		return append(append(append(body, `"ReceiptHandle":"`...), receipt...), '"')
	})
}
