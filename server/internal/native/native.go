// Package native is the front end for Bobbin's own API, which is Spooler's with
// batches, groups and backoff added. docs/native-api.md is its reference.
//
// The JSON shapes are declared once, in package client.
package native

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	maxPayloadBytes  = 64 << 10
	maxBatchBytes    = 8 << 20
	maxBatchMessages = 1000
)

var (
	payloadLimit = web.BodyLimit{Bytes: maxPayloadBytes, Refusal: "a message is at most 65536 bytes, which is 64 KiB (fixed bound, scope: message)"}
	batchLimit   = web.BodyLimit{Bytes: maxBatchBytes, Refusal: "a batch is at most 8388608 bytes, which is 8 MiB (fixed bound, scope: request)"}
	otherLimit   = web.BodyLimit{Bytes: web.SmallBody, Refusal: "the body of this request is at most 65536 bytes, which is 64 KiB (fixed bound, scope: request)"}
)

type route struct {
	serve func(*call) error
	// headers are the Spooler-* ones that it takes; any other is refused.
	headers headerSet
	limit   *web.BodyLimit
}

type methods map[string]route

func post(serve func(*call) error, headers headerSet, limit *web.BodyLimit) methods {
	return methods{fasthttp.MethodPost: {serve, headers, limit}}
}

// Routes are keyed by what follows /v1/spools/{spool}, or /queues/{queue} after that.
var (
	spoolRoutes = map[string]methods{
		"":              {fasthttp.MethodGet: {serve: (*call).describeSpool}},
		"/queues":       {fasthttp.MethodGet: {serve: (*call).listQueues}},
		"/ack":          post(settleBy((*engine.Spool).Ack), withLease, nil),
		"/nack":         post(settleBy((*engine.Spool).Nack), withLease, nil),
		"/fail":         post(settleBy((*engine.Spool).Fail), withLease, nil),
		"/release":      post((*call).release, withLease|withDelay, nil),
		"/renew":        post((*call).renew, withLease, nil),
		"/ack-batch":    post((*call).ackBatch, 0, &batchLimit),
		"/ack-and-send": post((*call).ackAndSend, withLease|withQueue|withDelay|withDedup, &payloadLimit),
		"/inspect":      post((*call).inspect, withHandle, nil),
		"/recover":      post((*call).recover, withHandle|withDelay, nil),
		"/discard":      post((*call).discard, withLease|withHandle, nil),
	}
	queueRoutes = map[string]methods{
		"": {
			fasthttp.MethodGet:    {serve: (*call).describeQueue},
			fasthttp.MethodPut:    {serve: (*call).createQueue},
			fasthttp.MethodPatch:  {serve: (*call).updateQueue},
			fasthttp.MethodDelete: {serve: (*call).deleteQueue},
		},
		"/messages":   {fasthttp.MethodGet: {serve: (*call).listMessages}},
		"/send":       post((*call).send, withDelay|withDedup, &payloadLimit),
		"/send-batch": post((*call).sendBatch, withDelay, &batchLimit),
		"/recv":       post((*call).receive, 0, nil),
		"/recv-batch": post((*call).receiveBatch, 0, nil),
	}
)

// resolve returns nil methods for an unknown path.
func resolve(path string) (spool, queue string, found methods) {
	rest, ok := strings.CutPrefix(path, "/v1/spools/")
	if !ok {
		return "", "", nil
	}
	spool, rest = web.CutSegment("/" + rest)
	if !strings.HasPrefix(rest, "/queues/") {
		return spool, "", spoolRoutes[rest]
	}
	queue, rest = web.CutSegment(rest[len("/queues"):])
	return spool, queue, queueRoutes[rest]
}

// API implements web.FrontEnd.
type API struct {
	node  *engine.Node
	polls *web.Polls
	log   zerolog.Logger
}

// New returns the native API of a node.
func New(node *engine.Node, polls *web.Polls, log zerolog.Logger) *API {
	return &API{node: node, polls: polls, log: log}
}

// BodyLimit implements web.FrontEnd.
func (*API) BodyLimit(head web.Head) web.BodyLimit {
	_, _, found := resolve(head.Path)
	if limit := found[string(head.Header.Method())].limit; limit != nil {
		return *limit
	}
	return otherLimit
}

// Serve implements web.FrontEnd.
func (api *API) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	spool, queue, found := resolve(head.Path)
	chosen, allowed := found[string(ctx.Method())]
	switch {
	case found == nil:
		api.Refuse(ctx, fasthttp.StatusNotFound, "there is no such route; the API is under /v1/spools/{spool}")
	case !allowed:
		allow := strings.Join(slices.Sorted(maps.Keys(found)), ", ")
		ctx.Response.Header.Set(fasthttp.HeaderAllow, allow)
		api.Refuse(ctx, fasthttp.StatusMethodNotAllowed, "this route takes "+allow)
	default:
		c := newCall(api, ctx, queue)
		defer c.recycle()
		if err := c.run(spool, chosen); err != nil {
			api.fail(ctx, err)
		}
	}
}

func (c *call) run(spool string, chosen route) (err error) {
	if c.spool, err = c.api.node.Spool(spool); err != nil {
		return firstError(checkName("spool", spool), err)
	}
	if err := c.readHeaders(chosen.headers); err != nil {
		return err
	}
	err = chosen.serve(c)
	// Only a missing queue has its name checked, as one that another API has
	// made under wider rules can still be addressed.
	if fault.KindOf(err) == fault.QueueNotFound {
		return firstError(checkName("queue", c.queue), err)
	}
	return err
}

// uninterrupted is the context of every call but a poll: a request that has
// been read is carried through, at shutdown too.
var uninterrupted = context.Background()
