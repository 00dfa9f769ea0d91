// Package sqs is the front end for Amazon SQS, in its JSON and its Query
// protocol. docs/sqs.md says how it differs from the service.
//
// An action is one function from an input shape to an output shape. A protocol
// only reads and writes shapes, guided by their tags.
package sqs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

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

	door *aws.Door
	// sign is nil unless the notifications of topics are to be signed.
	sign Signer

	json, query, queryAnsweredInJSON web.FrontEnd
}

// Signer signs a notification from one of a spool's topics.
type Signer func(*engine.Spool, *engine.Notification) error

// New returns the SQS API of a node. Sign may be nil.
func New(node *engine.Node, gate *access.Gate, door *aws.Door, polls *web.Polls, log zerolog.Logger, options Options, sign Signer) *API {
	api := &API{region: options.RegionOrDefault(), node: node, gate: gate, door: door, polls: polls, log: log, sign: sign}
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

func (f frontEnd) BodyLimit(head web.Head) web.BodyLimit { return f.door.BodyLimit(head) }

func (f frontEnd) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	c := &call{API: f.API, ctx: ctx, path: head.Path}
	output, err := c.run(f.protocol)
	c.audit(err)
	if err == nil {
		f.writeOutput(ctx, aws.NewRequestID(ctx), c.action, output)
		return
	}
	relayed := web.RelayIfNotPrimary(ctx, err)
	if relayed {
		return
	}
	f.writeError(ctx, aws.NewRequestID(ctx), f.refusalFor(err))
	aws.SetRetryAfter(ctx, err)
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
		return nil, invalidAction.With("SQS has no action %.80q", name)
	}
	c.action = name
	web.Begin(c.ctx, act.operation)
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
	f.writeError(ctx, aws.NewRequestID(ctx), kind.With("%s", message))
}

// call is one request.
type call struct {
	*API
	ctx          *fasthttp.RequestCtx
	path, action string
	// target is the queue that the action is on, and unchanged is set if a change turns out to be none.
	target    string
	unchanged bool
	caller    access.Caller
	// The queues are those of a spool, whose owner has the number in account.
	spool   *engine.Spool
	owner   *engine.Account
	account string
}

func (c *call) audit(err error) {
	act := access.Act{API: "sqs", Action: cmp.Or(auditedActions[c.action], c.action), Owner: c.owner, Spool: c.spool, Target: c.target}
	act.Changes = auditedActions[c.action] != "" && !c.unchanged
	c.gate.Audit(c.ctx, c.caller, &act, err)
}

// auditedActions has the audit log's name for each action that needs the right to manage.
var auditedActions = map[string]string{
	"CreateQueue": "queue.create", "DeleteQueue": "queue.delete", "PurgeQueue": "queue.purge", "SetQueueAttributes": "queue.update",
	"TagQueue": "queue.tag", "UntagQueue": "queue.untag", "AddPermission": "queue.policy", "RemovePermission": "queue.policy",
	"StartMessageMoveTask": "redrive.start", "CancelMessageMoveTask": "redrive.cancel",
}

// uninterrupted is the context of a web.Slow operation: a request that has been read is
// carried through, at shutdown too.
var uninterrupted = context.Background()

// paces has the actions that are not web.Slow.
var paces = map[string]web.Pace{
	"SendMessage": web.QuickChange, "SendMessageBatch": web.QuickChange, "ReceiveMessage": web.Quick,
	"DeleteMessage": web.QuickChange, "DeleteMessageBatch": web.QuickChange,
	"ChangeMessageVisibility": web.QuickChange, "ChangeMessageVisibilityBatch": web.QuickChange,
}

type action struct {
	needs access.Right
	serve func(c *call, read func(input any) error) (output any, err error)

	operation web.Operation
}

// batchInput makes room for its entries before it is read, as a decoder would grow the list four times.
type batchInput interface{ makeRoom() }

func returning[In, Out any](needs access.Right, serve func(*call, *In) (Out, error)) action {
	return action{needs: needs, serve: func(c *call, read func(any) error) (any, error) {
		input := new(In)
		if batch, isBatch := any(input).(batchInput); isBatch {
			batch.makeRoom()
		}
		if err := read(input); err != nil {
			return nil, err
		}
		output, err := serve(c, input)
		return &output, err
	}}
}

func doing[In any](needs access.Right, serve func(*call, *In) error) action {
	return returning(needs, func(c *call, input *In) (aws.NoOutput, error) { return aws.NoOutput{}, serve(c, input) })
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
	for name, act := range actions {
		act.operation = web.NewOperation("sqs", name, paces[name])
		actions[name] = act
	}
}
