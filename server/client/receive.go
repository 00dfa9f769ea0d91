package client

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

// usualWordBytes is room for a lease, an id and a count of retries.
const usualWordBytes = 64

// Delivery is a leased message.
type Delivery struct {
	// Lease settles the message. It is a credential, so keep it out of logs.
	Lease   string
	ID      string
	Payload []byte
	Group   string
	Retries int
	// LeaseExpiresAt is zero if the lease has no timeout.
	LeaseExpiresAt time.Time
}

// Receive leases one message, waiting up to 20 seconds for it. It returns nil
// if none came.
func (c *Client) Receive(ctx context.Context, queue string, wait time.Duration) (*Delivery, error) {
	call := c.newCall(fasthttp.MethodPost, queuePath(queue), "/recv?wait=", url.QueryEscape(wait.String()))
	defer call.release()
	if err := call.do(ctx); err != nil || call.reply.StatusCode() == fasthttp.StatusNoContent {
		return nil, err
	}
	m, lease := call.replyMessage(), call.replyText("Spooler-Lease")
	if lease == "" {
		return nil, call.unreadable(errors.New("it has no lease"))
	}
	return &Delivery{
		Lease: lease, ID: m.ID, Payload: bytes.Clone(call.reply.Body()),
		Group: m.Group, Retries: m.Retries, LeaseExpiresAt: m.LeaseExpiresAt,
	}, nil
}

// replyMessage reads the headers that a receive and an inspection share.
func (c *call) replyMessage() MessageInfo {
	retries, _ := fasthttp.ParseUint(c.reply.Header.Peek("Spooler-Message-Retries"))
	return MessageInfo{
		ID: c.replyText("Spooler-Message-Id"), Group: c.replyText("Bobbin-Group"),
		Retries: retries, LeaseExpiresAt: c.replyTime("Spooler-Lease-Expires-At"),
	}
}

// ReceiveBatch leases up to count messages, at most 1,000. It returns as soon
// as there is one, or with none when the wait is over.
func (c *Client) ReceiveBatch(ctx context.Context, queue string, count int, wait time.Duration) ([]Delivery, error) {
	call := c.newCall(fasthttp.MethodPost, queuePath(queue), "/recv-batch?max=", strconv.Itoa(count), "&wait=", url.QueryEscape(wait.String()))
	defer call.release()
	if err := call.header(fasthttp.HeaderAccept, frames.ContentType).do(ctx); err != nil || len(call.reply.Body()) == 0 {
		return nil, err
	}
	count = frames.Count(call.reply.Body()) / 2
	deliveries, until := make([]Delivery, 0, count), call.replyTime("Spooler-Lease-Expires-At")
	var allWords strings.Builder // One string serves the whole batch.
	allWords.Grow(count * usualWordBytes)
	for rest := bytes.Clone(call.reply.Body()); len(rest) > 0; {
		words, afterWords, _ := frames.Cut(rest)
		payload, afterPayload, whole := frames.Cut(afterWords)
		if !whole {
			return nil, call.unreadable(errors.New("it ends within a frame"))
		}
		deliveries, rest = append(deliveries, Delivery{Payload: payload, LeaseExpiresAt: until}), afterPayload
		allWords.Write(words)
		if err := deliveries[len(deliveries)-1].parseWords(allWords.String()[allWords.Len()-len(words):]); err != nil {
			return nil, call.unreadable(err)
		}
	}
	return deliveries, nil
}

func (d *Delivery) parseWords(words string) (err error) {
	d.Lease, words, _ = strings.Cut(words, " ")
	d.ID, words, _ = strings.Cut(words, " ")
	retries, words, _ := strings.Cut(words, " ")
	d.Retries, err = strconv.Atoi(retries)
	for word := range strings.FieldsSeq(words) {
		if group, found := strings.CutPrefix(word, "group="); found && err == nil {
			d.Group, err = url.QueryUnescape(group)
		}
	}
	return err
}

func (c *Client) leaseCall(path, lease string) *call {
	return c.newCall(fasthttp.MethodPost, path).header("Spooler-Lease", lease)
}

// Ack removes a message as done. If the lease has ended, the error's kind is
// "stale_token", as it is for the other ways to settle.
func (c *Client) Ack(ctx context.Context, lease string) error {
	return c.leaseCall("/ack", lease).finish(ctx)
}

// AckBatch acks 1 to 1,000 leases. After a lost reply, those that the first
// attempt acked are reported as stale.
func (c *Client) AckBatch(ctx context.Context, leases []string) (AckResult, error) {
	return fetchJSON[AckResult](ctx, c.ackBatchCall(leases))
}

func (c *Client) ackBatchCall(leases []string) *call {
	call := c.newCall(fasthttp.MethodPost, "/ack-batch").header(fasthttp.HeaderContentType, "text/plain")
	for _, lease := range leases {
		if strings.TrimSpace(lease) == "" || strings.Contains(lease, "\n") { // The server would count the places wrongly.
			call.invalid = errors.New("a lease is blank or has a line break")
		}
		call.body = append(append(call.body, lease...), '\n')
	}
	return call
}

// Nack counts a failed attempt. The message is delivered again after the
// queue's backoff, or fails if it has no retries left.
func (c *Client) Nack(ctx context.Context, lease string) error {
	return c.leaseCall("/nack", lease).finish(ctx)
}

// NackAfter is Nack with a delay of up to a week in place of the queue's
// backoff. The delay is rounded up to whole seconds.
func (c *Client) NackAfter(ctx context.Context, lease string, delay time.Duration) error {
	seconds := strconv.FormatInt(wholeSeconds(delay), 10)
	return c.leaseCall("/nack", lease).header("Bobbin-Delay-Seconds", seconds).finish(ctx)
}

// Release gives a message back, after a delay, without counting an attempt.
func (c *Client) Release(ctx context.Context, lease string, delay time.Duration) error {
	return c.leaseCall("/release", lease).delay(delay).finish(ctx)
}

// Fail sets a message aside until it is recovered, discarded or expires.
func (c *Client) Fail(ctx context.Context, lease string) error {
	return c.leaseCall("/fail", lease).finish(ctx)
}

// Discard removes a message as unwanted.
func (c *Client) Discard(ctx context.Context, lease string) error {
	return c.leaseCall("/discard", lease).finish(ctx)
}

// Renew restarts a lease, and returns its new end, which is zero if it has none.
func (c *Client) Renew(ctx context.Context, lease string) (time.Time, error) {
	call := c.leaseCall("/renew", lease)
	defer call.release()
	if err := call.confirm(ctx); err != nil {
		return time.Time{}, err
	}
	return call.replyTime("Spooler-Lease-Expires-At"), nil
}
