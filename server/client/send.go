package client

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

// Message is a message to send.
type Message struct {
	// Payload is at most 64 KiB.
	Payload []byte
	// Delay keeps the message from receivers for up to a week. In a batch whose
	// messages differ in more than payload, it is rounded up to whole seconds.
	Delay time.Duration
	// Group is the order key on a FIFO queue, and the tenant on any other.
	Group string
	// DedupKey makes the message a duplicate, which is not stored, if one with
	// the same key was sent within the queue's dedup window.
	DedupKey string
}

// Receipt is the answer to SendBatch.
type Receipt struct {
	// IDs has one for each message. A duplicate has its original's.
	IDs []string `json:"ids"`
	// Duplicates lists the places of the messages whose dedup key was known.
	Duplicates []int `json:"duplicates"`
}

// Send stores a message, and returns its id or, for a duplicate, its original's.
func (c *Client) Send(ctx context.Context, queue string, message Message) (id string, err error) {
	call := c.newCall(fasthttp.MethodPost, queuePath(queue), "/send")
	if c.attempts > 1 {
		call.idempotent(rand.Text())
	}
	return call.sendOne(ctx, message)
}

// AckAndSend acks a leased message and sends another, or does neither.
func (c *Client) AckAndSend(ctx context.Context, lease, queue string, message Message) (id string, err error) {
	return c.leaseCall("/ack-and-send", lease).header("Spooler-Queue", queue).sendOne(ctx, message)
}

func (c *call) idempotent(key string) *call { return c.header("Bobbin-Idempotency-Key", key) }

func (c *call) envelope(m Message) *call { return c.delay(m.Delay).header("Bobbin-Group", m.Group) }

func (c *call) sendOne(ctx context.Context, m Message) (id string, err error) {
	defer c.release()
	c.body = append(c.body, m.Payload...)
	if err := c.envelope(m).header("Spooler-Dedup-String", m.DedupKey).do(ctx); err != nil {
		return "", err
	}
	id = c.replyText("Spooler-Message-Id")
	if id == "" {
		return "", c.unreadable(errors.New("it has no message id"))
	}
	return id, nil
}

// SendBatch stores 1 to 1,000 messages, all or none, in a request of at most
// 8 MiB. A [Producer] makes such batches out of any number of messages.
func (c *Client) SendBatch(ctx context.Context, queue string, messages []Message) (Receipt, error) {
	return c.SendBatchOnce(ctx, queue, rand.Text(), messages)
}

// SendBatchOnce is SendBatch under an idempotency key that the caller chooses,
// so that it can be called again after [ErrUnconfirmed] or a crash. For 5
// minutes, the same key and messages store nothing and get the first ids. The
// same key with other messages is refused, with the kind "idempotency_key_reused".
func (c *Client) SendBatchOnce(ctx context.Context, queue, key string, messages []Message) (Receipt, error) {
	if key == "" {
		return Receipt{}, errors.New("the idempotency key is empty")
	}
	call := c.newCall(fasthttp.MethodPost, queuePath(queue), "/send-batch").idempotent(key)
	defer call.release()
	if shareEnvelope(messages) {
		call.envelope(messages[0]).framesBody(messages)
	} else {
		call.jsonBody(jsonBatch(messages))
	}
	var reply struct {
		IDs        jsontext.Value `json:"ids"`
		Duplicates []int          `json:"duplicates"`
	}
	if err := call.fetch(ctx, &reply); err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{IDs: splitIDs(string(reply.IDs), len(messages)), Duplicates: reply.Duplicates}
	if len(receipt.IDs) != len(messages) {
		return Receipt{}, call.unreadable(errors.New("it does not have an id for each message"))
	}
	return receipt, nil
}

// splitIDs cuts a JSON array at its quotes, as no id has anything to escape.
// That takes one allocation, where decoding takes one for each id.
func splitIDs(array string, expected int) []string {
	ids, quoted := make([]string, 0, expected), false
	for piece := range strings.SplitSeq(array, `"`) {
		if quoted {
			ids = append(ids, piece)
		}
		quoted = !quoted
	}
	return ids
}

// shareEnvelope reports whether headers can say all but the payloads.
func shareEnvelope(messages []Message) bool {
	return len(messages) > 0 && strings.TrimSpace(messages[0].Group) == messages[0].Group &&
		!slices.ContainsFunc(messages, func(m Message) bool {
			return m.DedupKey != "" || m.Delay != messages[0].Delay || m.Group != messages[0].Group
		})
}

func (c *call) framesBody(messages []Message) {
	c.header(fasthttp.HeaderContentType, frames.ContentType)
	for i := range messages {
		c.body = frames.Append(c.body, messages[i].Payload)
	}
}

func jsonBatch(messages []Message) any {
	type element struct {
		BodyBase64   []byte `json:"bodyBase64"`
		DelaySeconds int64  `json:"delaySeconds,omitzero"`
		DedupKey     string `json:"dedupKey,omitzero"`
		Group        string `json:"group,omitzero"`
	}
	elements := make([]element, len(messages))
	for i, m := range messages {
		elements[i] = element{m.Payload, wholeSeconds(m.Delay), m.DedupKey, m.Group}
	}
	return map[string][]element{"messages": elements}
}

// wholeSeconds rounds away from zero, which leaves a negative delay for the server to refuse.
func wholeSeconds(delay time.Duration) int64 {
	return int64(math.Copysign(math.Ceil(delay.Abs().Seconds()), delay.Seconds()))
}
