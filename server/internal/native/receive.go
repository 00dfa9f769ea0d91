package native

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/frames"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	defaultBatchSize = 10
	// shownErrorBytes is how much of a last error goes in a reply's head.
	shownErrorBytes = 512
	// usualFrameOverhead is room for the two lengths, the lease, the id and the retries.
	usualFrameOverhead = 72

	// These are the payload bytes that keep a reply within maxBatchBytes. All
	// else about a message takes under 1 KiB, and JSON can spend six bytes on one.
	maxFramedPayloads = maxBatchBytes - maxBatchMessages<<10
	maxJSONPayloads   = maxFramedPayloads / 6
)

// poll receives for a request. If there is no message, it has written the 204 already.
func (c *call) poll(count, bytes int) ([]engine.Delivery, error) {
	wait, err := c.wait()
	if err != nil {
		return nil, err
	}
	deliveries, err := c.api.polls.Receive(c.ctx, c.spool, c.queue, engine.ReceiveOptions{
		Max: count, MaxBytes: bytes, Wait: wait, Buffer: &c.received, Alive: c.mayStillReceive,
	})
	if len(deliveries) == 0 {
		return nil, c.done(err)
	}
	c.setTime("Spooler-Lease-Expires-At", deliveries[0].LeaseExpiresAt)
	return deliveries, nil
}

func (c *call) receive() error {
	deliveries, err := c.poll(1, 0)
	if len(deliveries) == 0 {
		return err
	}
	d := &deliveries[0]
	c.ctx.Response.Header.Set("Spooler-Lease", string(d.Lease))
	c.setMessage(engine.MessageInfo{
		ID: d.ID, Retries: d.Retries, CreatedAt: d.CreatedAt, Group: d.Group, Priority: d.Priority, LastError: d.LastError, Details: d.Details,
	}, d.Payload)
	if d.Attempt > 1 {
		c.setHeader("Bobbin-Attempt", strconv.AppendInt(c.text, int64(d.Attempt), 10))
	}
	return nil
}

// setMessage writes what a receive and an inspection have in common.
func (c *call) setMessage(m engine.MessageInfo, payload []byte) {
	c.setID(m.ID)
	c.setHeader("Spooler-Message-Retries", strconv.AppendInt(c.text, int64(m.Retries), 10))
	c.setTime("Spooler-Message-Created-At", m.CreatedAt)
	if m.Group != "" {
		c.ctx.Response.Header.Set("Bobbin-Group", m.Group)
	}
	if m.Priority != 0 {
		c.setHeader("Bobbin-Priority", strconv.AppendInt(c.text, int64(m.Priority), 10))
	}
	if m.LastError != "" {
		start := strings.ToValidUTF8(m.LastError[:min(len(m.LastError), shownErrorBytes)], "")
		c.ctx.Response.Header.Set("Bobbin-Last-Error", url.PathEscape(start))
	}
	c.setMessageHeaders(m.Details.Headers())
	c.ctx.SetContentType("application/octet-stream")
	c.ctx.SetBody(payload)
}

func (c *call) receiveBatch() error {
	count, err := c.queryCount("max", defaultBatchSize)
	if err != nil {
		return err
	}
	write, payloadBytes := (*call).writeJSONDeliveries, maxJSONPayloads
	if bytes.Contains(c.ctx.Request.Header.Peek(fasthttp.HeaderAccept), []byte(frames.ContentType)) {
		write, payloadBytes = (*call).writeFramedDeliveries, maxFramedPayloads
	}
	deliveries, err := c.poll(count, payloadBytes)
	if len(deliveries) > 0 {
		write(c, deliveries)
	}
	return err
}

func (c *call) writeFramedDeliveries(deliveries []engine.Delivery) {
	c.ctx.SetContentType(frames.ContentType)
	size := len(deliveries) * usualFrameOverhead
	for i := range deliveries {
		size += len(deliveries[i].Payload)
	}
	web.AppendBody(c.ctx, func(body []byte) []byte {
		body = slices.Grow(body, size)
		for i := range deliveries {
			d := &deliveries[i]
			words := web.AppendID(append(append(c.text, d.Lease...), ' '), d.ID)
			words = strconv.AppendInt(append(words, ' '), int64(d.Retries), 10)
			words = appendWords(words, d)
			body, c.text = frames.Append(frames.Append(body, words), d.Payload), words[:0]
		}
		return body
	})
}

// appendWords leaves out whatever has its default.
func appendWords(words []byte, d *engine.Delivery) []byte {
	words = frames.AppendWord(words, "group", d.Group)
	if d.Attempt > 1 {
		words = strconv.AppendInt(append(words, " attempt="...), int64(d.Attempt), 10)
	}
	if d.Priority != 0 {
		words = strconv.AppendInt(append(words, " priority="...), int64(d.Priority), 10)
	}
	words = frames.AppendWord(words, "lastError", d.LastError)
	if headers := d.Details.Headers(); len(headers) > 0 {
		words = textsOf(headers).appendWords(words)
	}
	return words
}

type jsonDelivery struct {
	Lease          engine.Lease `json:"lease"`
	ID             string       `json:"id"`
	Retries        int          `json:"retries"`
	Attempt        int          `json:"attempt"`
	CreatedAt      time.Time    `json:"createdAt"`
	LeaseExpiresAt time.Time    `json:"leaseExpiresAt,omitzero"`
	Group          string       `json:"group,omitzero"`
	Priority       int          `json:"priority,omitzero"`
	LastError      string       `json:"lastError,omitzero"`
	headerTexts
	Body       *string `json:"body,omitzero"`
	BodyBase64 []byte  `json:"bodyBase64,omitzero"`
}

func (c *call) writeJSONDeliveries(deliveries []engine.Delivery) {
	messages := make([]jsonDelivery, len(deliveries))
	for i, d := range deliveries {
		messages[i] = jsonDelivery{
			Lease: d.Lease, ID: d.ID.String(), Retries: d.Retries, Attempt: d.Attempt, CreatedAt: d.CreatedAt, LeaseExpiresAt: d.LeaseExpiresAt,
			Group: d.Group, Priority: d.Priority, LastError: d.LastError, headerTexts: textsOf(d.Details.Headers()),
		}
		if utf8.Valid(d.Payload) {
			messages[i].Body = new(string(d.Payload))
		} else {
			messages[i].BodyBase64 = d.Payload
		}
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string][]jsonDelivery{"messages": messages})
}
