package client

import (
	"context"

	"github.com/valyala/fasthttp"
)

// ErrorGroup is the failed messages, or the dead letters, that have one error and one origin.
type ErrorGroup struct {
	// Error is up to 200 bytes of the first line of their LastError, or empty if they have none.
	Error string `json:"error,omitzero"`
	// Origin is the queue that they came from, if they are dead letters of a queue.
	Origin string `json:"origin,omitzero"`
	// Failed is false for dead letters that have not failed in this queue.
	Failed         bool  `json:"failed"`
	Messages       int64 `json:"messages"`
	FewestAttempts int   `json:"fewestAttempts"`
	MostAttempts   int   `json:"mostAttempts"`
	// First is the id of the oldest.
	First string `json:"first"`
}

// ErrorGroups sum up what has gone wrong with a queue's messages.
type ErrorGroups struct {
	// Items are up to 100 groups, largest first.
	Items []ErrorGroup `json:"items"`
	// Failed and DeadLetters count all the messages, in a group or not. One that is both counts as failed.
	Failed      int64 `json:"failed"`
	DeadLetters int64 `json:"deadLetters"`
	// Matches is 0 unless a text was given. It counts what a redrive by that error would take, which
	// is also the messages that have it and have neither failed nor are dead letters.
	Matches int64 `json:"matches,omitzero"`
}

// ErrorGroups groups a queue's failed messages and dead letters. With a text, it takes only those whose LastError contains it.
func (c *Client) ErrorGroups(ctx context.Context, queue, text string) (ErrorGroups, error) {
	return fetchJSON[ErrorGroups](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/errors", queryString("error", text)))
}
