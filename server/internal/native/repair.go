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

func onFailed(
	all func(s *engine.Spool, ctx context.Context, queue string) (int, error),
	byError func(s *engine.Spool, ctx context.Context, queue, text string) (int, error),
) func(*call) error {
	return func(c *call) error {
		text, err := c.queryText("error")
		if err != nil {
			return err
		}
		var count int
		if text == "" {
			count, err = all(c.spool, uninterrupted, c.queue)
		} else {
			count, err = byError(c.spool, uninterrupted, c.queue, text)
		}
		web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string]int{"count": count})
		return err
	}
}

func redriveShape(task engine.Redrive) client.Redrive {
	return client.Redrive{
		RedriveTerms: client.RedriveTerms{Destination: task.Destination, PerSecond: task.PerSecond, Error: task.Error},
		StartedAt:    task.StartedAt, Status: strings.ReplaceAll(string(task.Status), " ", "_"), Moved: task.Moved, Total: task.Total,
	}
}

func (c *call) startRedrive() error {
	var terms struct {
		client.RedriveTerms
		// An empty text is refused, and must not be taken for every message.
		Error *string `json:"error"`
	}
	if err := c.readJSON(&terms); err != nil {
		return err
	} else if terms.PerSecond < 0 || terms.PerSecond > maxRedriveRate {
		return invalid("perSecond must be from 0, which sets no pace, to %d (fixed bound, scope: request)", maxRedriveRate)
	}
	if err := c.guard.CheckMove(c.queue, terms.Destination); err != nil {
		return err
	}
	var task engine.Redrive
	var err error
	if terms.Error == nil {
		task, err = c.spool.StartRedrive(uninterrupted, c.queue, terms.Destination, terms.PerSecond)
	} else {
		task, err = c.spool.RedriveByError(uninterrupted, c.queue, terms.Destination, terms.PerSecond, *terms.Error)
	}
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
