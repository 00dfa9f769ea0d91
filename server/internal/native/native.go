// Package native is the front end for Bobbin's own API, which is Spooler's with
// batches, groups and backoff added. docs/native-api.md is its reference.
//
// The JSON shapes are declared once, in package client.
package native

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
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
	needs access.Right
	// headers are the Spooler-* ones that it takes; any other is refused.
	headers headerSet
	limit   *web.BodyLimit
	// inNoSpool is set if the path names none.
	inNoSpool bool
}

type methods map[string]route

func post(serve func(*call) error, needs access.Right, headers headerSet, limit *web.BodyLimit) methods {
	return methods{fasthttp.MethodPost: {serve: serve, needs: needs, headers: headers, limit: limit}}
}

// Routes are keyed by what follows /v1/spools/{spool}, or /queues/{queue} after that.
var (
	spoolRoutes = map[string]methods{
		"":              {fasthttp.MethodGet: {serve: (*call).describeSpool, needs: access.Describe}},
		"/queues":       {fasthttp.MethodGet: {serve: (*call).listQueues, needs: access.Describe}},
		"/ack":          post(settleBy((*engine.Spool).Ack), access.Receive, withLease, nil),
		"/nack":         post(settleBy((*engine.Spool).Nack), access.Receive, withLease, nil),
		"/fail":         post(settleBy((*engine.Spool).Fail), access.Receive, withLease, nil),
		"/release":      post((*call).release, access.Receive, withLease|withDelay, nil),
		"/renew":        post((*call).renew, access.Receive, withLease, nil),
		"/ack-batch":    post((*call).ackBatch, access.Receive, 0, &batchLimit),
		"/ack-and-send": post((*call).ackAndSend, access.Receive|access.Send, withLease|withQueue|withDelay|withDedup, &payloadLimit),
		"/inspect":      post((*call).inspect, access.Read, withHandle, nil),
		"/recover":      post((*call).recover, access.Manage, withHandle|withDelay, nil),
		"/discard":      post((*call).discard, access.Receive, withLease|withHandle, nil),

		"/events": {fasthttp.MethodGet: {serve: (*call).streamEvents, needs: access.Read}},
		"/history": {
			fasthttp.MethodGet:   {serve: (*call).describeHistory, needs: access.Describe},
			fasthttp.MethodPatch: {serve: (*call).configureHistory, needs: access.Manage | access.Administer},
		},
	}
	queueRoutes = map[string]methods{
		"": {
			fasthttp.MethodGet:    {serve: (*call).describeQueue, needs: access.Describe},
			fasthttp.MethodPut:    {serve: (*call).createQueue, needs: access.Manage},
			fasthttp.MethodPatch:  {serve: (*call).updateQueue, needs: access.Manage},
			fasthttp.MethodDelete: {serve: (*call).deleteQueue, needs: access.Manage},
		},
		"/messages":   {fasthttp.MethodGet: {serve: (*call).listMessages, needs: access.Read}},
		"/send":       post((*call).send, access.Send, withDelay|withDedup, &payloadLimit),
		"/send-batch": post((*call).sendBatch, access.Send, withDelay, &batchLimit),
		"/recv":       post((*call).receive, access.Receive, 0, nil),
		"/recv-batch": post((*call).receiveBatch, access.Receive, 0, nil),

		"/messages/*":     {fasthttp.MethodGet: {serve: (*call).describeMessage, needs: access.Read}},
		"/search":         post((*call).search, access.Read, 0, nil),
		"/purge":          post((*call).purge, access.Manage, 0, nil),
		"/recover-failed": post(onFailed((*engine.Spool).RecoverFailed), access.Manage, 0, nil),
		"/discard-failed": post(onFailed((*engine.Spool).DiscardFailed), access.Manage, 0, nil),
		"/redrive": {
			fasthttp.MethodGet:    {serve: (*call).listRedrives, needs: access.Describe},
			fasthttp.MethodPost:   {serve: (*call).startRedrive, needs: access.Manage},
			fasthttp.MethodDelete: {serve: (*call).cancelRedrive, needs: access.Manage},
		},

		"/messages/*/history": {fasthttp.MethodGet: {serve: (*call).tellStory, needs: access.Read}},
		"/replay":             post((*call).replay, access.Read|access.Send|access.Manage, 0, nil),
	}
)

