package native

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// WhoAmIPath is the route that tells a key about itself.
const WhoAmIPath = "/v1/whoami"

var rightNames = []struct {
	right access.Right
	name  string
}{
	{access.Describe, "describe"}, {access.Read, "read"}, {access.Send, "send"},
	{access.Receive, "receive"}, {access.Manage, "manage"}, {access.Administer, "administer"},
}

func (c *call) whoAmI() error {
	me := client.Identity{Account: accountShape(c.caller.Account), Role: string(engine.RoleAdmin), Time: c.api.node.Clock().Wall().UTC()}
	if key := c.caller.Key; key != nil {
		me.KeyID, me.Role, me.Queues = key.Info().ID, string(key.Role()), key.Patterns()
	}
	for _, named := range rightNames {
		if c.caller.Needs(named.right) == nil {
			me.Rights = append(me.Rights, named.name)
		}
	}
	for _, spool := range c.caller.Account.Spools() {
		if bound := c.caller.BoundTo(); bound == "" || bound == spool.Name() {
			me.Spools = append(me.Spools, spool.Name())
		}
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, me)
	return nil
}
