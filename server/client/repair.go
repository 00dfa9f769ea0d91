package client

import (
	"context"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"
)

// onceCall is not repeated if its reply is lost, as a second attempt could meet
// messages that the caller did not mean.
func (c *Client) onceCall(method, queue, path string) *call {
	call := c.newCall(method, queuePath(queue), path)
	call.unsafe = true
	return call
}

// PurgeOptions shape a purge. The zero value removes every message.
type PurgeOptions struct {
	// KeepPending spares the messages that receivers hold, and the dedup keys.
	KeepPending bool
}

// Purge removes a queue's messages.
func (c *Client) Purge(ctx context.Context, queue string, options PurgeOptions) error {
	return c.AsSeen(queue, Seen{}).Purge(ctx, options)
}

// RecoverFailed recovers each of a queue's failed messages once, and counts them.
func (c *Client) RecoverFailed(ctx context.Context, queue string) (int, error) {
	return c.AsSeen(queue, Seen{}).RecoverFailed(ctx, "")
}

// DiscardFailed removes a queue's failed messages, and counts them.
func (c *Client) DiscardFailed(ctx context.Context, queue string) (int, error) {
	return c.AsSeen(queue, Seen{}).DiscardFailed(ctx, "")
}

// RecoverByError is RecoverFailed for the messages whose LastError contains a text.
func (c *Client) RecoverByError(ctx context.Context, queue, text string) (int, error) {
	return fetchCount(ctx, c.onceCall(fasthttp.MethodPost, queue, "/recover-failed?error="+url.QueryEscape(text)))
}

// DiscardByError is DiscardFailed for the messages whose LastError contains a text.
func (c *Client) DiscardByError(ctx context.Context, queue, text string) (int, error) {
	return fetchCount(ctx, c.onceCall(fasthttp.MethodPost, queue, "/discard-failed?error="+url.QueryEscape(text)))
}

func fetchCount(ctx context.Context, c *call) (int, error) {
	reply, err := fetchJSON[struct {
		Count int `json:"count"`
	}](ctx, c)
	return reply.Count, err
}

// RedriveTerms shape a redrive. The zero value sends dead letters back where
// they came from, as fast as it can.
type RedriveTerms struct {
	Destination string `json:"destination,omitzero"`
	PerSecond   int    `json:"perSecond,omitzero"`
	// Error, if set, moves only the messages whose LastError contains it.
	Error string `json:"error,omitzero"`
}

// Redrive is a task that moves the messages that a queue has at its start, by
// sending them anew. It waits for those that are pending or delayed.
type Redrive struct {
	RedriveTerms
	StartedAt time.Time `json:"startedAt"`
	// Status is "running", "completed", "cancelled", or why messages were left:
	// "lost_destination", "unknown_origin", "left_failed_messages", "left_unreadable_messages" or "left_duplicates".
	Status string `json:"status"`
	Moved  int64  `json:"moved"`
	// Total is how many messages there were to move at the start.
	Total int64 `json:"total"`
}

// StartRedrive starts a task. A queue runs one at a time.
func (c *Client) StartRedrive(ctx context.Context, queue string, terms RedriveTerms) (Redrive, error) {
	return c.AsSeen(queue, Seen{}).StartRedrive(ctx, terms)
}

// Redrives lists a queue's last 10 tasks, newest first.
func (c *Client) Redrives(ctx context.Context, queue string) ([]Redrive, error) {
	page, err := fetchJSON[Page[Redrive]](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/redrive"))
	return page.Items, err
}

// CancelRedrive stops the running task. If there is none, the error's kind is "no_redrive".
func (c *Client) CancelRedrive(ctx context.Context, queue string) (Redrive, error) {
	return fetchJSON[Redrive](ctx, c.onceCall(fasthttp.MethodDelete, queue, "/redrive"))
}
