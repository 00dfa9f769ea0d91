package native

import (
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// route declares who may make a request and what it may bring. Any input that
// is not declared is refused before serve runs.
type route struct {
	serve func(*call) error
	needs access.Right
	// does is what the route amounts to in a queue's policy.
	does actions

	headers    headerSet
	parameters names
	// body is nil if the route takes none.
	body *web.BodyLimit

	// inNoSpool is set if the path names none.
	inNoSpool bool
}

type (
	names   = []string
	methods map[string]route
)

const (
	get    = fasthttp.MethodGet
	put    = fasthttp.MethodPut
	post   = fasthttp.MethodPost
	patch  = fasthttp.MethodPatch
	remove = fasthttp.MethodDelete
)

// spoolRoutes are keyed by what follows /v1/spools/{spool}.
var spoolRoutes = map[string]methods{
	"": {get: {serve: (*call).describeSpool, needs: access.Describe}},
	"/queues": {get: {
		serve: (*call).listQueues, needs: access.Describe, does: describing,
		parameters: names{"limit", "after", "match", "deadLettersTo", "order"},
	}},
	"/ack": {post: {
		serve: settleBy((*engine.Spool).Ack), needs: access.Receive, does: removing,
		headers: withLease,
	}},
	"/nack": {post: {
		serve: (*call).nack, needs: access.Receive, does: retiming,
		headers: withLease | withBobbinDelay, body: &largeLimit,
	}},
	"/fail": {post: {
		serve: (*call).fail, needs: access.Receive, does: retiming,
		headers: withLease, body: &largeLimit,
	}},
	"/release": {post: {
		serve: (*call).release, needs: access.Receive, does: retiming,
		headers: withLease | withDelay,
	}},
	"/renew": {post: {
		serve: (*call).renew, needs: access.Receive, does: retiming,
		headers: withLease,
	}},
	"/ack-batch": {post: {
		serve: (*call).ackBatch, needs: access.Receive, does: removing,
		body: &batchLimit,
	}},
	"/ack-and-send": {post: {
		serve: (*call).ackAndSend, needs: access.Receive | access.Send, does: removing,
		headers:    withLease | withQueue | withDelay | withDedup | withGroup | withJobOptions | withUniqueKey,
		parameters: names{"handle"}, body: &payloadLimit,
	}},
	// What more it needs, and what it does, depend on its body.
	"/commit": {post: {
		serve: (*call).commit, needs: access.Describe, does: actions{},
		headers: withIdempotencyKey, body: &batchLimit,
	}},
	"/inspect": {post: {
		serve: (*call).inspect, needs: access.Read, does: reading,
		headers: withHandle,
	}},
	"/recover": {post: {
		serve: (*call).recover, needs: access.Manage, does: retiming,
		headers: withHandle | withDelay,
	}},
	"/discard": {post: {
		serve: (*call).discard, needs: access.Receive, does: removing,
		headers: withLease | withHandle,
	}},
	"/events": {get: {
		serve: (*call).streamEvents, needs: access.Read, does: reading,
		parameters: names{"from", "after", "queue", kindParameter, "follow"},
	}},
	"/history": {
		get:   {serve: (*call).describeHistory, needs: access.Describe},
		patch: {serve: (*call).configureHistory, needs: access.Manage | access.Administer, body: &otherLimit},
	},
}

// queueRoutes are keyed by what follows /v1/spools/{spool}/queues/{queue}.
var queueRoutes = map[string]methods{
	"": {
		get: {serve: (*call).describeQueue, needs: access.Describe, does: describing},
		// A new queue has no policy, but the policy of its dead-letter queue applies.
		put: {serve: (*call).createQueue, needs: access.Manage, does: actions{}, body: &otherLimit},
		patch: {
			serve: (*call).updateQueue, needs: access.Manage, does: actions{access.SetQueueAttributes},
			parameters: names{"uid"}, body: &otherLimit,
		},
		remove: {
			serve: (*call).deleteQueue, needs: access.Manage, does: actions{access.DeleteQueue},
			parameters: names{"mode", "uid"},
		},
	},
	"/send": {post: {
		serve: (*call).send, needs: access.Send, does: sending,
		headers:    withDelay | withDedup | withGroup | withIdempotencyKey | withJobOptions | withUniqueKey,
		parameters: names{"handle"}, body: &payloadLimit,
	}},
	"/send-batch": {post: {
		serve: (*call).sendBatch, needs: access.Send, does: sending,
		headers: withDelay | withGroup | withIdempotencyKey | withJobOptions, body: &batchLimit,
	}},
	"/recv": {post: {
		serve: (*call).receive, needs: access.Receive, does: reading,
		parameters: names{"waitSeconds", "wait"},
	}},
	"/recv-batch": {post: {
		serve: (*call).receiveBatch, needs: access.Receive, does: reading,
		parameters: names{"max", "waitSeconds", "wait"},
	}},
	"/messages": {get: {
		serve: (*call).listMessages, needs: access.Read, does: reading,
		parameters: names{"state", "error", "limit", "after", "handle", "headers"},
	}},
	"/messages/*": {get: {serve: (*call).describeMessage, needs: access.Read, does: reading}},
	"/messages/*/history": {get: {
		serve: (*call).describeMessageHistory, needs: access.Read, does: reading,
		parameters: names{"after"},
	}},
	"/search": {post: {
		serve: (*call).search, needs: access.Read, does: reading,
		body: &otherLimit,
	}},
	"/expiring": {get: {
		serve: (*call).countExpiring, needs: access.Describe, does: describing,
		parameters: names{"retentionSeconds"},
	}},
	"/purge": {post: {
		serve: (*call).purge, needs: access.Manage, does: actions{access.PurgeQueue},
		parameters: names{"keepPending"},
	}},
	"/recover-failed": {post: {
		serve: onFailed((*engine.Spool).RecoverFailed, (*engine.Spool).RecoverByError), needs: access.Manage, does: retiming,
		parameters: names{"error"},
	}},
	"/discard-failed": {post: {
		serve: onFailed((*engine.Spool).DiscardFailed, (*engine.Spool).DiscardByError), needs: access.Manage, does: removing,
		parameters: names{"error"},
	}},
	"/schedules": {get: {
		serve: (*call).listSchedules, needs: access.Read, does: reading,
		parameters: names{"limit", "after"},
	}},
	"/schedules/*": {
		get: {serve: (*call).describeSchedule, needs: access.Read, does: reading},
		put: {
			serve: (*call).setSchedule, needs: access.Manage | access.Send, does: actions{access.SetQueueAttributes, access.SendMessage},
			body: &largeLimit,
		},
		remove: {serve: (*call).deleteSchedule, needs: access.Manage, does: actions{access.SetQueueAttributes}},
	},
	"/redrive": {
		get:    {serve: (*call).listRedrives, needs: access.Describe, does: actions{access.ListMessageMoveTasks}},
		post:   {serve: (*call).startRedrive, needs: access.Manage, does: actions{access.StartMessageMoveTask}, body: &otherLimit},
		remove: {serve: (*call).cancelRedrive, needs: access.Manage, does: actions{access.CancelMessageMoveTask}},
	},
	"/replay": {post: {
		serve: (*call).replay, needs: access.Read | access.Send | access.Manage, does: reading,
		body: &otherLimit,
	}},
}

// accountRoutes are keyed by what follows AdminPrefix, with a * for each name.
var accountRoutes = map[string]methods{
	"": {get: forAdmin((*call).listAccounts).paged()},
	"/*": {
		get:    onAccount((*call).describeAccount),
		put:    forAdmin((*call).createAccount).withBody(),
		patch:  onAccount((*call).updateAccount).withBody().forcible(),
		remove: onAccount((*call).deleteAccount).forcible(),
	},
	"/*/spools": {get: onAccount((*call).listSpools).paged()},
	"/*/spools/*": {
		put:    onAccount((*call).createSpool).withBody(),
		remove: onAccount((*call).deleteSpool).forcible(),
	},
	"/*/spools/*/replicas": {
		get:   onAccountSpool((*call).describeReplicas),
		patch: onAccountSpool((*call).updateReplicas).withBody(),
	},
	"/*/spools/*/primary": {post: forOperator(onAccountSpool((*call).movePrimary)).withBody()},
	"/*/spools/*/rescue":  {post: forOperator(onAccountSpool((*call).rescue)).withBody().forcible()},
	"/*/keys": {
		get:  onAccount((*call).listKeys).paged(),
		post: onAccount((*call).createKey).withBody(),
	},
	"/*/keys/*": {remove: onAccount((*call).revokeKey)},
}

const nodePrefix = clusterPrefix + "/nodes/"

// serverRoutes are keyed by their whole path, with a * for a last name.
var serverRoutes = map[string]methods{
	WhoAmIPath:             {get: {serve: (*call).whoAmI, needs: access.Describe, inNoSpool: true}},
	clockPath:              {get: forOperator(forAdmin((*call).describeClocks))},
	clockPath + "/confirm": {post: forOperator(forAdmin((*call).confirmClock)).withBody()},
	followerPath:           {get: forOperator(forAdmin((*call).describeFollower))},
	clusterPrefix:          {get: forOperator(forAdmin((*call).describeCluster))},
	nodePrefix + "*": {
		put:    forOperator(forAdmin((*call).addNode)).withBody(),
		remove: forOperator(forAdmin((*call).removeNode)),
	},
	logPrefix + "*": {
		get: forOperator(forAdmin((*call).shipLog)).taking("follower", "cluster", "generation", "index", "term", "format"),
	},
}

func (r route) taking(parameters ...string) route {
	r.parameters = append(r.parameters, parameters...)
	return r
}

func (r route) paged() route { return r.taking("limit", "after") }

func (r route) withBody() route {
	r.body = &otherLimit
	return r
}

// forcible lets a route take mode=force. Any other mode is refused, so that a
// misspelt one is not taken for none.
func (r route) forcible() route {
	serve := r.serve
	r.serve = func(c *call) error {
		mode := c.query("mode")
		if mode != nil && string(mode) != "force" {
			return invalid("the only mode here is mode=force, not %.40q", mode)
		}
		return serve(c)
	}
	return r.taking("mode")
}

// Routes lists them all, as "METHOD /path" with a * for each name.
func Routes() (all []string) {
	tables := map[string]map[string]methods{
		"/v1/spools/*": spoolRoutes, "/v1/spools/*/queues/*": queueRoutes, AdminPrefix: accountRoutes, "": serverRoutes,
	}
	for prefix, table := range tables {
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
	// An account is named by the admin routes. An item is a spool, a key, a node, a message or a schedule.
	account, item string
}

func resolve(path string) target {
	if strings.HasPrefix(path, "/v1/spools/") {
		return resolveInSpool(path[len("/v1/spools"):])
	}
	if rest, found := strings.CutPrefix(path, AdminPrefix); found {
		return resolveInAccount(rest)
	}
	for _, prefix := range []string{nodePrefix, logPrefix} {
		if rest, found := strings.CutPrefix(path, prefix); found {
			item, rest := web.CutSegment("/" + rest)
			return target{methods: serverRoutes[prefix+"*"+rest], item: item}
		}
	}
	return target{methods: serverRoutes[path]}
}

func resolveInSpool(path string) (t target) {
	t.spoolName, path = web.CutSegment(path)
	if !strings.HasPrefix(path, "/queues/") {
		t.methods = spoolRoutes[path]
		return t
	}
	t.queue, path = web.CutSegment(path[len("/queues"):])
	if strings.HasPrefix(path, "/messages/") {
		t.item, path = web.CutSegment(path[len("/messages"):])
		path = "/messages/*" + path
	} else if strings.HasPrefix(path, "/schedules/") {
		t.item, path = web.CutSegment(path[len("/schedules"):])
		path = "/schedules/*" + path
	}
	t.methods = queueRoutes[path]
	return t
}

func resolveInAccount(rest string) (t target) {
	pattern := ""
	if strings.HasPrefix(rest, "/") {
		t.account, rest = web.CutSegment(rest)
		pattern = "/*"
	}
	for _, kind := range []string{"/spools", "/keys"} {
		if item, found := strings.CutPrefix(rest, kind+"/"); found && pattern == "/*" {
			t.item, rest = web.CutSegment("/" + item)
			pattern += kind + "/*"
		}
	}
	t.methods = accountRoutes[pattern+rest]
	return t
}
