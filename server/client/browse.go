package client

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/valyala/fasthttp"
)

// MessageQuery picks a page of a queue's messages. The zero value is the first 100.
type MessageQuery struct {
	// State, if set, lists only the messages in it.
	State string
	After string
	Limit int
}

// Messages lists messages in send order, with their handles, and leases none.
func (c *Client) Messages(ctx context.Context, queue string, query MessageQuery) (Page[MessageInfo], error) {
	path := queuePath(queue) + "/messages" + queryString("handle", "true", "state", query.State, "after", query.After, "limit", unlessZero(query.Limit))
	return fetchJSON[Page[MessageInfo]](ctx, c.newCall(fasthttp.MethodGet, path))
}

func (c *Client) handleCall(path, handle string) *call {
	return c.newCall(fasthttp.MethodPost, path).header("Spooler-Handle", handle)
}

// Inspect returns a message and its payload, and changes nothing.
func (c *Client) Inspect(ctx context.Context, handle string) (MessageInfo, []byte, error) {
	call := c.handleCall("/inspect", handle).onlyReads()
	defer call.release()
	if err := call.do(ctx); err != nil {
		return MessageInfo{}, nil, err
	}
	m := call.replyMessage()
	if m.ID == "" {
		return MessageInfo{}, nil, call.unreadable(errors.New("it has no message id"))
	}
	m.Handle, m.State = handle, call.replyText("Spooler-Message-State")
	m.CreatedAt = call.replyTime("Spooler-Message-Created-At")
	m.VisibleAt = call.replyTime("Spooler-Message-Visible-At")
	m.ExpiresAt = call.replyTime("Spooler-Message-Expires-At")
	return m, bytes.Clone(call.reply.Body()), nil
}

// Recover gives a failed message its retries back, to be delivered after a delay.
func (c *Client) Recover(ctx context.Context, handle string, delay time.Duration) error {
	return c.handleCall("/recover", handle).delay(delay).finish(ctx)
}

// DiscardByHandle removes a message in any state.
func (c *Client) DiscardByHandle(ctx context.Context, handle string) error {
	return c.handleCall("/discard", handle).finish(ctx)
}
