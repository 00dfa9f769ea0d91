package native

import (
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
	// pace is web.Slow unless it is given.
	pace web.Pace
	// act is its name in the audit log, if it changes more than single messages.
	act string

	headers    headerSet
	parameters names
	// body is nil if the route takes none.
	body *web.BodyLimit

	// inNoSpool is set if the path names none.
	inNoSpool bool
	// wholeSpool refuses a key that is kept to some queues.
	wholeSpool bool

	operation web.Operation // It is set in operations.go.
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
	"": {get: {serve: (*call).describeSpool, needs: access.Describe, does: actions{}}},
	"/queues": {get: {
		serve: (*call).listQueues, needs: access.Describe, does: describing,
		parameters: names{"limit", "after", "match", "deadLettersTo", "order"},
	}},
	"/ack": {post: {
		serve: settleBy((*engine.Spool).Ack), needs: access.Receive, does: removing, pace: web.QuickChange,
		headers: withLease,
	}},
	"/nack": {post: {
		serve: (*call).nack, needs: access.Receive, does: retiming, pace: web.QuickChange,
		headers: withLease | withBobbinDelay, body: &largeLimit,
	}},
	"/fail": {post: {
		serve: (*call).fail, needs: access.Receive, does: retiming, pace: web.QuickChange,
		headers: withLease, body: &largeLimit,
	}},
	"/release": {post: {
		serve: (*call).release, needs: access.Receive, does: retiming, pace: web.QuickChange,
		headers: withLease | withDelay,
	}},
	"/renew": {post: {
		serve: (*call).renew, needs: access.Receive, does: retiming, pace: web.QuickChange,
		headers: withLease,
	}},
	"/ack-batch": {post: {
		serve: (*call).ackBatch, needs: access.Receive, does: removing, pace: web.QuickChange,
		body: &batchLimit,
	}},
	"/ack-and-send": {post: {
		serve: (*call).ackAndSend, needs: access.Receive | access.Send, does: removing, pace: web.QuickChange,
		headers:    withLease | withQueue | withDelay | withDedup | withGroup | withJobOptions | withUniqueKey,
		parameters: names{"handle"}, body: &payloadLimit,
	}},
	// What more it needs, and what it does, depend on its body.
	"/commit": {post: {
		serve: (*call).commit, needs: access.Describe, does: actions{}, pace: web.QuickChange,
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
		parameters: names{"from", "after", "queue", "topic", kindParameter, "follow"},
	}},
	"/history": {
		get:   {serve: (*call).describeHistory, needs: access.Describe},
		patch: {serve: (*call).configureHistory, needs: access.Manage | access.Administer, act: "history.update", body: &otherLimit},
	},
	"/topics": {get: {
		serve: (*call).listTopics, needs: access.Describe, does: actions{},
		parameters: names{"limit", "after", "match"},
	}},
	"/pushes": {get: {
		serve: (*call).listPushes, needs: access.Describe, does: actions{},
		parameters: names{"limit", "after"},
	}},
	"/pushes/resume": {post: {serve: (*call).resumePushes, needs: access.Manage, act: "push.resume", wholeSpool: true}},
}

