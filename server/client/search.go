package client

import (
	"context"
	"net/url"

	"github.com/valyala/fasthttp"
)

// StoredMessage is a message with its payload or, from Search, a part of that.
type StoredMessage struct {
	MessageInfo
	// Size is that of the whole payload, and Offset where the part starts.
	Size   int `json:"size"`
	Offset int `json:"offset,omitzero"`
	// Body is set if the bytes are UTF-8, and otherwise BodyBase64 has them, decoded.
	Body       *string `json:"body,omitzero"`
	BodyBase64 []byte  `json:"bodyBase64,omitzero"`
	// Holds counts its deliveries through SQS and Zaqar.
	Holds int `json:"holds,omitzero"`
	// Origin is the queue that a dead letter came from.
	Origin string `json:"origin,omitzero"`
}

// Message returns a message by its id as any API spells it, and changes nothing. If the queue does
// not have it, the error's kind is "message_not_found".
func (c *Client) Message(ctx context.Context, queue, id string) (StoredMessage, error) {
	return fetchJSON[StoredMessage](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/messages/", url.PathEscape(id)))
}

// SearchQuery picks messages. The zero value is the first 100.
type SearchQuery struct {
	// Text is what a payload or a header must contain, in either case of its ASCII
	// letters. An SQS MessageId finds its message.
	Text string `json:"text,omitzero"`
	// State, if set, searches only the messages in it.
	State string `json:"state,omitzero"`
	// Error, if set, searches only the messages whose LastError contains it.
	Error string `json:"error,omitzero"`
	After string `json:"after,omitzero"`
	Limit int    `json:"limit,omitzero"`
}

// SearchPage is one step of a search. It may have no Items, and yet a Next.
type SearchPage struct {
	Page[StoredMessage]
	// Searched counts the messages that the step looked at.
	Searched int `json:"searched"`
}

// Search lists messages in send order, each with up to 256 bytes of its payload
// from around the text. It leases none.
func (c *Client) Search(ctx context.Context, queue string, query SearchQuery) (SearchPage, error) {
	return fetchJSON[SearchPage](ctx, c.newCall(fasthttp.MethodPost, queuePath(queue), "/search").onlyReads().jsonBody(query))
}
