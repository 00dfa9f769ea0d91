package client

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"
)

// PortableMessage is a message as Export gives it and Import takes it.
type PortableMessage struct {
	// These five tell of the message's life so far. Import ignores them, and it begins anew.
	ID        string    `json:"id,omitzero"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	State     string    `json:"state,omitzero"`
	Attempts  int       `json:"attempts,omitzero"`
	LastError string    `json:"lastError,omitzero"`

	// Origin is the queue that a dead letter came from, and that a redrive sends it back to.
	Origin    string `json:"origin,omitzero"`
	Group     string `json:"group,omitzero"`
	Priority  int    `json:"priority,omitzero"`
	UniqueKey string `json:"uniqueKey,omitzero"`
	// DeliverAt is when a delayed message becomes visible. Without it a message is
	// visible once it is imported, whatever the queue's delay.
	DeliverAt time.Time `json:"deliverAt,omitzero"`
	// TTLSeconds is the lifetime that Zaqar gave it.
	TTLSeconds int64 `json:"ttlSeconds,omitzero"`
	// SQSDedupID and XRayTrace are what SQS shows as MessageDeduplicationId and AWSTraceHeader.
	SQSDedupID  string      `json:"sqsDedupId,omitzero"`
	XRayTrace   string      `json:"xrayTrace,omitzero"`
	Headers     Headers     `json:"headers,omitempty"`
	HeaderTypes HeaderTypes `json:"headerTypes,omitempty"`
	// Body is set if the payload is text, and otherwise BodyBase64 has it, decoded.
	Body       *string `json:"body,omitzero"`
	BodyBase64 []byte  `json:"bodyBase64,omitzero"`
}

// ExportQuery picks a page of messages. The zero value is the first 100.
type ExportQuery struct {
	// State, if set, gives only the messages in it.
	State string
	// After and Through are the Next and the Through of the page before.
	After, Through string
	Limit          int
}

// ExportPage ends early at about 16 MiB.
type ExportPage struct {
	Page[PortableMessage]
	// Through is the last message that the queue had at the first page, so that an
	// export ends even while senders go on.
	Through string `json:"through,omitzero"`
}

// Export returns whole messages in send order, and leases none.
func (c *Client) Export(ctx context.Context, queue string, query ExportQuery) (ExportPage, error) {
	parameters := queryString("state", query.State, "after", query.After, "through", query.Through, "limit", unlessZero(query.Limit))
	return fetchJSON[ExportPage](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/export", parameters))
}

// ImportBatch is up to 1,000 messages in 8 MiB of JSON, and the move of a bookmark.
//
// A bookmark is any text of up to 64 KiB, by which an importer knows how far it has come.
// It changes in the same step as the messages are stored. A queue keeps its latest 16.
type ImportBatch struct {
	// Bookmark is its name. From is its text so far, and To another. An empty text is no bookmark.
	Bookmark string            `json:"bookmark"`
	From     string            `json:"from"`
	To       string            `json:"to"`
	Messages []PortableMessage `json:"messages"`
}

// Import stores a batch, all or none, whatever the queue's MaxMessageBytes. If the bookmark
// is at To already it stores nothing more. If it is at neither From nor To, the error's
// kind is "bookmark_moved".
func (c *Client) Import(ctx context.Context, queue string, batch ImportBatch) error {
	return c.newCall(fasthttp.MethodPost, queuePath(queue), "/import").jsonBody(batch).finish(ctx)
}

// Bookmark returns the text of a queue's bookmark of a name, or "".
func (c *Client) Bookmark(ctx context.Context, queue, name string) (string, error) {
	reply, err := fetchJSON[struct {
		Text string `json:"text"`
	}](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/import", queryString("bookmark", name)))
	return reply.Text, err
}