// queueRoutes are keyed by what follows /v1/spools/{spool}/queues/{queue}.
var queueRoutes = map[string]methods{
	"": {
		get: {serve: (*call).describeQueue, needs: access.Describe, does: describing},
		// A new queue has no policy, but the policy of its dead-letter queue applies.
		put: {serve: (*call).createQueue, needs: access.Manage, does: actions{}, act: "queue.create", body: &otherLimit},
		patch: {
			serve: (*call).updateQueue, needs: access.Manage, does: actions{access.SetQueueAttributes}, act: "queue.update",
			parameters: names{"uid"}, body: &otherLimit,
		},
		remove: {
			serve: ifAsSeen((*call).deleteQueue), needs: access.Manage, does: actions{access.DeleteQueue}, act: "queue.delete",
			parameters: names{"mode", "uid", "addedTotal"},
		},
	},
	"/send": {post: {
		serve: (*call).send, needs: access.Send, does: sending, pace: web.QuickChange,
		headers:    withDelay | withDedup | withGroup | withIdempotencyKey | withJobOptions | withUniqueKey,
		parameters: names{"handle"}, body: &payloadLimit,
	}},
	"/send-batch": {post: {
		serve: (*call).sendBatch, needs: access.Send, does: sending, pace: web.QuickChange,
		headers: withDelay | withGroup | withIdempotencyKey | withJobOptions, body: &batchLimit,
	}},
	"/recv": {post: {
		serve: (*call).receive, needs: access.Receive, does: reading, pace: web.Quick,
		parameters: names{"waitSeconds", "wait"},
	}},
	"/recv-batch": {post: {
		serve: (*call).receiveBatch, needs: access.Receive, does: reading, pace: web.Quick,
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
	"/tags": {
		get: {serve: (*call).listTags, needs: access.Describe, does: actions{"ListQueueTags"}},
		// What it does depends on its body.
		patch: {
			serve: (*call).changeTags, needs: access.Manage, does: actions{}, act: "queue.tag",
			parameters: names{"uid"}, body: &largeLimit,
		},
	},
	"/policy": {
		get: {serve: (*call).describePolicy, needs: access.Describe, does: describing},
		put: {
			serve: (*call).setPolicy, needs: access.Manage, does: actions{access.SetQueueAttributes}, act: "queue.policy",
			parameters: names{"uid"}, body: &largeLimit,
		},
	},
	"/export": {get: {
		serve: (*call).exportMessages, needs: access.Read, does: reading,
		parameters: names{"state", "limit", "after", "through"},
	}},
	// An import passes the queue's own bound on size, so it takes more than the right to send.
	"/import": {
		get:  {serve: (*call).describeBookmark, needs: access.Manage | access.Send, does: sending, parameters: names{"bookmark"}},
		post: {serve: (*call).importMessages, needs: access.Manage | access.Send, does: sending, body: &batchLimit},
	},
	"/expiring": {get: {
		serve: (*call).countExpiring, needs: access.Describe, does: describing,
		parameters: names{"retentionSeconds"},
	}},
	"/purge": {post: {
		serve: ifAsSeen((*call).purge), needs: access.Manage, does: actions{access.PurgeQueue}, act: "queue.purge",
		parameters: names{"keepPending", "uid", "addedTotal"},
	}},
	"/purges": {get: {
		serve: (*call).listPurges, needs: access.Read, does: reading,
		parameters: names{"limit", "after"},
	}},
	"/errors": {get: {
		serve: (*call).groupErrors, needs: access.Read, does: reading,
		parameters: names{"error"},
	}},
	"/recover-failed": {post: {
		serve: onFailed(engine.SeenQueue.RecoverFailed), needs: access.Manage, does: retiming, act: "queue.recover_failed",
		parameters: names{"error", "uid", "failedTotal"},
	}},
	"/discard-failed": {post: {
		serve: onFailed(engine.SeenQueue.DiscardFailed), needs: access.Manage, does: removing, act: "queue.discard_failed",
		parameters: names{"error", "uid", "failedTotal"},
	}},
	"/schedules": {get: {
		serve: (*call).listSchedules, needs: access.Read, does: reading,
		parameters: names{"limit", "after"},
	}},
	"/schedules/*": {
		get: {serve: (*call).describeSchedule, needs: access.Read, does: reading},
		put: {
			serve: ifAsSeen((*call).setSchedule), needs: access.Manage | access.Send, does: actions{access.SetQueueAttributes, access.SendMessage}, act: "schedule.set",
			parameters: names{"uid"}, body: &largeLimit,
		},
		remove: {
			serve: ifAsSeen((*call).deleteSchedule), needs: access.Manage, does: actions{access.SetQueueAttributes}, act: "schedule.delete",
			parameters: names{"uid"},
		},
	},
	"/redrive": {
		get: {serve: (*call).listRedrives, needs: access.Describe, does: actions{access.ListMessageMoveTasks}},
		post: {
			serve: ifAsSeen((*call).startRedrive), needs: access.Manage, does: actions{access.StartMessageMoveTask}, act: "redrive.start",
			parameters: names{"uid", "addedTotal", "failedTotal", "nackedTotal"}, body: &otherLimit,
		},
		remove: {
			serve: (*call).cancelRedrive, needs: access.Manage, does: actions{access.CancelMessageMoveTask}, act: "redrive.cancel",
			parameters: names{"startedAt"},
		},
	},
	"/replay": {post: {
		serve: (*call).replay, needs: access.Read | access.Send | access.Manage, does: reading, act: "queue.replay",
		body: &otherLimit,
	}},
}

// A subscription reads a topic's messages and sends them on, so setting one takes those rights too.
const subscribing = access.Manage | access.Read | access.Send

// topicRoutes are keyed by what follows /v1/spools/{spool}/topics/{topic}. What they do is in the words of a topic's policy.
var topicRoutes = map[string]methods{
	"": {
		get: {serve: (*call).describeTopic, needs: access.Describe, does: actions{access.GetTopicAttributes}},
		put: {serve: (*call).createTopic, needs: access.Manage, does: actions{}, act: "topic.create", body: &otherLimit},
		patch: {
			serve: ifTopicAsSeen((*call).updateTopic), needs: access.Manage, does: actions{access.SetTopicAttributes}, act: "topic.update",
			parameters: names{"uid"}, body: &otherLimit,
		},
		remove: {
			serve: ifTopicAsSeen((*call).deleteTopic), needs: access.Manage, does: actions{access.DeleteTopic}, act: "topic.delete",
			parameters: names{"uid"},
		},
	},
	"/publish": {post: {
		serve: (*call).send, needs: access.Send, does: publishing, pace: web.QuickChange,
		headers: withDelay | withDedup | withGroup | withIdempotencyKey | withJobOptions, body: &payloadLimit,
	}},
	"/publish-batch": {post: {
		serve: (*call).sendBatch, needs: access.Send, does: publishing, pace: web.QuickChange,
		headers: withDelay | withGroup | withIdempotencyKey | withJobOptions, body: &batchLimit,
	}},
	"/try": {post: {serve: (*call).tryPublish, needs: access.Describe, does: actions{access.ListSubscriptions}, body: &largeLimit}},
	"/tags": {
		get: {serve: (*call).listTags, needs: access.Describe, does: actions{"ListTagsForResource"}},
		patch: {
			serve: (*call).changeTags, needs: access.Manage, does: actions{}, act: "topic.tag",
			parameters: names{"uid"}, body: &largeLimit,
		},
	},
	"/policy": {
		get: {serve: (*call).describePolicy, needs: access.Describe, does: actions{access.GetTopicAttributes}},
		put: {
			serve: (*call).setPolicy, needs: access.Manage, does: actions{access.SetTopicAttributes}, act: "topic.policy",
			parameters: names{"uid"}, body: &largeLimit,
		},
	},
	"/messages/*/history": {get: {serve: (*call).describePublish, needs: access.Read, does: actions{access.Subscribe}}},
	"/subscriptions": {get: {
		serve: (*call).listSubscriptions, needs: access.Describe, does: actions{access.ListSubscriptions},
		parameters: names{"limit", "after"},
	}},
	"/subscriptions/*": {
		get:    {serve: (*call).describeSubscription, needs: access.Describe, does: actions{access.ListSubscriptions}},
		put:    {serve: (*call).subscribe, needs: subscribing, does: actions{access.Subscribe}, act: "subscription.set", body: &largeLimit},
		remove: {serve: (*call).unsubscribe, needs: access.Manage, does: actions{access.Subscribe}, act: "subscription.delete"},
	},
	"/subscriptions/*/replay": {post: {
		serve: (*call).replayTopic, needs: subscribing, does: actions{access.Subscribe}, act: "subscription.replay",
		body: &otherLimit,
	}},
}

// accountRoutes are keyed by what follows AdminPrefix, with a * for each name.
var accountRoutes = map[string]methods{
	"": {get: forAdmin((*call).listAccounts).paged()},
	"/*": {
		get:    onAccount((*call).describeAccount),
		put:    forAdmin((*call).createAccount).audited("account.create").withBody(),
		patch:  onAccount((*call).updateAccount).audited("account.update").withBody().forcible(),
		remove: onAccount((*call).deleteAccount).audited("account.delete").forcible(),
	},
	"/*/spools": {get: onAccount((*call).listSpools).paged()},
	"/*/spools/*": {
		put:    onAccount((*call).createSpool).audited("spool.create").withBody(),
		remove: onAccount((*call).deleteSpool).audited("spool.delete").forcible(),
	},
	"/*/spools/*/replicas": {
		get:   onAccountSpool((*call).describeReplicas),
		patch: onAccountSpool((*call).updateReplicas).audited("spool.replicas").withBody(),
	},
	"/*/spools/*/scrub":   {post: onAccountSpool((*call).scrub).audited("spool.scrub").forcible()},
	"/*/spools/*/apply":   {post: forAdmin((*call).apply).withLargeBody()},
	"/*/spools/*/primary": {post: forOperator(onAccountSpool((*call).movePrimary)).audited("spool.primary").withBody()},
	"/*/spools/*/rescue":  {post: forOperator(onAccountSpool((*call).rescue)).audited("spool.rescue").withBody().forcible()},
	"/*/keys": {
		get:  onAccount((*call).listKeys).paged(),
		post: onAccount((*call).createKey).audited("key.create").withBody(),
	},
	"/*/keys/*": {remove: onAccount((*call).revokeKey).audited("key.revoke")},
}

const nodePrefix = clusterPrefix + "/nodes/"

// serverRoutes are keyed by their whole path, with a * for a last name.
var serverRoutes = map[string]methods{
	WhoAmIPath:             {get: {serve: (*call).whoAmI, needs: access.Describe, inNoSpool: true}},
	"/v1/spools":           {get: route{serve: (*call).listUsage, needs: access.Describe, inNoSpool: true}.paged().taking("match")},
	auditPath:              {get: forAdmin((*call).listActs).paged().taking("account", "key", "action", "spool", "target", "outcome", "since", "until")},
	encryptionPath:         {get: forOperator(forAdmin((*call).describeEncryption))},
	clockPath:              {get: forOperator(forAdmin((*call).describeClocks))},
	clockPath + "/confirm": {post: forOperator(forAdmin((*call).confirmClock)).audited("clock.confirm").withBody()},
	followerPath:           {get: forOperator(forAdmin((*call).describeFollower))},
	clusterPrefix:          {get: forOperator(forAdmin((*call).describeCluster))},
	nodePrefix + "*": {
		put:    forOperator(forAdmin((*call).addNode)).audited("node.add").withBody(),
		remove: forOperator(forAdmin((*call).removeNode)).audited("node.remove"),
	},
	logPrefix + "*": {
		get: forOperator(forAdmin((*call).shipLog)).taking("follower", "cluster", "generation", "index", "term", "format").audited("log.read"),
	},
}

func (r route) taking(parameters ...string) route {
	r.parameters = append(r.parameters, parameters...)
	return r
}

func (r route) audited(act string) route {
	r.act = act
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
		"/v1/spools/*": spoolRoutes, "/v1/spools/*/queues/*": queueRoutes, "/v1/spools/*/topics/*": topicRoutes,
		AdminPrefix: accountRoutes, "": serverRoutes,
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
