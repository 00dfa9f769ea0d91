package client

import (
	"cmp"
	"context"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"
)

// Spool describes the client's spool.
func (c *Client) Spool(ctx context.Context) (Spool, error) {
	return fetchJSON[Spool](ctx, c.newCall(fasthttp.MethodGet, ""))
}

// Queue describes a queue.
func (c *Client) Queue(ctx context.Context, name string) (Queue, error) {
	return fetchJSON[Queue](ctx, c.newCall(fasthttp.MethodGet, queuePath(name)))
}

// QueueQuery picks a page of queues. The zero value is the first 100.
type QueueQuery struct {
	After string
	// Match is an RE2 expression that a name must contain.
	Match string
	// DeadLettersTo, if set, lists only the queues whose dead letters go there.
	DeadLettersTo string
	// Order, if set, gives one page of the queues that have the most "visible",
	// "failed" or "total" messages, or the greatest "age" of a visible one.
	Order string
	Limit int
}

// Queues lists queues, by name unless the query has an order.
func (c *Client) Queues(ctx context.Context, query QueueQuery) (Page[Queue], error) {
	path := "/queues" + queryString("after", query.After, "match", query.Match,
		"deadLettersTo", query.DeadLettersTo, "order", query.Order, "limit", unlessZero(query.Limit))
	return fetchJSON[Page[Queue]](ctx, c.newCall(fasthttp.MethodGet, path))
}

// queryString takes names and values in turn, and skips empty values.
func queryString(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return "?" + values.Encode()
}

func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// CreateQueue makes a queue. If the name is taken, the error's kind is "queue_exists".
func (c *Client) CreateQueue(ctx context.Context, name string, settings Settings) (Queue, error) {
	return fetchJSON[Queue](ctx, c.newCall(fasthttp.MethodPut, queuePath(name)).settings(settings))
}

// UpdateQueue changes the settings that are not nil. A uid that is not empty
// must be the queue's.
func (c *Client) UpdateQueue(ctx context.Context, name, uid string, settings Settings) error {
	return c.newCall(fasthttp.MethodPatch, queuePath(name)+queryString("uid", uid)).settings(settings).finish(ctx)
}

// Expiring counts the stored messages that a queue would lose at once if its
// retention were so many seconds. It changes nothing.
func (c *Client) Expiring(ctx context.Context, name string, retentionSeconds int) (int64, error) {
	call := c.newCall(fasthttp.MethodGet, queuePath(name), "/expiring?retentionSeconds=", strconv.Itoa(retentionSeconds))
	reply, err := fetchJSON[struct {
		Messages int64 `json:"messages"`
	}](ctx, call)
	return reply.Messages, err
}

// settings drops a retention of 0, so that what was read can be written.
func (c *call) settings(settings Settings) *call {
	if settings.RetentionSeconds != nil && *settings.RetentionSeconds == 0 {
		settings.RetentionSeconds = nil
	}
	return c.jsonBody(settings)
}

func (c *call) jsonBody(value any) *call {
	body, err := json.Marshal(value)
	c.body, c.invalid = body, cmp.Or(c.invalid, err)
	return c.header(fasthttp.HeaderContentType, "application/json")
}

// DeleteQueue removes a queue with all its messages. A uid that is not empty
// must be the queue's.
func (c *Client) DeleteQueue(ctx context.Context, name, uid string) error {
	return c.AsSeen(name, Seen{UID: uid}).Delete(ctx)
}

// DrainQueue closes a queue to sends, and has it removed once it is empty,
// which may be at once. A uid that is not empty must be the queue's.
func (c *Client) DrainQueue(ctx context.Context, name, uid string) (gone bool, err error) {
	call := c.AsSeen(name, Seen{UID: uid}).deleteCall("drain")
	defer call.release()
	err = call.confirm(ctx)
	return err == nil && call.reply.StatusCode() == fasthttp.StatusNoContent, err
}
