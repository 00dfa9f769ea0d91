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

func (c *call) purge(queue engine.SeenQueue) error {
	keepPending, err := c.queryBool("keepPending")
	if err != nil {
		return err
	}
	return c.done(queue.Purge(uninterrupted, engine.PurgeOptions{KeepPending: keepPending}))
}

func onFailed(act func(queue engine.SeenQueue, ctx context.Context, text string) (int, error)) func(*call) error {
	return ifAsSeen(func(c *call, queue engine.SeenQueue) error {
		text, err := c.queryText("error")
		if err != nil {
			return err
		}
		count, err := act(queue, uninterrupted, text)
		web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string]int{"count": count})
		return err
	})
}

func (c *call) groupErrors() error {
	text, err := c.queryText("error")
	if err != nil {
		return err
	}
	found, err := c.spool.ErrorGroups(uninterrupted, c.queue, text)
	shape := client.ErrorGroups{Failed: found.Failed, DeadLetters: found.DeadLetters, Matches: found.Matches}
	for _, g := range found.Groups {
		shape.Items = append(shape.Items, client.ErrorGroup{
			Error: g.Error, Origin: g.Origin, Failed: g.Failed, Messages: g.Messages,
			FewestAttempts: g.FewestAttempts, MostAttempts: g.MostAttempts, First: g.First.String(),
		})
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return err
}

func redriveShape(task engine.Redrive) client.Redrive {
	return client.Redrive{
		RedriveTerms: client.RedriveTerms{Destination: task.Destination, PerSecond: task.PerSecond, Error: task.Error},
		StartedAt:    task.StartedAt, Status: strings.ReplaceAll(string(task.Status), " ", "_"), Moved: task.Moved, Total: task.Total,
	}
}

func (c *call) startRedrive(queue engine.SeenQueue) error {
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
		task, err = queue.StartRedrive(uninterrupted, terms.Destination, terms.PerSecond)
	} else {
		task, err = queue.RedriveByError(uninterrupted, terms.Destination, terms.PerSecond, *terms.Error)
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
	startedAt, err := c.queryText("startedAt")
	if err != nil {
		return err
	}
	tasks, err := c.spool.Redrives(uninterrupted, c.queue)
	if err != nil {
		return err
	}
	if len(tasks) > 0 && startedAt != "" && startedAt != tasks[0].StartedAt.UTC().Format(web.TimeLayout) {
		return &client.Error{Status: fasthttp.StatusConflict, Kind: "no_redrive", Message: fmt.Sprintf("the latest redrive of queue %q is not the one that started at %.64q", c.queue, startedAt)}
	}
	if len(tasks) > 0 {
		if task, err := c.spool.CancelRedrive(uninterrupted, c.queue, tasks[0].StartedAt); fault.KindOf(err) != fault.StaleToken {
			web.WriteJSON(c.ctx, fasthttp.StatusOK, redriveShape(task))
			return err
		}
	}
	return &client.Error{Status: fasthttp.StatusConflict, Kind: "no_redrive", Message: fmt.Sprintf("queue %q has no redrive running", c.queue)}
}
