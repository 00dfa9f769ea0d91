package native

import (
	"context"
	"io"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	logPrefix    = "/admin/v1/log/"
	followerPath = "/admin/v1/follower"
)

func (c *call) shipLog() error {
	number, err := strconv.ParseUint(c.item, 10, 63)
	if err != nil {
		return invalid("the log is named by its spool's number, or 0 for the catalog, and not %.40q", c.item)
	}
	send, err := c.api.node.Shipper().Ship(uninterrupted, number, string(c.ctx.URI().QueryString()))
	if err != nil {
		return err
	}
	c.detail = "for a backup"
	if follower := c.query("follower"); len(follower) > 0 {
		c.detail = "for the follower " + string(follower)
	}
	gate, caller := c.api.gate, c.caller
	admitted := func() bool { return gate.StillKnows(caller) }
	err = c.api.polls.Stream(c.ctx, func(ctx context.Context, lines *web.Lines) {
		_ = send(ctx, whileAdmitted{lines, admitted}) // The reader sees the stream break off.
	})
	c.ctx.SetContentType("application/octet-stream")
	return err
}

// whileAdmitted passes each write on at once, until the key is revoked.
type whileAdmitted struct {
	output   *web.Lines
	admitted func() bool
}

func (w whileAdmitted) Write(data []byte) (int, error) {
	if !w.admitted() {
		return 0, io.ErrClosedPipe
	}
	n, _ := w.output.Write(data) // Flush gives the same error.
	return n, w.output.Flush()
}

func (c *call) describeFollower() error {
	standby := c.api.node.Standby()
	if standby == nil {
		return fault.New(fault.Invalid, "this server is not a follower")
	}
	shape := client.Follower{Current: true}
	for _, f := range standby.Following() {
		shape.Spools = append(shape.Spools, client.Following{
			Account: f.Account, Name: f.Spool, Entry: f.Entry, Behind: f.Behind, LagSeconds: f.Lag.Seconds(),
			Current: f.Current, Snapshot: f.Snapshot, Problem: f.Problem,
		})
		shape.Current, shape.LagSeconds = shape.Current && f.Current, max(shape.LagSeconds, f.Lag.Seconds())
	}
	shape.Catalog, shape.Spools = shape.Spools[0], shape.Spools[1:]
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return nil
}
