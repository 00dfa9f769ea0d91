package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

// Message is a message to send.
type Message struct {
	// Payload is at most 64 KiB, unless the queue has a MaxMessageBytes.
	Payload []byte
	// Headers are up to 32, of 8 KiB together.
	Headers     Headers
	HeaderTypes HeaderTypes
	// Priority is from 0 to 9, and higher goes first. On a FIFO queue it must be 0.
	Priority int
	// DeliverAt, unless it is zero, takes the place of a delay. It may be 366 days ahead.
	DeliverAt time.Time
	// UniqueKey makes the message a duplicate, which is not stored, while another
	// with the key is in the queue and has not failed.
	UniqueKey string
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
	// Duplicates lists the places of the messages whose dedup key or unique key was taken.
	Duplicates []int `json:"duplicates"`
}

// Send stores a message, and returns its id or, for a duplicate, its original's.
func (c *Client) Send(ctx context.Context, queue string, message Message) (id string, err error) {
	return c.newCall(fasthttp.MethodPost, queuePath(queue), "/send").repeatable().sendOne(ctx, message)
}

func (c *call) repeatable() *call {
	if c.attempts > 1 {
		c.idempotent(rand.Text())
	}
	return c
}

// AckAndSend acks a leased message and sends another, or does neither.
func (c *Client) AckAndSend(ctx context.Context, lease, queue string, message Message) (id string, err error) {
	return c.settleCall("/ack-and-send", lease).header("Spooler-Queue", queue).sendOne(ctx, message)
}

func (c *call) idempotent(key string) *call { return c.header("Bobbin-Idempotency-Key", key) }

func (c *call) envelope(m Message) *call { return c.delay(m.Delay).header("Bobbin-Group", m.Group) }

func (m *Message) hasJobOptions() bool {
	return len(m.Headers)+len(m.HeaderTypes) > 0 || m.Priority != 0 || !m.DeliverAt.IsZero() || m.UniqueKey != ""
}

func (m *Message) deliverAt() string { return timeText(m.DeliverAt) }

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func (c *call) jobOptions(m Message) *call {
	c.header("Bobbin-Priority", unlessZero(m.Priority)).header("Bobbin-Deliver-At", m.deliverAt()).header("Bobbin-Unique-Key", m.UniqueKey)
	types := url.Values{}
	for name, dataType := range m.HeaderTypes {
		types.Set(name, dataType)
	}
	for name, value := range m.Headers {
		if !fitsHeader(value) {
			types.Set(name, cmp.Or(types.Get(name), "String")+";base64")
			value = base64.StdEncoding.EncodeToString([]byte(value))
		}
		c.write("Bobbin-Header-", strings.ReplaceAll(url.QueryEscape(name), "+", "%20"), ": ", value, "\r\n")
	}
	return c.header("Bobbin-Types", types.Encode())
}

func (c *call) sendOne(ctx context.Context, m Message) (id string, err error) {
	defer c.release()
	c.body = append(c.body, m.Payload...)
	if m.hasJobOptions() {
		c.jobOptions(m)
	}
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
	return c.sendBatch(ctx, queuePath(queue), "/send-batch", key, messages)
}

func (c *Client) sendBatch(ctx context.Context, path, route, key string, messages []Message) (Receipt, error) {
	if key == "" {
		return Receipt{}, errors.New("the idempotency key is empty")
	}
	call := c.newCall(fasthttp.MethodPost, path, route).idempotent(key)
	defer call.release()
	if shareEnvelope(messages) {
		call.envelope(messages[0]).framesBody(messages)
	} else {
		call.describedFramesBody(messages)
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
			return m.DedupKey != "" || m.hasJobOptions() || m.Delay != messages[0].Delay || m.Group != messages[0].Group
		})
}

func (c *call) framesBody(messages []Message) {
	c.header(fasthttp.HeaderContentType, frames.ContentType)
	for i := range messages {
		c.body = frames.Append(c.body, messages[i].Payload)
	}
}

func (c *call) describedFramesBody(messages []Message) {
	c.header(fasthttp.HeaderContentType, frames.DescribedContentType)
	var words []byte
	for i := range messages {
		m := &messages[i]
		words = frames.AppendWord(words[:0], "delaySeconds", unlessZero(int(wholeSeconds(m.Delay))))
		words = frames.AppendWord(words, "deliverAt", m.deliverAt())
		words = frames.AppendWord(words, "priority", unlessZero(m.Priority))
		words = frames.AppendWord(words, "dedupKey", m.DedupKey)
		words = frames.AppendWord(words, "uniqueKey", m.UniqueKey)
		words = frames.AppendWord(words, "group", m.Group)
		words = appendHeaderWords(words, m.Headers, m.HeaderTypes)
		c.body = frames.Append(frames.Append(c.body, words), m.Payload)
	}
}

// wholeSeconds rounds away from zero, which leaves a negative delay for the server to refuse.
func wholeSeconds(delay time.Duration) int64 {
	return int64(math.Copysign(math.Ceil(delay.Abs().Seconds()), delay.Seconds()))
}
