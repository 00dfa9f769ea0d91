// Package sqs is the front end for Amazon SQS, in its JSON and its Query
// protocol. docs/sqs.md says how it differs from the service.
//
// An action is one function from an input shape to an output shape. A protocol
// only reads and writes shapes, guided by their tags.
package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/sigv4"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// A message of 1 MiB can take six times that as JSON.
var bodyLimit = web.BodyLimit{Bytes: 8 << 20, Refusal: "a request is at most 8388608 bytes, and a message at most 1048576"}

// Options are documented as server.SQSOptions.
type Options struct {
	Region      string
	NoCoolDowns bool
}

var regionPattern = regexp.MustCompile(`^[a-z0-9-]{0,32}$`)

// Check refuses a region that an ARN cannot hold.
func (o Options) Check() error {
	if !regionPattern.MatchString(o.Region) {
		return fmt.Errorf("the SQS region must look like us-east-1, not %q", o.Region)
	}
	return nil
}

// RegionOrDefault is the region of the ARNs that the server makes.
func (o Options) RegionOrDefault() string { return cmp.Or(o.Region, "us-east-1") }

// API is what both protocols share.
type API struct {
	region   string
	coolDown time.Duration
	node     *engine.Node
	gate     *access.Gate
	polls    *web.Polls
	log      zerolog.Logger

	signatures sigv4.Verifier

	json, query, queryAnsweredInJSON web.FrontEnd
}

// New returns the SQS API of a node.
func New(node *engine.Node, gate *access.Gate, polls *web.Polls, log zerolog.Logger, options Options) *API {
	api := &API{region: options.RegionOrDefault(), node: node, gate: gate, polls: polls, log: log}
	api.signatures.PathPrefix = gate.PathPrefix()
	if !options.NoCoolDowns {
		api.coolDown = time.Minute
	}
	api.json = frontEnd{api, jsonProtocol{}}
	api.query = frontEnd{api, queryProtocol{}}
	api.queryAnsweredInJSON = frontEnd{api, queryProtocol{answersInJSON: true}}
	return api
}

type frontEnd struct {
	*API
	protocol
}

func (f frontEnd) BodyLimit(head web.Head) web.BodyLimit {
	if !f.claimsKnownKey(head.Header) {
		return web.LimitWithoutKey
	}
	return bodyLimit
}

func (f frontEnd) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	c := &call{API: f.API, ctx: ctx, path: head.Path}
	output, err := c.run(f.protocol)
	if err == nil {
		f.writeOutput(ctx, newRequestID(ctx), c.action, output)
		return
	}
	relayed := web.RelayIfNotPrimary(ctx, err)
	if relayed {
		return
	}
	f.writeError(ctx, newRequestID(ctx), f.refusalFor(err))
	if capped, ok := errors.AsType[*fault.Error](err); ok && capped.Kind == fault.RateLimited {
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, fmt.Sprint(capped.Max))
	}
}

func (c *call) run(spoken protocol) (output any, err error) {
	if err := c.enter(); err != nil {
		return nil, err
	}
	name, read, err := spoken.open(c.ctx, c.path)
	if err != nil {
		return nil, err
	}
	act, known := actions[name]
	if !known {
		return nil, invalidAction.with("SQS has no action %.80q", name)
	}
	c.action = name
	if err := c.caller.Needs(act.needs); err != nil {
		return nil, err
	}
	return act.serve(c, read)
}

func (f frontEnd) Refuse(ctx *fasthttp.RequestCtx, status int, message string) {
	kind := invalidParameter
	switch status {
	case fasthttp.StatusUnauthorized:
		kind = unknownKey
	case fasthttp.StatusInternalServerError:
		kind = internalFailure
	case fasthttp.StatusServiceUnavailable, fasthttp.StatusRequestTimeout:
		kind = serviceUnavailable
	}
	f.writeError(ctx, newRequestID(ctx), kind.with("%s", message))
}

func newRequestID(ctx *fasthttp.RequestCtx) string {
	id := uuid.NewString()
	ctx.Response.Header.SetCanonical([]byte("x-amzn-RequestId"), []byte(id))
	return id
}

// call is one request.
type call struct {
	*API
	ctx          *fasthttp.RequestCtx
	path, action string
	caller       access.Caller
	// The queues are those of a spool, whose owner has the number in account.
	spool   *engine.Spool
	owner   *engine.Account
	account string
}

// uninterrupted is the context of every call but a poll: a request that has
// been read is carried through, at shutdown too.
var uninterrupted = context.Background()

type action struct {
	needs access.Right
	serve func(c *call, read func(input any) error) (output any, err error)
}

func returning[In, Out any](needs access.Right, serve func(*call, *In) (Out, error)) action {
	return action{needs, func(c *call, read func(any) error) (any, error) {
		input := new(In)
		if err := read(input); err != nil {
			return nil, err
		}
		output, err := serve(c, input)
		return &output, err
	}}
}

// noOutput is that of an action which has no output members at all.
type noOutput struct{}

func doing[In any](needs access.Right, serve func(*call, *In) error) action {
	return returning(needs, func(c *call, input *In) (noOutput, error) { return noOutput{}, serve(c, input) })
}

var actions map[string]action

// Actions lists them all.
func Actions() []string { return slices.Sorted(maps.Keys(actions)) }

// The table is filled here because addPermission reads it. Filling it in its
// declaration would be an initialization cycle.
func init() {
	actions = map[string]action{
		"CreateQueue":                  returning(access.Manage, (*call).createQueue),
		"GetQueueUrl":                  returning(access.Describe, (*call).getQueueURL),
		"ListQueues":                   returning(access.Describe, (*call).listQueues),
		"DeleteQueue":                  doing(access.Manage, (*call).deleteQueue),
		"PurgeQueue":                   doing(access.Manage, (*call).purgeQueue),
		"GetQueueAttributes":           returning(access.Describe, (*call).getQueueAttributes),
		"SetQueueAttributes":           doing(access.Manage, (*call).setQueueAttributes),
		"TagQueue":                     doing(access.Manage, (*call).tagQueue),
		"UntagQueue":                   doing(access.Manage, (*call).untagQueue),
		"ListQueueTags":                returning(access.Describe, (*call).listQueueTags),
		"AddPermission":                doing(access.Manage, (*call).addPermission),
		"RemovePermission":             doing(access.Manage, (*call).removePermission),
		"SendMessage":                  returning(access.Send, (*call).sendMessage),
		"SendMessageBatch":             returning(access.Send, (*call).sendMessageBatch),
		"ReceiveMessage":               returning(access.Receive, (*call).receiveMessage),
		"DeleteMessage":                doing(access.Receive, (*call).deleteMessage),
		"DeleteMessageBatch":           returning(access.Receive, (*call).deleteMessageBatch),
		"ChangeMessageVisibility":      doing(access.Receive, (*call).changeVisibility),
		"ChangeMessageVisibilityBatch": returning(access.Receive, (*call).changeVisibilityBatch),
		"ListDeadLetterSourceQueues":   returning(access.Describe, (*call).listDeadLetterSources),
		"StartMessageMoveTask":         returning(access.Manage, (*call).startMoveTask),
		"ListMessageMoveTasks":         returning(access.Describe, (*call).listMoveTasks),
		"CancelMessageMoveTask":        returning(access.Manage, (*call).cancelMoveTask),
	}
}
