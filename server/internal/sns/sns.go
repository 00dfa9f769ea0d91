// Package sns is the front end for Amazon SNS, and for the one action of STS that its
// clients call first. docs/topics.md says how it differs from the service.
package sns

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
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/push"
	"github.com/bobbin-queue/bobbin/server/internal/sigv4"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// service is SNS or STS.
type service struct {
	name, version string
	namespace     aws.Namespace
	actions       map[string]action
}

var (
	snsService = &service{name: "sns", version: "2010-03-31", namespace: "http://sns.amazonaws.com/doc/2010-03-31/"}
	stsService = &service{name: "sts", version: "2011-06-15", namespace: "https://sts.amazonaws.com/doc/2011-06-15/"}
	services   = []*service{snsService, stsService}
)

// API is what the requests share.
type API struct {
	node         *engine.Node
	gate         *access.Gate
	door         *aws.Door
	destinations *push.Guard
	log          zerolog.Logger
	signer       signer
}

// New returns the SNS API of a node.
func New(node *engine.Node, gate *access.Gate, door *aws.Door, destinations *push.Guard, log zerolog.Logger) *API {
	return &API{node: node, gate: gate, door: door, destinations: destinations, log: log, signer: signer{node: node}}
}

// Before returns a front end that serves the requests of SNS and STS, and leaves any other to SQS's.
// They share a port and a protocol, so only a request's body may tell them apart.
func (api *API) Before(sqs web.FrontEnd) web.FrontEnd { return frontEnd{api, sqs} }

type frontEnd struct {
	api *API
	web.FrontEnd
}

// serviceOf goes by the version, then by the signature, and then by the action. It returns nil for SQS.
func serviceOf(ctx *fasthttp.RequestCtx) *service {
	named := func(matches func(*service) bool) *service {
		if at := slices.IndexFunc(services, matches); at >= 0 {
			return services[at]
		}
		return nil
	}
	if version := aws.Peek(ctx, "Version"); version != nil {
		return named(func(s *service) bool { return bytes.Equal(version, []byte(s.version)) })
	}
	if signedFor := sigv4.Service(&ctx.Request.Header); signedFor != "" {
		return named(func(s *service) bool { return s.name == signedFor })
	}
	action := string(aws.Peek(ctx, "Action"))
	return named(func(s *service) bool {
		return s.actions[action].serve != nil && action != "AddPermission" && action != "RemovePermission" // SQS has those two as well.
	})
}

func (f frontEnd) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	s := serviceOf(ctx)
	if s == nil {
		f.FrontEnd.Serve(ctx, head)
		return
	}
	c := &call{API: f.api, service: s, ctx: ctx, act: access.Act{API: s.name}}
	output, err := c.run()
	c.act.Owner, c.act.Spool = c.owner, c.spool
	c.gate.Audit(ctx, c.caller, &c.act, err)
	if err == nil {
		aws.WriteXML(ctx, fasthttp.StatusOK, s.namespace.Result(aws.NewRequestID(ctx), c.action, output))
	} else if !web.RelayIfNotPrimary(ctx, err) {
		s.writeError(ctx, engineKinds.RefusalFor(err, &c.log))
		aws.SetRetryAfter(ctx, err)
	}
}

func (s *service) writeError(ctx *fasthttp.RequestCtx, r *aws.Refusal) {
	web.Refused(ctx, "sns", r.Status, r.Code)
	aws.WriteXML(ctx, r.Status, s.namespace.Error(aws.NewRequestID(ctx), r))
}

// Refuse has only the signature to go by.
func (f frontEnd) Refuse(ctx *fasthttp.RequestCtx, status int, message string) {
	if sigv4.Service(&ctx.Request.Header) != snsService.name {
		f.FrontEnd.Refuse(ctx, status, message)
		return
	}
	snsService.writeError(ctx, cmp.Or(listenerKinds[status], invalidParameter).With("%s", message))
}

// call is one request.
type call struct {
	*API
	service *service
	ctx     *fasthttp.RequestCtx
	action  string
	caller  access.Caller
	guard   access.Guard
	act     access.Act
	// The topics are those of a spool, which owner has.
	spool *engine.Spool
	owner *engine.Account
}

func (c *call) run() (output any, err error) {
	if name := string(aws.Peek(c.ctx, "Action")); c.service == snsService && isLink(c.ctx, name) {
		c.action, c.act.Action, c.act.Changes = name, snsService.actions[name].audited, true
		web.Begin(c.ctx, snsService.actions[name].operation)
		if output, followed, err := c.followLink(); followed {
			return output, err
		}
	}
	c.caller, err = c.door.Enter(c.ctx, c.service.name)
	if err != nil {
		return nil, err
	}
	form, err := aws.ReadForm(c.ctx)
	if err != nil {
		return nil, err
	}
	c.action, _ = form.Action()
	chosen, known := c.service.actions[c.action]
	if !known {
		return nil, invalidAction.With("this server has no %s action %.80q; of SNS it serves topics, queues and HTTP, and no SMS, mobile push or data protection", strings.ToUpper(c.service.name), c.action)
	}
	web.Begin(c.ctx, chosen.operation)
	c.act.Action, c.act.Changes = cmp.Or(chosen.audited, c.action), chosen.audited != ""
	if c.service == snsService {
		if err := c.enterSpool(chosen.needs); err != nil {
			return nil, err
		}
	}
	return chosen.serve(c, form)
}

