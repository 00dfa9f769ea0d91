package client

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

// MessageQuery picks a page of a queue's messages. The zero value is the first 100.
type MessageQuery struct {
	// State, if set, lists only the messages in it.
	State string
	// Error, if set, lists only the messages whose LastError contains it.
	Error string
	// Headers has the server read each message, to list its headers too.
	Headers bool
	After   string
	Limit   int
}

// Messages lists messages in send order, with their handles, and leases none.
func (c *Client) Messages(ctx context.Context, queue string, query MessageQuery) (Page[MessageInfo], error) {
	path := queuePath(queue) + "/messages" + queryString("handle", "true", "state", query.State, "error", query.Error,
		"after", query.After, "limit", unlessZero(query.Limit))
	if query.Headers {
		path += "&headers=true"
	}
	return fetchJSON[Page[MessageInfo]](ctx, c.newCall(fasthttp.MethodGet, path))
}

func (c *Client) handleCall(path, handle string) *call {
	return c.newCall(fasthttp.MethodPost, path).header("Spooler-Handle", handle)
}

// Inspect returns a message and its payload, and changes nothing. For its headers and
// its last error, use Message.
func (c *Client) Inspect(ctx context.Context, handle string) (MessageInfo, []byte, error) {
	call := c.handleCall("/inspect", handle).onlyReads()
	defer call.release()
	if err := call.do(ctx); err != nil {
		return MessageInfo{}, nil, err
	}
	m := MessageInfo{ID: call.replyText("Spooler-Message-Id"), SQSMessageID: call.replyText("Bobbin-Sqs-Message-Id")}
	if m.ID == "" {
		return MessageInfo{}, nil, call.unreadable(errors.New("it has no message id"))
	}
	m.Handle, m.State = handle, call.replyText("Spooler-Message-State")
	m.Group, m.UniqueKey = call.replyText("Bobbin-Group"), call.replyText("Bobbin-Unique-Key")
	m.Retries, _ = strconv.Atoi(call.replyText("Spooler-Message-Retries"))
	m.Priority, _ = strconv.Atoi(call.replyText("Bobbin-Priority"))
	m.LeaseExpiresAt = call.replyTime("Spooler-Lease-Expires-At")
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
