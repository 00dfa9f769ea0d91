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
	Lease       string
	Queue       string
	ID          string
	Payload     []byte
	Headers     Headers
	HeaderTypes HeaderTypes
	Group       string
	Priority    int
	// Attempt numbers the message's deliveries from 1, through every API. Retries
	// counts only the leases that were nacked or timed out.
	Attempt, Retries int
	// LastError is that of the latest attempt that gave one.
	LastError string
	// LeaseExpiresAt is zero if the lease has no timeout.
	LeaseExpiresAt time.Time
}

// Receive leases one message, waiting up to 20 seconds for it. It returns nil
// if none came.
func (c *Client) Receive(ctx context.Context, queue string, wait time.Duration) (*Delivery, error) {
	deliveries, err := c.ReceiveBatch(ctx, queue, 1, wait)
	if len(deliveries) == 0 {
		return nil, err
	}
	return &deliveries[0], nil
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
		deliveries, rest = append(deliveries, Delivery{Queue: queue, Payload: payload, LeaseExpiresAt: until}), afterPayload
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
	d.Attempt = d.Retries + 1
	if err != nil || words == "" {
		return err
	}
	return frames.EachWord(words, d.readWord)
}

func (d *Delivery) readWord(key, value string) (err error) {
	switch key {
	case "group":
		d.Group = value
	case "attempt":
		d.Attempt, err = strconv.Atoi(value)
	case "priority":
		d.Priority, err = strconv.Atoi(value)
	case "lastError":
		d.LastError = value
	default:
		d.readHeaderWord(key, value)
	}
	return err
}

func (c *Client) leaseCall(path, lease string) *call {
	return c.newCall(fasthttp.MethodPost, path).header("Spooler-Lease", lease)
}

func (c *Client) settleCall(path, lease string) *call {
	return c.leaseCall(path, lease).settling(lease)
}

// Ack removes a message as done. If the lease has ended, the error's kind is
// "stale_token", as it is for the other ways to settle.
func (c *Client) Ack(ctx context.Context, lease string) error {
	return c.settleCall("/ack", lease).finish(ctx)
}

// AckBatch acks 1 to 1,000 leases. After a lost reply, those that the first
// attempt acked are reported as stale.
func (c *Client) AckBatch(ctx context.Context, leases []string) (AckResult, error) {
	return fetchJSON[AckResult](ctx, c.ackBatchCall(leases).settling(leases...))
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
	return c.NackWith(ctx, lease, Failure{})
}

// NackAfter is Nack with a delay of up to a week in place of the queue's
// backoff. The delay is rounded up to whole seconds.
func (c *Client) NackAfter(ctx context.Context, lease string, delay time.Duration) error {
	return c.NackWith(ctx, lease, Failure{Delay: &delay})
}

// Failure is how an attempt has failed.
type Failure struct {
	// Error, unless it is empty, becomes the message's LastError. Its first 4 KiB are kept.
	Error string
	// Delay, unless it is nil, is as in NackAfter.
	Delay *time.Duration
}

// NackWith is Nack with an error, a delay or both.
func (c *Client) NackWith(ctx context.Context, lease string, failure Failure) error {
	call := c.settleCall("/nack", lease).errorBody(failure.Error)
	if failure.Delay != nil {
		call.header("Bobbin-Delay-Seconds", strconv.FormatInt(wholeSeconds(*failure.Delay), 10))
	}
	return call.finish(ctx)
}

// errorBody sends somewhat more than is kept, so that the server can cut it between characters.
func (c *call) errorBody(text string) *call {
	c.body = append(c.body, text[:min(len(text), 8<<10)]...)
	return c
}

// Release gives a message back, after a delay, without counting an attempt.
func (c *Client) Release(ctx context.Context, lease string, delay time.Duration) error {
	return c.settleCall("/release", lease).delay(delay).finish(ctx)
}

// Fail sets a message aside until it is recovered, discarded or expires.
func (c *Client) Fail(ctx context.Context, lease string) error { return c.FailWith(ctx, lease, "") }

// FailWith is Fail with the text of an error, which is kept as a Failure's is.
func (c *Client) FailWith(ctx context.Context, lease, reason string) error {
	return c.settleCall("/fail", lease).errorBody(reason).finish(ctx)
}

// Discard removes a message as unwanted.
func (c *Client) Discard(ctx context.Context, lease string) error {
	return c.settleCall("/discard", lease).finish(ctx)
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
