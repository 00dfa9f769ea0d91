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
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/push"
	"github.com/bobbin-queue/bobbin/server/internal/web"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

const (
	// maxPayloadBytes holds unless the queue has a maxMessageBytes.
	maxPayloadBytes  = 64 << 10
	maxBatchBytes    = 8 << 20
	maxBatchMessages = 1000
)

var (
	payloadLimit = web.BodyLimit{Bytes: settings.LargestMessage, Refusal: "a message is at most 65536 bytes, which is 64 KiB, or up to 1 MiB if its queue sets maxMessageBytes (fixed bound, scope: message)"}
	largeLimit   = web.BodyLimit{Bytes: 1 << 20, Refusal: "the body of this request is at most 1048576 bytes, which is 1 MiB (fixed bound, scope: request)"}
	batchLimit   = web.BodyLimit{Bytes: maxBatchBytes, Refusal: "a batch is at most 8388608 bytes, which is 8 MiB (fixed bound, scope: request)"}
	otherLimit   = web.BodyLimit{Bytes: web.SmallBody, Refusal: "the body of this request is at most 65536 bytes, which is 64 KiB (fixed bound, scope: request)"}
)

// API implements web.FrontEnd.
type API struct {
	node   *engine.Node
	gate   *access.Gate
	polls  *web.Polls
	pusher *push.Pusher
	log    zerolog.Logger
	// zaqarLimits bound the metadata that is declared for a queue.
	zaqarLimits zaqar.Limits
}

// New returns the native API of a node.
func New(node *engine.Node, gate *access.Gate, polls *web.Polls, pusher *push.Pusher, log zerolog.Logger, zaqarLimits zaqar.Limits) *API {
	return &API{node: node, gate: gate, polls: polls, pusher: pusher, log: log, zaqarLimits: zaqarLimits}
}

// Bearer returns the secret that a request carries, or nil.
func Bearer(header *fasthttp.RequestHeader) []byte {
	scheme, secret, _ := bytes.Cut(header.PeekCanonical([]byte(fasthttp.HeaderAuthorization)), []byte(" "))
	if !bytes.EqualFold(scheme, []byte("Bearer")) {
		return nil
	}
	return bytes.TrimSpace(secret)
}

// BodyLimit implements web.FrontEnd.
func (api *API) BodyLimit(head web.Head) web.BodyLimit {
	if !api.gate.Accepts(Bearer(head.Header)) {
		return web.LimitWithoutKey
	}
	limit := resolve(head.Path).methods[string(head.Header.Method())].body
	return *cmp.Or(limit, &otherLimit)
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
		web.Begin(ctx, chosen.operation)
		c := newCall(api, ctx, t)
		defer c.recycle()
		err := c.run(&chosen)
		if err != nil || chosen.act != "" {
			c.audit(&chosen, err)
		}
		if err != nil {
			if fault.KindOf(err) == fault.NotPrimary {
				c.useSpoolerSpelling(chosen.headers)
				c.keepHeaderCase()
			}
			api.Fail(ctx, err)
		}
	}
}

func (c *call) run(chosen *route) (err error) {
	if err := c.admit(chosen.needs); err != nil {
		return err
	}
	inSpool := !chosen.inNoSpool && chosen.needs != access.Administer
	if inSpool {
		c.spool, err = c.caller.Spool(c.spoolName)
		if err != nil {
			return firstError(checkName("spool", c.spoolName), err)
		}
	}
	if err := c.readInputs(chosen); err != nil {
		return err
	}
	if !inSpool {
		return chosen.serve(c)
	}
	if chosen.wholeSpool && c.caller.IsNarrow() {
		return errNarrow
	}
	if err := c.checkPolicy(chosen.does); err != nil {
		return err
	}
	err = chosen.serve(c)
	// The name is checked only if the queue is missing. Another API may have made a
	// queue under its own wider rule for names, and that queue can be used here. So a
	// name in the form of SQS's FIFO queues is no mistake, even once its queue has gone.
	if fault.KindOf(err) == fault.QueueNotFound && c.queue != "" {
		if fifoNamePattern.MatchString(c.queue) {
			return err
		}
		return firstError(checkName("queue", c.queue), err)
	}
	return err
}

// admit identifies the caller, counts the request and checks the caller's role.
func (c *call) admit(needs access.Right) (err error) {
	c.caller, err = c.api.gate.IdentifyBearer(c.ctx, Bearer(&c.ctx.Request.Header))
	if err != nil {
		return err
	}
	// The operator must be able to undo a cap or a block, so neither holds on an admin route.
	exempt := needs == access.Administer && c.caller.IsOperator()
	if !exempt {
		if err := c.caller.Account.Admit(); err != nil {
			return err
		}
	}
	return c.caller.Needs(needs)
}

// uninterrupted is the context of a web.Slow operation: a request that has been read is
// carried through, at shutdown too.
var uninterrupted = context.Background()
