package native

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const auditPath = "/admin/v1/audit"

// audit offers the audit log a request that has ended with err.
func (c *call) audit(chosen *route, err error) {
	act := access.Act{API: "native", Action: chosen.act, Changes: chosen.act != "" && !c.unchanged, Spool: c.spool, Detail: c.detail}
	item, path := c.item, string(c.ctx.Path())
	if strings.Contains(item, "://") { // A subscription may be named by its URL.
		item, path = settings.RedactURL(item), "subscription"
	}
	act.Action = cmp.Or(act.Action, string(c.ctx.Method())+" "+path)
	act.Target = strings.Trim(cmp.Or(c.queue, c.topic)+"/"+item, "/")
	if c.caller.IsOperator() { // Nobody else may write into another account's part of the log.
		act.OwnerName = c.account
	}
	c.api.gate.Audit(c.ctx, c.caller, &act, err)
}

func (c *call) readAuditQuery() (query engine.AuditQuery, err error) {
	var outcome, since, until, after string
	for name, into := range map[string]*string{
		"account": &query.Account, "key": &query.Key, "action": &query.Action, "spool": &query.Spool, "target": &query.Target,
		"outcome": &outcome, "since": &since, "until": &until, "after": &after,
	} {
		*into, err = c.queryText(name)
		if err != nil {
			return query, err
		}
	}
	query.Outcome = engine.Outcome(outcome)
	if !slices.Contains([]engine.Outcome{"", engine.Done, engine.Refused, engine.Unknown}, query.Outcome) {
		return query, invalid("outcome must be done, refused or unknown, not %.40q", outcome)
	}
	var sinceErr, untilErr, afterErr error
	parseTime := func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) }
	query.Since, sinceErr = optional(since, parseTime)
	query.Until, untilErr = optional(until, parseTime)
	if sinceErr != nil || untilErr != nil {
		return query, invalid("since and until must be times in RFC 3339, as in 2030-01-31T09:30:00Z")
	}
	query.After, afterErr = optional(after, func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	if afterErr != nil {
		return query, invalid("after must be the next of a page, or the position of an act, not %.40q", after)
	}
	query.Limit, err = c.queryCount("limit", defaultPageSize)
	return query, err
}

func (c *call) listActs() error {
	query, err := c.readAuditQuery()
	if err != nil {
		return err
	}
	if !c.caller.IsOperator() {
		query.Of = c.caller.Account
	}
	acts, next, err := c.api.node.Acts(uninterrupted, query)
	var page client.Page[client.Act]
	for _, a := range acts {
		page.Items = append(page.Items, client.Act{
			Position: strconv.FormatUint(a.Position, 10), Time: a.Time, Node: a.Node, Action: a.Action, Outcome: string(a.Outcome), Key: a.Key, From: a.From,
			API: a.API, Account: a.Account, Spool: a.Spool, Target: a.Target, Detail: a.Detail, Skipped: a.Skipped,
		})
	}
	if next != 0 {
		page.Next = strconv.FormatUint(next, 10)
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return err
}
