// Package zaqar is the front end for OpenStack's queue API: Marconi's v1, and
// Zaqar's v1.1 and v2. docs/zaqar.md is its reference.
//
// Each route is written once, and asks the call's version where they differ.
package zaqar

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/push"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

type version int

const (
	v1 version = iota + 1
	v11
	v2
)

var versionRoots = [...]string{v1: "/v1", v11: "/v1.1", v2: "/v2"}

// route is served by the versions from first to last.
type route struct {
	first, last version
	needs       access.Right
	// does is what the route amounts to in a queue's policy.
	does  access.Action
	serve func(*call) error
}

// routes are keyed by the path after the version, with a * for each name or id.
var routes = map[string]map[string]route{
	"":        {"GET": {v1, v2, access.Describe, noAction, (*call).home}},
	"/health": {"GET": {v1, v1, keyless, noAction, (*call).ping}, "HEAD": {v1, v1, keyless, noAction, (*call).ping}},
	"/ping":   {"GET": {v11, v2, keyless, noAction, (*call).ping}, "HEAD": {v11, v2, keyless, noAction, (*call).ping}},
	"/queues": {"GET": {v1, v2, access.Describe, noAction, (*call).listQueues}},
	"/queues/*": {
		"GET":    {v1, v2, access.Describe, access.GetQueueAttributes, (*call).getQueue},
		"HEAD":   {v1, v1, access.Describe, access.GetQueueAttributes, (*call).getQueue},
		"PUT":    {v1, v2, access.Describe, noAction, (*call).createQueue}, // Clients of any role PUT a queue before they use it. Creating one needs Manage.
		"PATCH":  {v2, v2, access.Manage, access.SetQueueAttributes, (*call).patchMetadata},
		"DELETE": {v1, v2, access.Manage, access.DeleteQueue, (*call).deleteQueue},
	},
	"/queues/*/metadata": {
		"GET": {v1, v1, access.Describe, access.GetQueueAttributes, (*call).getMetadata},
		"PUT": {v1, v1, access.Manage, access.SetQueueAttributes, (*call).putMetadata},
	},
	"/queues/*/stats": {"GET": {v1, v2, access.Describe, access.GetQueueAttributes, (*call).stats}},
	"/queues/*/purge": {"POST": {v2, v2, access.Manage, access.PurgeQueue, (*call).purge}},
	"/queues/*/share": {"POST": {v2, v2, access.Describe, noAction, (*call).share}},
	"/queues/*/subscriptions": {
		"GET":  {v2, v2, access.Describe, access.GetQueueAttributes, (*call).listSubscriptions},
		"POST": {v2, v2, subscribing, access.ReceiveMessage, (*call).subscribe},
	},
	"/queues/*/subscriptions/*": {
		"GET":    {v2, v2, access.Describe, access.GetQueueAttributes, (*call).getSubscription},
		"PATCH":  {v2, v2, subscribing, access.ReceiveMessage, (*call).patchSubscription},
		"DELETE": {v2, v2, access.Manage, access.SetQueueAttributes, (*call).unsubscribe},
	},
	"/queues/*/subscriptions/*/confirm": {"PUT": {v2, v2, subscribing, access.ReceiveMessage, (*call).confirm}},
	"/queues/*/messages": {
		"POST":   {v1, v2, access.Send, access.SendMessage, (*call).post},
		"GET":    {v1, v2, access.Read, access.ReceiveMessage, (*call).getMessages},
		"DELETE": {v1, v2, access.Receive, access.DeleteMessage, (*call).deleteMessages},
	},
	"/queues/*/messages/*": {
		"GET":    {v1, v2, access.Read, access.ReceiveMessage, (*call).getMessage},
		"DELETE": {v1, v2, access.Receive, access.DeleteMessage, (*call).deleteMessage},
	},
	"/queues/*/claims": {
		"POST":  {v1, v2, access.Receive, access.ReceiveMessage, (*call).claim},
		"PATCH": {v1, v1, access.Receive, noAction, (*call).renewNoClaim},
	},
	"/queues/*/claims/*": {
		"GET":    {v1, v2, access.Receive, access.ReceiveMessage, (*call).getClaim},
		"PATCH":  {v1, v2, access.Receive, access.ChangeMessageVisibility, (*call).renewClaim},
		"DELETE": {v1, v2, access.Receive, access.ChangeMessageVisibility, (*call).releaseClaim},
	},
}

// A subscription reads a queue's messages and sends them on, so setting one takes those rights too.
const subscribing = access.Manage | access.Read | access.Send

// keyless marks the health probes.
const keyless = ^access.Right(0)

// Routes lists them all, as "METHOD /path" with a * for each name or id.
func Routes() (all []string) {
	for pattern, served := range routes {
		for method, r := range served {
			for _, root := range versionRoots[r.first : r.last+1] {
				all = append(all, method+" "+root+pattern)
			}
		}
	}
	return all
}

// paces has the routes that are not web.Slow.
var paces = map[string]web.Pace{
	"POST /queues/*/messages": web.QuickChange, "POST /queues/*/claims": web.Quick, "DELETE /queues/*/messages/*": web.QuickChange,
}

// operations names each route for the metrics, by its pattern and method. All versions share a name.
var operations = map[[2]string]web.Operation{}

func init() {
	for pattern, served := range routes {
		for method := range served {
			name := method + " " + cmp.Or(pattern, "/")
			operations[[2]string{pattern, method}] = web.NewOperation("zaqar", name, paces[name])
		}
	}
}

// target is a path, taken apart. Its version is 0 if it is not Zaqar's.
type target struct {
	version        version
	pattern        string
	queue, subject string
}

