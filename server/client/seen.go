package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/valyala/fasthttp"
)

// Seen is what a caller has seen of a Queue. A field that is zero is not checked.
type Seen struct {
	UID string
	// These are from its Stats. Each method of SeenQueue names those that it takes.
	AddedTotal, FailedTotal, NackedTotal *int64
}

// SeenQueue acts on a queue only while it is as the caller saw it. The error's kind
// is "queue_replaced" if the UID differs, and "queue_changed" if a count does.
type SeenQueue struct {
	client *Client
	name   string
	seen   Seen
}

// AsSeen returns a queue to act on.
func (c *Client) AsSeen(queue string, seen Seen) SeenQueue { return SeenQueue{c, queue, seen} }

// query is queryString, with what has been seen.
func (q SeenQueue) query(pairs ...string) string {
	return queryString(append(pairs, "uid", q.seen.UID, "addedTotal", unlessNil(q.seen.AddedTotal),
		"failedTotal", unlessNil(q.seen.FailedTotal), "nackedTotal", unlessNil(q.seen.NackedTotal))...)
}

func unlessNil(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

func (q SeenQueue) post(path string, pairs ...string) *call {
	return q.client.onceCall(fasthttp.MethodPost, q.name, path+q.query(pairs...))
}

// Purge is Client.Purge. It takes AddedTotal.
func (q SeenQueue) Purge(ctx context.Context, options PurgeOptions) error {
	return q.post("/purge", "keepPending", strconv.FormatBool(options.KeepPending)).finish(ctx)
}

// Delete is Client.DeleteQueue. It takes AddedTotal.
func (q SeenQueue) Delete(ctx context.Context) error { return q.deleteCall("force").finish(ctx) }

func (q SeenQueue) deleteCall(mode string) *call {
	call := q.client.newCall(fasthttp.MethodDelete, queuePath(q.name), q.query("mode", mode))
	call.unsafe = q.seen.UID == "" // A second attempt could meet a new queue of the name.
	return call
}

// RecoverFailed is Client.RecoverFailed or, with a text, Client.RecoverByError. It takes FailedTotal.
func (q SeenQueue) RecoverFailed(ctx context.Context, text string) (int, error) {
	return fetchCount(ctx, q.post("/recover-failed", "error", text))
}

// DiscardFailed is Client.DiscardFailed or, with a text, Client.DiscardByError. It takes FailedTotal.
func (q SeenQueue) DiscardFailed(ctx context.Context, text string) (int, error) {
	return fetchCount(ctx, q.post("/discard-failed", "error", text))
}

// StartRedrive is Client.StartRedrive. It takes all three counts, and a redrive by error needs them all.
func (q SeenQueue) StartRedrive(ctx context.Context, terms RedriveTerms) (Redrive, error) {
	return fetchJSON[Redrive](ctx, q.post("/redrive").jsonBody(terms))
}

// DeleteSchedule is Client.DeleteSchedule. It takes no count.
func (q SeenQueue) DeleteSchedule(ctx context.Context, name string) error {
	return q.client.newCall(fasthttp.MethodDelete, queuePath(q.name), "/schedules/", url.PathEscape(name), q.query()).finish(ctx)
}
