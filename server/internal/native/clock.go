package native

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const clockPath = "/admin/v1/clock"

func (c *call) describeClocks() error {
	c.writeClocks(c.api.node.Cluster().Clocks(uninterrupted))
	return nil
}

func (c *call) confirmClock() error {
	var body client.ClockConfirmation
	if err := c.readJSON(&body); err != nil {
		return err
	}
	spools, err := c.api.node.Cluster().ConfirmClock(uninterrupted, body.Time)
	if err != nil {
		return err
	}
	c.writeClocks(spools)
	return nil
}

func (c *call) writeClocks(spools []admin.SpoolClock) {
	shape := client.Clocks{Spools: make([]client.SpoolClock, len(spools))}
	for i, s := range spools {
		shape.Spools[i] = client.SpoolClock{
			Account: s.Account, Spool: s.Spool, Node: s.Node, Time: s.Time,
			Waiting: s.Waiting, LeapSeconds: int64(s.Leap / time.Second), Until: s.Until,
			SkewSeconds: int64(s.Skew / time.Second), Problem: s.Problem,
		}
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
}
