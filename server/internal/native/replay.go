package native

import (
	"context"
	"fmt"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func (c *call) replay() error {
	var terms client.ReplayTerms
	if err := c.readJSON(&terms); err != nil {
		return err
	}
	position, err := optional(terms.Position, engine.ParsePosition)
	if err != nil {
		return err
	}
	after, err := optional(terms.After, engine.ParseID)
	if err != nil {
		return err
	}
	if !terms.Undo && terms.From.IsZero() {
		return invalid(`say what to replay: "from" a time, or "undo": true`)
	}
	queue := strings.Clone(c.queue) // The plan outlives the request's bytes.
	options := engine.ReplayOptions{
		From: terms.From, To: terms.To, Key: terms.Key, Undo: terms.Undo, Again: terms.Again, Position: position, Into: terms.Into, After: after,
	}
	plan, err := c.spool.PlanReplay(uninterrupted, queue, options)
	if err != nil {
		return err
	}
	if err := c.checkReplay(plan, options); err != nil {
		plan.Close()
		return err
	}
	guard := c.guard.Detach()
	return c.streamReplay(plan, terms, func() error {
		return firstError(guard.Check(queue, reading...), guard.Check(plan.Into, sending...))
	})
}

func (c *call) listPurges() error {
	afterText, textErr := c.queryText("after")
	after, afterErr := optional(afterText, engine.ParsePosition)
	limit, limitErr := c.queryCount("limit", defaultPageSize)
	if err := firstError(textErr, afterErr, limitErr); err != nil {
		return err
	}
	purges, more, err := c.spool.Purges(uninterrupted, c.queue, after, limit)
	if err != nil {
		return err
	}
	var page client.Page[client.PastPurge]
	for _, p := range purges {
		shape := client.PastPurge{Position: p.Position.String(), Time: p.Time, Kind: p.Kind, Messages: p.Messages, Kept: p.Kept, SentBack: p.SentBack, Undone: p.Undone}
		if c.guard.Reaches(p.Into) {
			shape.Into = p.Into
		}
		page.Items = append(page.Items, shape)
	}
	if more {
		page.Next = page.Items[len(page.Items)-1].Position
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

func (c *call) replayTopic() error {
	var terms client.TopicReplayTerms
	if err := c.readJSON(&terms); err != nil {
		return err
	}
	after, err := optional(terms.After, engine.ParseID)
	if err != nil {
		return err
	}
	sub, err := c.findSubscription()
	if err != nil {
		return err
	}
	topic, guard := strings.Clone(c.topic), c.guard.Detach() // The plan outlives the request's bytes.
	mayGoOn := func() error {
		return firstError(guard.CheckTopic(topic, access.Subscribe), guard.CheckSubscription(&sub))
	}
	if err := firstError(mayGoOn(), c.guard.CheckDeletedTopic(topic, terms.From, terms.To)); err != nil {
		return err
	}
	options := engine.TopicReplayOptions{From: terms.From, To: terms.To, Key: terms.Key, After: after, Publish: c.publishOptions(topic)}
	plan, err := c.spool.PlanTopicReplay(uninterrupted, topic, sub.Name(), options)
	if err != nil {
		return err
	}
	return c.streamReplay(plan, client.ReplayTerms{After: terms.After, DryRun: terms.DryRun}, mayGoOn)
}

// streamReplay runs a plan, and closes it. It asks mayGoOn after each batch.
func (c *call) streamReplay(plan *engine.Replay, terms client.ReplayTerms, mayGoOn func() error) error {
	shape := client.Replay{
		Into: plan.Into, CreatesQueue: plan.CreatesQueue, Schedules: plan.Schedules, AlreadyUndone: plan.Finished,
		SentBefore: plan.SentBefore, Total: plan.Messages, Bytes: plan.Bytes, Last: terms.After, Done: terms.DryRun,
	}
	if plan.Undoes != nil {
		shape.Undoes = new(EventShape(*plan.Undoes))
	}
	c.detail, c.unchanged = fmt.Sprintf("%d messages into %s", plan.Messages, plan.Into), terms.DryRun || plan.Finished
	if terms.DryRun {
		plan.Close()
		web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
		c.ctx.Response.AppendBodyString("\n")
		return nil
	}
	api, caller := c.api, c.caller
	err := api.polls.Stream(c.ctx, func(ctx context.Context, lines *web.Lines) {
		defer plan.Close()
		api.endStream(lines, runReplay(ctx, plan, shape, lines, func() error {
			if !api.gate.StillAdmits(caller) {
				return errNoLongerAdmitted
			}
			return mayGoOn()
		}))
	})
	if err != nil {
		plan.Close()
	}
	return err
}

func runReplay(ctx context.Context, plan *engine.Replay, shape client.Replay, lines *web.Lines, mayGoOn func() error) error {
	report := func() error {
		if err := lines.Add(shape); err != nil {
			return err
		}
		return lines.Flush()
	}
	if err := report(); err != nil {
		return err
	}
	_, err := plan.Run(ctx, func(progress engine.ReplayProgress) error {
		shape.Sent, shape.SentBefore, shape.Last = progress.Sent, progress.SentBefore, progress.Last.String()
		if err := report(); err != nil {
			return err
		}
		return mayGoOn()
	})
	if err != nil {
		return err
	}
	shape.Done = true
	return lines.Add(shape)
}
