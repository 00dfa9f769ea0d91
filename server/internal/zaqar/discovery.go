package zaqar

import (
	"regexp"
	"strings"

	"github.com/valyala/fasthttp"
)

const homeType = "application/json-home"

type object = map[string]any

func (c *call) versions() error {
	describe := func(v version, status, tag string) object {
		return object{
			"id": versionRoots[v][len("/v"):], "status": status, "updated": "2026-12-25T00:00:00Z",
			"media-types": []object{{"base": "application/json", "type": "application/vnd.openstack.messaging-" + tag + "+json"}},
			"links":       []link{{"self", versionRoots[v] + "/"}},
		}
	}
	return c.reply(fasthttp.StatusMultipleChoices, object{
		"versions": []object{describe(v1, "DEPRECATED", "v1"), describe(v11, "DEPRECATED", "v1_1"), describe(v2, "CURRENT", "v2")},
	})
}

// resources are the entries of the home documents.
var resources = []struct {
	first, last            version
	key, template, methods string
}{
	{v1, v2, "queues", "/queues{?marker,limit,detailed}", "GET"},
	{v1, v1, "queue", "/queues/{queue_name}", "GET HEAD PUT DELETE"},
	{v11, v11, "queue", "/queues/{queue_name}", "GET PUT DELETE"},
	{v2, v2, "queue", "/queues/{queue_name}", "GET PUT PATCH DELETE"},
	{v1, v2, "messages", "/queues/{queue_name}/messages{?marker,limit,echo,include_claimed}", "GET"},

	{v1, v1, "queue-metadata", "/queues/{queue_name}/metadata", "GET PUT"},
	{v1, v1, "queue-stats", "/queues/{queue_name}/stats", "GET"},
	{v1, v1, "post-messages", "/queues/{queue_name}/messages", "POST"},
	{v1, v1, "claim", "/queues/{queue_name}/claims{?limit}", "POST"},

	{v11, v2, "queue_stats", "/queues/{queue_name}/stats", "GET"},
	{v11, v2, "post_messages", "/queues/{queue_name}/messages", "POST"},
	{v11, v2, "messages_delete", "/queues/{queue_name}/messages{?ids,pop}", "DELETE"},
	{v11, v2, "message_delete", "/queues/{queue_name}/messages/{message_id}{?claim_id}", "DELETE"},
	{v11, v2, "claim", "/queues/{queue_name}/claims/{claim_id}", "GET"},
	{v11, v2, "post_claim", "/queues/{queue_name}/claims{?limit}", "POST"},
	{v11, v2, "patch_claim", "/queues/{queue_name}/claims/{claim_id}", "PATCH"},
	{v11, v2, "delete_claim", "/queues/{queue_name}/claims/{claim_id}", "DELETE"},
	{v11, v2, "ping", "/ping", "GET HEAD"},

	{v2, v2, "queue_purge", "/queues/{queue_name}/purge", "POST"},
	{v2, v2, "queue_share", "/queues/{queue_name}/share", "POST"},
	{v2, v2, "subscriptions_get", "/queues/{queue_name}/subscriptions{?marker,limit}", "GET"},
	{v2, v2, "subscriptions_post", "/queues/{queue_name}/subscriptions", "POST"},
	{v2, v2, "subscription", "/queues/{queue_name}/subscriptions/{subscriptions_id}", "GET DELETE"},
	{v2, v2, "subscription_patch", "/queues/{queue_name}/subscriptions/{subscriptions_id}", "PATCH"},
	{v2, v2, "message_get", "/queues/{queue_name}/messages/{message_id}", "GET"},
}

var templateVariable = regexp.MustCompile(`([a-z_]+)[,}]`)

func (c *call) home() error {
	document := object{}
	for _, r := range resources {
		if c.version < r.first || c.version > r.last {
			continue
		}
		variables, hints := object{}, object{"allow": strings.Fields(r.methods), "formats": object{"application/json": object{}}}
		for _, match := range templateVariable.FindAllStringSubmatch(r.template, -1) {
			variables[match[1]] = "param/" + match[1]
		}
		if r.methods == fasthttp.MethodPost {
			hints["accept-post"] = []string{"application/json"}
		}
		document["rel/"+r.key] = object{"href-template": versionRoots[c.version] + r.template, "href-vars": variables, "hints": hints}
	}
	defer c.ctx.SetContentType(homeType)
	c.ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "max-age=86400")
	return c.reply(fasthttp.StatusOK, object{"resources": document})
}

func (c *call) ping() error {
	if !c.node.Health().Serving {
		return refuse(fasthttp.StatusServiceUnavailable, "storage is down; see /healthz")
	}
	return c.noContent()
}
