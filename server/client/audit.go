package client

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"
)

// Act is one line of the audit log.
type Act struct {
	// Position can be a query's After.
	Position string    `json:"position"`
	Time     time.Time `json:"time"`
	// Action is such as "queue.purge". Outcome is "done", "refused" or "unknown".
	Action  string `json:"action"`
	Outcome string `json:"outcome"`
	// Key is the id of the key that asked, From its address, API the way that it came, and Node the one that served it.
	Key  string `json:"key,omitzero"`
	From string `json:"from,omitzero"`
	API  string `json:"api,omitzero"`
	Node string `json:"node,omitzero"`
	// Account, Spool and Target say what it was on.
	Account string `json:"account,omitzero"`
	Spool   string `json:"spool,omitzero"`
	Target  string `json:"target,omitzero"`
	Detail  string `json:"detail,omitzero"`
	// Skipped counts the acts just before this one that were left out, to bound the log.
	Skipped int `json:"skipped,omitzero"`
}

// AuditQuery picks acts. A field that is zero picks any.
type AuditQuery struct {
	// Action may also be what comes before a dot, as "queue" is.
	Account, Key, Action, Spool, Target, Outcome string
	Since, Until                                 time.Time
	After                                        string
	Limit                                        int
}

// Audit returns a page of the audit log, oldest first. A page may be empty and still have a Next.
func (a Admin) Audit(ctx context.Context, q AuditQuery) (Page[Act], error) {
	query := queryString("account", q.Account, "key", q.Key, "action", q.Action, "spool", q.Spool, "target", q.Target, "outcome", q.Outcome,
		"since", timeText(q.Since), "until", timeText(q.Until), "after", q.After, "limit", unlessZero(q.Limit))
	return fetchJSON[Page[Act]](ctx, a.client.newCallUnder(a.client.root, fasthttp.MethodGet, "/admin/v1/audit", query))
}