// Routes lists them all, as "METHOD /path" with a * for each name.
func Routes() []string {
	all := []string{"GET " + logPrefix + "*", "GET " + followerPath, "GET " + WhoAmIPath}
	for prefix, table := range map[string]map[string]methods{"/v1/spools/*": spoolRoutes, "/v1/spools/*/queues/*": queueRoutes, AdminPrefix: adminRoutes, clusterPrefix: clusterRoutes} {
		for path, served := range table {
			for method := range served {
				all = append(all, method+" "+prefix+path)
			}
		}
	}
	return all
}

// target is a path, taken apart. It has no methods if the path is unknown.
type target struct {
	methods          methods
	spoolName, queue string
	// An account is named by the admin routes. An item is a spool, a key, a node or a message.
	account, item string
}

func resolve(path string) (t target) {
	if rest, isAdmin := strings.CutPrefix(path, AdminPrefix); isAdmin {
		return resolveAdmin(rest)
	}
	if rest, isCluster := strings.CutPrefix(path, clusterPrefix); isCluster {
		return resolveCluster(rest)
	}
	if number, isLog := strings.CutPrefix(path, logPrefix); isLog {
		return target{methods: logRoute, item: number}
	}
	if path == followerPath {
		return target{methods: followerRoute}
	}
	if path == WhoAmIPath {
		return target{methods: whoAmIRoute}
	}
	if !strings.HasPrefix(path, "/v1/spools/") {
		return t
	}
	t.spoolName, path = web.CutSegment(path[len("/v1/spools"):])
	if t.methods = spoolRoutes[path]; strings.HasPrefix(path, "/queues/") {
		t.queue, path = web.CutSegment(path[len("/queues"):])
		if strings.HasPrefix(path, "/messages/") {
			t.item, path = web.CutSegment(path[len("/messages"):])
			path = "/messages/*" + path
		}
		t.methods = queueRoutes[path]
	}
	return t
}

// API implements web.FrontEnd.
type API struct {
	node  *engine.Node
	gate  *access.Gate
	polls *web.Polls
	log   zerolog.Logger
}

// New returns the native API of a node.
func New(node *engine.Node, gate *access.Gate, polls *web.Polls, log zerolog.Logger) *API {
	return &API{node: node, gate: gate, polls: polls, log: log}
}

// Bearer returns the secret that a request shows, or nil.
func Bearer(header *fasthttp.RequestHeader) []byte {
	scheme, secret, _ := bytes.Cut(header.Peek(fasthttp.HeaderAuthorization), []byte(" "))
	if !bytes.EqualFold(scheme, []byte("Bearer")) {
		return nil
	}
	return bytes.TrimSpace(secret)
}

// BodyLimit implements web.FrontEnd.
func (api *API) BodyLimit(head web.Head) web.BodyLimit {
	if !api.gate.Knows(Bearer(head.Header)) {
		return web.Stranger
	}
	return *cmp.Or(resolve(head.Path).methods[string(head.Header.Method())].limit, &otherLimit)
}

// Serve implements web.FrontEnd.
func (api *API) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	t := resolve(head.Path)
	chosen, allowed := t.methods[string(ctx.Method())]
	switch {
	case t.methods == nil:
		api.Refuse(ctx, fasthttp.StatusNotFound, "there is no such route; the API is under /v1/spools/{spool}")
	case !allowed:
		allow := strings.Join(slices.Sorted(maps.Keys(t.methods)), ", ")
		ctx.Response.Header.Set(fasthttp.HeaderAllow, allow)
		api.Refuse(ctx, fasthttp.StatusMethodNotAllowed, "this route takes "+allow)
	default:
		c := newCall(api, ctx, t)
		defer c.recycle()
		if err := c.run(chosen); err != nil {
			api.Fail(ctx, err)
		}
	}
}

func (c *call) run(chosen route) (err error) {
	if chosen.needs == access.Administer {
		return c.runAdmin(chosen)
	}
	if c.caller, err = c.api.gate.Enter(c.ctx, Bearer(&c.ctx.Request.Header)); err != nil {
		return err
	}
	if err := c.caller.Needs(chosen.needs); err != nil {
		return err
	}
	if chosen.inNoSpool {
		return chosen.serve(c)
	}
	if c.spool, err = c.caller.Spool(c.spoolName); err != nil {
		return firstError(checkName("spool", c.spoolName), err)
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
