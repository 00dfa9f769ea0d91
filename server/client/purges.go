package client

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"
)

// PastPurge is a purge or a deletion of a queue, and what has been done to undo it.
type PastPurge struct {
	Position string    `json:"position"`
	Time     time.Time `json:"time"`
	// Kind is "purged" or "queue_deleted".
	Kind string `json:"kind"`
	// Messages is how many it removed, or nil if it is older than format 2.
	Messages *int64 `json:"messages,omitzero"`
	// Kept is set if history has what an undo needs.
	Kept bool `json:"kept"`
	// SentBack counts the messages that an undo has sent to the queue Into, and Undone is set once that is all.
	SentBack int64  `json:"sentBack"`
	Into     string `json:"into,omitzero"`
	Undone   bool   `json:"undone"`
}

// Purges lists the purges and deletions of a queue that history has, newest first. The queue
// need not exist. After is empty, or the Next of the page before.
func (c *Client) Purges(ctx context.Context, queue, after string) (Page[PastPurge], error) {
	return fetchJSON[Page[PastPurge]](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/purges", queryString("after", after)))
}