// enterSpool points the call at its caller's own spool.
func (c *call) enterSpool(needs access.Right) (err error) {
	if err := c.caller.Needs(needs); err != nil {
		return err
	}
	c.owner = c.caller.Account
	c.spool, err = c.caller.Spool(cmp.Or(c.caller.BoundTo(), engine.DefaultSpool))
	if err == nil {
		err = c.node.RequireTopics()
	}
	return err
}

// uninterrupted is the context of a web.Slow operation: a request that has been read is
// carried through, at shutdown too.
var uninterrupted = context.Background()

// paces has the actions that are not web.Slow.
var paces = map[string]web.Pace{"Publish": web.QuickChange, "PublishBatch": web.QuickChange}

type action struct {
	needs access.Right
	// audited is its name in the audit log, if it changes something.
	audited string
	serve   func(*call, *aws.Form) (output any, err error)

	operation web.Operation
}

func returning[In, Out any](needs access.Right, audited string, serve func(*call, *In) (Out, error)) action {
	return action{needs: needs, audited: audited, serve: func(c *call, form *aws.Form) (any, error) {
		input := new(In)
		if err := form.Read(input); err != nil {
			return nil, err
		}
		output, err := serve(c, input)
		return &output, err
	}}
}

func doing[In any](needs access.Right, audited string, serve func(*call, *In) error) action {
	return returning(needs, audited, func(c *call, input *In) (aws.NoOutput, error) { return aws.NoOutput{}, serve(c, input) })
}

// Actions lists those of SNS.
func Actions() []string { return slices.Sorted(maps.Keys(snsService.actions)) }

// A subscription reads a topic's messages and sends them on, so changing one takes those rights too.
const subscribing = access.Manage | access.Read | access.Send

// The tables are filled here because some actions read them. Filling them in their
// declarations would be an initialization cycle.
func init() {
	stsService.actions = map[string]action{"GetCallerIdentity": returning(0, "", (*call).getCallerIdentity)}
	snsService.actions = map[string]action{
		// Clients of any role call it to look a topic up. Making one needs Manage.
		"CreateTopic":         returning(access.Describe, "topic.create", (*call).createTopic),
		"DeleteTopic":         doing(access.Manage, "topic.delete", (*call).deleteTopic),
		"ListTopics":          returning(access.Describe, "", (*call).listTopics),
		"GetTopicAttributes":  returning(access.Describe, "", (*call).getTopicAttributes),
		"SetTopicAttributes":  doing(access.Manage, "topic.update", (*call).setTopicAttributes),
		"TagResource":         returning(access.Manage, "topic.tag", (*call).tagResource),
		"UntagResource":       returning(access.Manage, "topic.untag", (*call).untagResource),
		"ListTagsForResource": returning(access.Describe, "", (*call).listTags),
		"AddPermission":       doing(access.Manage, "topic.policy", (*call).addPermission),
		"RemovePermission":    doing(access.Manage, "topic.policy", (*call).removePermission),

		"Subscribe":                 returning(subscribing, "subscription.set", (*call).subscribe),
		"ConfirmSubscription":       returning(subscribing, "subscription.confirm", (*call).confirmSubscription),
		"Unsubscribe":               doing(access.Manage, "subscription.delete", (*call).unsubscribe),
		"GetSubscriptionAttributes": returning(access.Describe, "", (*call).getSubscriptionAttributes),
		"SetSubscriptionAttributes": doing(subscribing, "subscription.set", (*call).setSubscriptionAttributes),
		"ListSubscriptions":         returning(access.Describe, "", (*call).listSubscriptions),
		"ListSubscriptionsByTopic":  returning(access.Describe, "", (*call).listSubscriptionsByTopic),

		"Publish":      returning(access.Send, "", (*call).publish),
		"PublishBatch": returning(access.Send, "", (*call).publishBatch),
	}
	for _, s := range services {
		for name, act := range s.actions {
			act.operation = web.NewOperation("sns", name, paces[name])
			s.actions[name] = act
		}
	}
}

type identity struct {
	ARN     string `xml:"Arn"`
	UserID  string `xml:"UserId"`
	Account string
}

func (c *call) getCallerIdentity(*struct{}) (identity, error) {
	number := c.caller.Account.Info().Number
	if c.caller.Key == nil {
		return identity{c.callerARN(), number, number}, nil
	}
	return identity{c.callerARN(), c.caller.Key.Info().ID, number}, nil
}

func (c *call) callerARN() string {
	prefix := "arn:aws:iam::" + c.caller.Account.Info().Number
	if c.caller.Key == nil {
		return prefix + ":root"
	}
	return prefix + ":user/" + c.caller.Key.Info().ID
}
