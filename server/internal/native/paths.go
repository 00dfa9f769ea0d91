package native

import (
	"strings"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// target is a path, taken apart. It has no methods if the path is unknown.
type target struct {
	methods                 methods
	spoolName, queue, topic string
	// An account is named by the admin routes. An item is a spool, a key, a node, a message, a schedule or a subscription.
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
	switch {
	case strings.HasPrefix(path, "/queues/"):
		t.queue, path = web.CutSegment(path[len("/queues"):])
		t.methods = queueRoutes[t.cutItem(path)]
	case strings.HasPrefix(path, "/topics/"):
		t.topic, path = web.CutSegment(path[len("/topics"):])
		if t.topic != "" {
			t.methods = topicRoutes[t.cutItem(path)]
		}
	default:
		t.methods = spoolRoutes[path]
	}
	return t
}

// cutItem keeps the item that the rest of a path names, and returns the rest with a * in its place.
func (t *target) cutItem(path string) string {
	for _, kind := range [...]string{"/messages/", "/schedules/", "/subscriptions/"} {
		if strings.HasPrefix(path, kind) {
			t.item, path = web.CutSegment(path[len(kind)-1:])
			return kind + "*" + path
		}
	}
	return path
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
