package native

import (
	"context"
	"fmt"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const maxRedriveRate = 1_000_000

func (c *call) purge() error {
	keepPending, err := c.queryBool("keepPending")
	if err != nil {
		return err
	}
	return c.done(c.spool.Purge(uninterrupted, c.queue, engine.PurgeOptions{KeepPending: keepPending}))
}

func onFailed(change func(*engine.Spool, context.Context, string) (int, error)) func(*call) error {
	return func(c *call) error {
		count, err := change(c.spool, uninterrupted, c.queue)
		web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string]int{"count": count})
		return err
	}
}

func redriveShape(task engine.Redrive) client.Redrive {
	return client.Redrive{
		RedriveTerms: client.RedriveTerms{Destination: task.Destination, PerSecond: task.PerSecond},
		StartedAt:    task.StartedAt, Status: strings.ReplaceAll(string(task.Status), " ", "_"), Moved: task.Moved, Total: task.Total,
	}
}

func (c *call) startRedrive() error {
	var terms client.RedriveTerms
	if err := c.readJSON(&terms); err != nil {
		return err
	} else if terms.PerSecond < 0 || terms.PerSecond > maxRedriveRate {
		return invalid("perSecond must be from 0, which sets no pace, to %d (fixed bound, scope: request)", maxRedriveRate)
	}
	if err := c.guard.CheckMove(c.queue, terms.Destination); err != nil {
		return err
	}
	task, err := c.spool.StartRedrive(uninterrupted, c.queue, terms.Destination, terms.PerSecond)
	web.WriteJSON(c.ctx, fasthttp.StatusAccepted, redriveShape(task))
	return err
}

func (c *call) listRedrives() error {
	tasks, err := c.spool.Redrives(uninterrupted, c.queue)
	var page client.Page[client.Redrive]
	for _, task := range tasks {
		page.Items = append(page.Items, redriveShape(task))
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return err
}

func (c *call) cancelRedrive() error {
	tasks, err := c.spool.Redrives(uninterrupted, c.queue)
	if err != nil {
		return err
	}
	if len(tasks) > 0 {
		if task, err := c.spool.CancelRedrive(uninterrupted, c.queue, tasks[0].StartedAt); fault.KindOf(err) != fault.StaleToken {
			web.WriteJSON(c.ctx, fasthttp.StatusOK, redriveShape(task))
			return err
		}
	}
	return &client.Error{Status: fasthttp.StatusConflict, Kind: "no_redrive", Message: fmt.Sprintf("queue %q has no redrive running", c.queue)}
}
