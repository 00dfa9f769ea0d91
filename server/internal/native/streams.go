package native

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// markEvery is how often a feed gives its position. That keeps a quiet connection
// open, and gives the client of a narrow feed a recent position to resume from.
const markEvery = 15 * time.Second

var errNoLongerAdmitted = fault.New(fault.Unauthenticated, "the key or its account is no longer admitted")

func (c *call) readEventQuery() (query engine.EventQuery, err error) {
	var from, after string
	for name, into := range map[string]*string{"from": &from, "after": &after, "queue": &query.Queue} {
		*into, err = c.queryText(name)
		if err != nil {
			return query, err
		}
	}
	for _, kinds := range c.ctx.QueryArgs().PeekMulti(kindParameter) {
		query.Kinds = append(query.Kinds, strings.Split(string(kinds), ",")...)
	}
	switch {
	case from != "" && after != "":
		err = invalid("give from or after, not both")
	case from == "":
		query.After, err = optional(after, engine.ParsePosition)
	case from == "oldest":
		query.Oldest = true
	default:
		query.After, err = engine.ParsePosition(from)
		query.After.Ordinal = max(0, query.After.Ordinal-1)
	}
	return query, err
}

func (c *call) streamEvents() error {
	query, err := c.readEventQuery()
	if err != nil {
		return err
	}
	follow, err := c.queryBool("follow")
	if err != nil {
		return err
	}
	if err := c.guard.Check(query.Queue, reading...); err != nil {
		return err
	}
	feed, err := c.spool.Events(uninterrupted, query)
	if err != nil {
		return err
	}
	s := feedStream{Feed: feed, api: c.api, caller: c.caller, guard: c.guard.Detach(), follow: follow || c.query("follow") == nil}
	return c.api.polls.Stream(c.ctx, func(ctx context.Context, lines *web.Lines) { s.api.endStream(lines, s.run(ctx, lines)) })
}

type feedStream struct {
	*engine.Feed
	api    *API
	caller access.Caller
	guard  *access.Guard
	follow bool
}

func (s feedStream) admitted() bool { return s.api.gate.StillAdmits(s.caller) }

func (s feedStream) run(ctx context.Context, lines *web.Lines) error {
	mark := func(kind string) error { return lines.Add(client.Event{Position: s.Position().String(), Kind: kind}) }
	send := func(e engine.Event) error {
		if !s.admitted() {
			return errNoLongerAdmitted
		}
		if !mayTell(s.guard, e) {
			return nil
		}
		return lines.Add(EventShape(e))
	}
	clock := s.api.node.Clock()
	for due := clock.Elapsed(); s.admitted(); {
		if now := clock.Elapsed(); now >= due {
			if err := mark("mark"); err != nil {
				return err
			}
			due = now + markEvery
		}
		if err := lines.Flush(); err != nil {
			return err
		}
		if err := s.guard.Refresh(); err != nil {
			return err
		}
		var wait time.Duration
		if s.follow {
			wait = due - clock.Elapsed()
		}
		more, err := s.Read(ctx, wait, send)
		if err != nil {
			return err
		}
		if !more && !s.follow {
			return mark("end")
		}
	}
	return errNoLongerAdmitted
}

// endStream puts an error in a last line, as the status has been sent already.
func (api *API) endStream(lines *web.Lines, err error) {
	flushErr := lines.Flush()
	if flushErr != nil || err == nil { // A stream usually ends because its client has gone.
		return
	}
	if errors.Is(err, context.Canceled) {
		err = fault.New(fault.Unavailable, "the server is stopping")
	} else if fault.KindOf(err) == fault.NotPrimary {
		err = fault.New(fault.Unavailable, "the spool's primary has moved")
	}
	reply := api.errorShape(err)
	_ = lines.Add(struct { // Flush gives the same error.
		Error  *client.Error `json:"error"`
		Status int           `json:"status"`
	}{reply, reply.Status})
	_ = lines.Flush() // There is nobody left to tell.
}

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
	options := engine.ReplayOptions{From: terms.From, To: terms.To, Undo: terms.Undo, Position: position, Into: terms.Into, After: after}
	plan, err := c.spool.PlanReplay(uninterrupted, queue, options)
	if err != nil {
		return err
	}
	if err := c.checkReplay(plan, options); err != nil {
		plan.Close()
		return err
	}
	shape := client.Replay{Into: plan.Into, CreatesQueue: plan.CreatesQueue, Total: plan.Messages, Bytes: plan.Bytes, Last: terms.After, Done: terms.DryRun}
	if plan.Undoes != nil {
		shape.Undoes = new(EventShape(*plan.Undoes))
	}
	if terms.DryRun {
		plan.Close()
		web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
		c.ctx.Response.AppendBodyString("\n")
		return nil
	}
	api, caller, guard := c.api, c.caller, c.guard.Detach()
	mayGoOn := func() error {
		if !api.gate.StillAdmits(caller) {
			return errNoLongerAdmitted
		}
		if err := guard.Check(queue, reading...); err != nil {
			return err
		}
		return guard.Check(plan.Into, sending...)
	}
	err = api.polls.Stream(c.ctx, func(ctx context.Context, lines *web.Lines) {
		defer plan.Close()
		api.endStream(lines, runReplay(ctx, plan, shape, lines, mayGoOn))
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
		shape.Sent, shape.Last = progress.Sent, progress.Last.String()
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