func parsePath(path string) (t target) {
	root, rest := web.CutSegment(path)
	t.version = version(max(0, slices.Index(versionRoots[:], "/"+root)))
	rest = strings.TrimSuffix(rest, "/")
	for _, name := range []*string{&t.queue, &t.subject} {
		var kind string
		if rest != "" {
			kind, rest = web.CutSegment(rest)
			t.pattern += "/" + strings.ReplaceAll(kind, "/", "%2F")
		}
		if rest != "" {
			*name, rest = web.CutSegment(rest)
			t.pattern += "/*"
		}
	}
	t.pattern += rest
	return t
}

func (t target) route(method string) (found route, served bool) {
	found, known := routes[t.pattern][method]
	return found, known && found.first <= t.version && t.version <= found.last
}

// API implements web.FrontEnd.
type API struct {
	Limits
	node         *engine.Node
	gate         *access.Gate
	destinations *push.Guard
	log          zerolog.Logger
	// needsConfirmation is Zaqar's require_confirmation.
	needsConfirmation bool
}

// New returns the Zaqar API of a node.
func New(node *engine.Node, gate *access.Gate, destinations *push.Guard, log zerolog.Logger, limits Limits, needsConfirmation bool) *API {
	return &API{Limits: limits.withDefaults(), node: node, gate: gate, destinations: destinations, log: log, needsConfirmation: needsConfirmation}
}

// Serves reports whether a path lies under one of the versions.
func Serves(path string) bool {
	root, _ := web.CutSegment(path)
	return slices.Contains(versionRoots[:], "/"+root)
}

// BodyLimit implements web.FrontEnd.
func (api *API) BodyLimit(head web.Head) web.BodyLimit {
	t := parsePath(head.Path)
	if !api.gate.Accepts(head.Header.Peek(TokenHeader)) {
		if _, granted := api.grantor(head.Header, t); !granted {
			return web.LimitWithoutKey
		}
	}
	if t.pattern == "/queues/*/messages" {
		return api.postLimit(t.version)
	}
	return api.metadataLimit()
}

// Serve implements web.FrontEnd.
func (api *API) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	c := &call{API: api, ctx: ctx, target: parsePath(head.Path)}
	err := c.run(head.Path)
	if err != nil || c.act != "" {
		c.audit(cmp.Or(c.act, string(ctx.Method())+" "+head.Path), c.act != "", err)
	}
	if err != nil {
		api.fail(ctx, err)
	}
}

// record tells the audit log of something that the call has made on its way.
func (c *call) record(action string) { c.audit(action, true, nil) }

// audit offers the audit log a request that has ended with err.
func (c *call) audit(action string, changes bool, err error) {
	act := access.Act{API: "zaqar", Action: action, Changes: changes, Made: c.made, Minor: action == sharing, Target: c.queue, Detail: c.detail}
	if c.spoolName != "" && c.caller.Account != nil {
		act.Spool, _ = c.caller.Spool(c.spoolName) // A project that has no spool is not named.
	}
	c.gate.Audit(c.ctx, c.caller, &act, err)
}

func (c *call) run(path string) error {
	if path == "/" {
		if !c.ctx.IsGet() {
			return takesOnly(fasthttp.MethodGet)
		}
		return c.versions()
	}
	chosen, served := c.route(string(c.ctx.Method()))
	if !served {
		return c.noRoute()
	}
	web.Begin(c.ctx, operations[[2]string{c.pattern, string(c.ctx.Method())}])
	if err := c.admit(chosen.needs); err != nil {
		return err
	}
	if c.pattern != "/health" {
		if err := c.readHeaders(); err != nil {
			return err
		}
	}
	if err := c.caller.Reach(c.queue); err != nil {
		return err
	}
	if err := c.checkQueueName(); err != nil {
		return err
	}
	if err := c.checkPolicy(chosen.does); err != nil {
		return err
	}
	if c.takesMessages() && web.ClientLeft(c.ctx) {
		return errClientLeft
	}
	if c.version == v1 && (c.ctx.IsGet() || c.ctx.IsHead()) && strings.HasPrefix(c.pattern, "/queues") {
		c.ctx.Response.Header.Set("Content-Location", c.here(c.ctx.URI().QueryString()))
	}
	return chosen.serve(c)
}

// admit identifies the caller, counts the request and checks the caller's role.
func (c *call) admit(needs access.Right) (err error) {
	if needs == keyless {
		return nil
	}
	if _, signed := c.header(signatureHeader); signed {
		c.caller, err = c.identifyByGrant()
	} else {
		c.caller, err = c.gate.IdentifyBearer(c.ctx, c.ctx.Request.Header.Peek(TokenHeader))
	}
	if err != nil {
		return err
	}
	if err := c.caller.Account.Admit(); err != nil {
		return err
	}
	return c.caller.Needs(needs)
}

func (c *call) noRoute() error {
	allowed := slices.DeleteFunc(slices.Sorted(maps.Keys(routes[c.pattern])), func(method string) bool {
		_, served := c.route(method)
		return !served
	})
	if len(allowed) == 0 {
		return refuse(fasthttp.StatusNotFound, "there is no such route; Bobbin serves queues, messages, claims, subscriptions and signed URLs, and no pools, flavors or topics")
	}
	return takesOnly(strings.Join(allowed, ", "))
}

func takesOnly(methods string) error {
	return &refusal{status: fasthttp.StatusMethodNotAllowed, description: "this route takes " + methods, allow: methods}
}

// uninterrupted is the context of a web.Slow operation: a request that has been read is
// carried through, at shutdown too.
var uninterrupted = context.Background()
