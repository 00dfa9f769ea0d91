// Package sqs is the front end for Amazon SQS, in its JSON and its Query
// protocol. docs/sqs.md says how it differs from the service.
//
// An action is one function from an input shape to an output shape. A protocol
// only reads and writes shapes, guided by their tags.
package sqs

import (
	"bytes"
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const targetHeader = "X-Amz-Target"

// A message of 1 MiB can take six times that as JSON.
var bodyLimit = web.BodyLimit{Bytes: 8 << 20, Refusal: "a request is at most 8388608 bytes, and a message at most 1048576"}

// Options are documented as server.SQSOptions.
type Options struct {
	Region, Account, BaseURL string
	NoCoolDowns              bool
}

// API is what both protocols share.
type API struct {
	addresses
	coolDown time.Duration
	spool    *engine.Spool
	polls    *web.Polls
	log      zerolog.Logger

	json, query web.FrontEnd
}

// New returns the SQS API of a node's default spool.
func New(node *engine.Node, polls *web.Polls, log zerolog.Logger, options Options) (*API, error) {
	api := &API{polls: polls, log: log}
	if !options.NoCoolDowns {
		api.coolDown = time.Minute
	}
	api.json, api.query = frontEnd{api, jsonProtocol{}}, frontEnd{api, queryProtocol{}}
	var err error
	if api.addresses, err = newAddresses(options); err == nil {
		api.spool, err = node.Spool(engine.DefaultSpool)
	}
	return api, err
}

// FrontEnd returns the protocol that a request speaks, or nil if it is not SQS.
// Any POST may be, as its action can be in a body that is yet to be read.
func (api *API) FrontEnd(head web.Head) web.FrontEnd {
	switch {
	case head.Header == nil:
		return nil
	case len(head.Header.Peek(targetHeader)) > 0:
		return api.json
	case head.Header.IsPost() || bytes.Contains(head.Header.RequestURI(), []byte("Action=")):
		return api.query
	}
	return nil
}

type protocol interface {
	// open returns the action that a request names, and a way to read its input.
	open(ctx *fasthttp.RequestCtx) (action string, read func(input any) error, err error)
	writeOutput(ctx *fasthttp.RequestCtx, requestID, action string, output any)
	writeError(ctx *fasthttp.RequestCtx, requestID string, refusal *refusal)
}

type frontEnd struct {
	*API
	protocol
}

func (frontEnd) BodyLimit(web.Head) web.BodyLimit { return bodyLimit }

func (f frontEnd) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	name, read, err := f.open(ctx)
	var output any
	if act := actions[name]; err == nil && act == nil {
		err = invalidAction.with("SQS has no action %.80q", name)
	} else if err == nil {
		output, err = act(&call{API: f.API, ctx: ctx, path: head.Path}, read)
	}
	if err != nil {
		f.writeError(ctx, newRequestID(ctx), f.refusalFor(err))
	} else {
		f.writeOutput(ctx, newRequestID(ctx), name, output)
	}
}

func (f frontEnd) Refuse(ctx *fasthttp.RequestCtx, status int, message string) {
	kind := invalidParameter
	switch status {
	case fasthttp.StatusInternalServerError:
		kind = internalFailure
	case fasthttp.StatusServiceUnavailable:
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
	ctx  *fasthttp.RequestCtx
	path string
}

// uninterrupted is the context of every call but a poll: a request that has
// been read is carried through, at shutdown too.
var uninterrupted = context.Background()

type action func(c *call, read func(input any) error) (output any, err error)

func returning[In, Out any](serve func(*call, *In) (Out, error)) action {
	return func(c *call, read func(any) error) (any, error) {
		input := new(In)
		if err := read(input); err != nil {
			return nil, err
		}
		output, err := serve(c, input)
		return &output, err
	}
}

// noOutput is that of an action which has no output members at all.
type noOutput struct{}

func doing[In any](serve func(*call, *In) error) action {
	return returning(func(c *call, input *In) (noOutput, error) { return noOutput{}, serve(c, input) })
}

var actions map[string]action

// AddPermission looks actions up, so a declaration would be a cycle.
func init() {
	actions = map[string]action{
		"CreateQueue":                  returning((*call).createQueue),
		"GetQueueUrl":                  returning((*call).getQueueURL),
		"ListQueues":                   returning((*call).listQueues),
		"DeleteQueue":                  doing((*call).deleteQueue),
		"PurgeQueue":                   doing((*call).purgeQueue),
		"GetQueueAttributes":           returning((*call).getQueueAttributes),
		"SetQueueAttributes":           doing((*call).setQueueAttributes),
		"TagQueue":                     doing((*call).tagQueue),
		"UntagQueue":                   doing((*call).untagQueue),
		"ListQueueTags":                returning((*call).listQueueTags),
		"AddPermission":                doing((*call).addPermission),
		"RemovePermission":             doing((*call).removePermission),
		"SendMessage":                  returning((*call).sendMessage),
		"SendMessageBatch":             returning((*call).sendMessageBatch),
		"ReceiveMessage":               returning((*call).receiveMessage),
		"DeleteMessage":                doing((*call).deleteMessage),
		"DeleteMessageBatch":           returning((*call).deleteMessageBatch),
		"ChangeMessageVisibility":      doing((*call).changeVisibility),
		"ChangeMessageVisibilityBatch": returning((*call).changeVisibilityBatch),
		"ListDeadLetterSourceQueues":   returning((*call).listDeadLetterSources),
		"StartMessageMoveTask":         returning((*call).startMoveTask),
		"ListMessageMoveTasks":         returning((*call).listMoveTasks),
		"CancelMessageMoveTask":        returning((*call).cancelMoveTask),
	}
}
